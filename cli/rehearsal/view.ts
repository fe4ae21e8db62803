import * as z from "zod";
import { apiPath } from "../../shared/hub/discovery.ts";
import { parseStatus } from "../../shared/hub/errors.ts";
import { groupOf, type KubeObject } from "../../shared/hub/resource.ts";
import type { HubRequest, HubResponse, Transport } from "../../shared/hub/transport.ts";
import { parseJson } from "../../shared/json.ts";
import { type Address, queryMatcher } from "../../shared/runtime/addresses.ts";
import { Collection, idOf, startOf, tokenAfter } from "./collection.ts";

/** After this many reads in one namespace, or reads in this many namespaces, one list is cheaper. */
const WORTH_A_LIST = 30;
const EVERYWHERE = "";

const pageSchema = z.object({
  kind: z.string().default(""),
  metadata: z.looseObject({ continue: z.string().optional() }),
  // Each item is checked when a step reads it.
  items: z.array(z.custom<KubeObject>()).nullable(),
});

export function answer(value: unknown, status = 200): HubResponse {
  return { status, body: JSON.stringify(value) };
}

export function notFound({ plural, name }: Address): HubResponse {
  return answer({ reason: "NotFound", message: `${plural} "${name}" not found`, details: { name } }, 404);
}

function isUnserved({ status, body }: HubResponse): boolean {
  return status === 404 && !parseStatus(body).details?.name;
}

/** One resource as a rehearsal sees it. Reads go to the hub until they are many, and then to one list. */
export class View {
  readonly collection = new Collection();
  readonly #live: Transport;
  readonly #apiVersion: string;
  readonly #plural: string;
  readonly #reads = new Map<string, number>();
  /** By namespace: whether its list could be read. */
  readonly #lists = new Map<string, Promise<boolean>>();
  readonly #willBeServed: (crd: string) => boolean;

  constructor(live: Transport, { apiVersion, plural }: Address, willBeServed: (crd: string) => boolean) {
    this.#live = live;
    this.#apiVersion = apiVersion;
    this.#plural = plural;
    this.#willBeServed = willBeServed;
  }

  /** Lists a namespace, or all, once. False if the hub refuses, which leaves each read to the hub. */
  list(namespace = EVERYWHERE): Promise<boolean> {
    if (!this.#lists.has(namespace)) this.#lists.set(namespace, this.#load(namespace));
    return this.#lists.get(namespace) as Promise<boolean>;
  }

  async read(request: HubRequest, address: Address): Promise<HubResponse> {
    const { name, namespace } = address;
    const written = name !== undefined && this.collection.isWritten(idOf({ namespace, name }));
    if (written || (await this.#isListed(namespace))) return this.#local(request, address);
    const response = await this.#live(request);
    if (isUnserved(response) && this.#willBeServed(`${this.#plural}.${groupOf(this.#apiVersion)}`)) {
      return this.#local(request, address);
    }
    const overlaid = name === undefined && response.status === 200 && this.collection.hasWrites;
    return overlaid ? this.#overlay(response, address) : response;
  }

  async #isListed(namespace = EVERYWHERE): Promise<boolean> {
    if (await this.#lists.get(EVERYWHERE)) return true;
    // Nobody asked for every Secret, so they are read one by one.
    if (this.#apiVersion === "v1" && this.#plural === "secrets") return false;
    const reads = (this.#reads.get(namespace) ?? 0) + 1;
    this.#reads.set(namespace, reads);
    if (this.#reads.size > WORTH_A_LIST && (await this.list())) return true;
    return (reads > WORTH_A_LIST || this.#lists.has(namespace)) && this.list(namespace);
  }

  async #load(namespace: string): Promise<boolean> {
    const scope = namespace && `/namespaces/${encodeURIComponent(namespace)}`;
    const query = new URLSearchParams({ limit: "1000" });
    const objects: KubeObject[] = [];
    for (;;) {
      const path = `${apiPath(this.#apiVersion)}${scope}/${this.#plural}?${query}`;
      const { status, body } = await this.#live({ method: "GET", path });
      if (status !== 200) return false;
      const { kind, items, metadata } = pageSchema.parse(parseJson(body));
      const typed = { apiVersion: this.#apiVersion, kind: kind.replace(/List$/, "") };
      for (const item of items ?? []) objects.push(Object.assign(item, typed));
      if (!metadata.continue) break;
      query.set("continue", metadata.continue);
    }
    this.collection.load(objects);
    return true;
  }

  #local({ accept }: HubRequest, address: Address): HubResponse {
    const { name, namespace, query } = address;
    const shown = (object: KubeObject): object => (accept ? { metadata: object.metadata } : object);
    if (name !== undefined) {
      const object = this.collection.get(idOf({ namespace, name }));
      return object ? answer(shown(object)) : notFound(address);
    }
    const prefix = namespace ? `${namespace}/` : "";
    const matches = queryMatcher(query);
    const limit = Number(query.get("limit")) || Number.POSITIVE_INFINITY;
    const found = this.collection
      .from(prefix, startOf(query.get("continue"), prefix))
      .filter(([, { metadata }]) => matches(metadata))
      .take(limit + 1)
      .toArray();
    const [last] = found.length > limit ? (found[limit - 1] ?? []) : [];
    const items = found.slice(0, limit).map(([, object]) => shown(object));
    return answer({ metadata: { continue: last && tokenAfter(last, prefix) }, items });
  }

  /** A page from the hub, with the rehearsal's writes in the range that it covers. */
  #overlay(response: HubResponse, { namespace, query }: Address): HubResponse {
    const { collection } = this;
    const { items, metadata } = pageSchema.parse(parseJson(response.body));
    const prefix = namespace ? `${namespace}/` : "";
    const end = startOf(metadata.continue, prefix);
    const matches = queryMatcher(query);
    const page = new Map((items ?? []).map((item) => [idOf(item.metadata), item]));
    for (const id of page.keys()) if (collection.isWritten(id)) page.delete(id);
    for (const [id, object] of collection.from(prefix, startOf(query.get("continue"), prefix))) {
      if (end !== undefined && id >= end) break;
      if (collection.isWritten(id) && matches(object.metadata)) page.set(id, object);
    }
    return answer({ metadata, items: [...page.keys()].sort().map((id) => page.get(id)) });
  }
}
