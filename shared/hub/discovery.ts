import * as z from "zod";
import { errorFor, MissingApiError, parseStatus } from "./errors.ts";
import { defineResource, groupOf, type Resource, resourceName } from "./resource.ts";
import type { Transport } from "./transport.ts";

const resourceListSchema = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })).nullish(),
});
type Served = NonNullable<z.infer<typeof resourceListSchema>["resources"]>;

const groupSchema = z.object({ versions: z.array(z.object({ groupVersion: z.string() })) });

const API_VERSION = /^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9][a-z0-9-]*$/;
const CACHE_MS = 5 * 60_000;

export function apiVersionOf(group: string, version: string): string {
  return group ? `${group}/${version}` : version;
}

export function apiPath(apiVersion: string): string {
  return apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

/** Finds which version of a resource the hub serves. Only hits are trusted from the cache. */
export class Discovery {
  readonly #transport: Transport;
  readonly #cache = new Map<string, { served: Promise<Served>; expires: number }>();

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** The best `apiVersion` for a resource. */
  async apiVersion(resource: Resource): Promise<string> {
    const candidates = resource.versions.map((version) => apiVersionOf(resource.group, version));
    if (candidates.length === 1 && candidates[0]) return candidates[0];
    for (const fresh of [false, true]) {
      for (const candidate of candidates) {
        if ((await this.#served(candidate, fresh)).some(({ name }) => name === resource.plural)) return candidate;
      }
    }
    throw new MissingApiError(resourceName(resource));
  }

  /** The resource behind a manifest's `apiVersion` and `kind`, if the hub serves it. */
  async resolve(apiVersion: string, kind: string): Promise<Resource | undefined> {
    if (!API_VERSION.test(apiVersion)) return undefined;
    for (const fresh of [false, true]) {
      const served = await this.#served(apiVersion, fresh);
      const found = served.find((entry) => entry.kind === kind && !entry.name.includes("/"));
      if (!found) continue;
      const versions = [apiVersion.slice(apiVersion.indexOf("/") + 1)];
      const { name: plural, namespaced } = found;
      return defineResource({ group: groupOf(apiVersion), versions, kind, plural, namespaced });
    }
    return undefined;
  }

  /** Every `apiVersion` at which the hub serves a group, best first. Never cached. */
  async apiVersions(group: string): Promise<string[]> {
    if (group === "") return ["v1"];
    if (!API_VERSION.test(`${group}/v1`)) return [];
    const found = await this.#get(`/apis/${group}`, group);
    return found ? groupSchema.parse(found).versions.map(({ groupVersion }) => groupVersion) : [];
  }

  /** The hub's Kubernetes version, such as `v1.34.3`. */
  async serverVersion(): Promise<string> {
    return z.object({ gitVersion: z.string() }).parse(await this.#get("/version", "the hub's version")).gitVersion;
  }

  forget(resource: Resource): void {
    for (const version of resource.versions) this.#cache.delete(apiVersionOf(resource.group, version));
  }

  #served(apiVersion: string, fresh: boolean): Promise<Served> {
    const cached = this.#cache.get(apiVersion);
    if (cached && !fresh && cached.expires > Date.now()) return cached.served;
    const served = this.#fetch(apiVersion);
    this.#cache.set(apiVersion, { served, expires: Date.now() + CACHE_MS });
    served.catch(() => this.#cache.delete(apiVersion));
    return served;
  }

  async #fetch(apiVersion: string): Promise<Served> {
    return resourceListSchema.parse((await this.#get(apiPath(apiVersion), apiVersion)) ?? {}).resources ?? [];
  }

  async #get(path: string, what: string): Promise<unknown> {
    const { status, body, retryAfter } = await this.#transport({ method: "GET", path });
    if (status === 404) return undefined;
    if (status !== 200) throw errorFor(`discover ${what}`, status, parseStatus(body), retryAfter);
    return JSON.parse(body);
  }
}
