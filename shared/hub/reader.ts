import * as z from "zod";
import { describeIssues } from "../errors.ts";
import { parseJson } from "../json.ts";
import type { Discovery } from "./discovery.ts";
import { errorFor, hasStatus, MissingApiError, parseStatus } from "./errors.ts";
import { canMatch, isAddressable, metadataOnly, resourcePath, type Selection, selectionQuery } from "./paths.ts";
import {
  describeObject,
  type KubeObject,
  type ObjectName,
  objectSchema,
  qualifiedName,
  type Resource,
  resourceName,
} from "./resource.ts";
import type { HubRequest, Transport } from "./transport.ts";

export interface Page<T> {
  items: T[];
  /** The token for the next page, if there is one. */
  next: string | undefined;
  resourceVersion: string;
}

export interface PageOptions extends Selection {
  /** 500 by default. */
  limit?: number | undefined;
  /** Makes `pages` start with this many, and grow to `limit`. */
  firstLimit?: number | undefined;
  /** A token from the previous page. One that has expired gives a `HubError` with status 410. */
  after?: string | undefined;
}

/** An object without the fields that its schema asks for, and with `metadata` alone. */
export type MetadataResource = Resource & { metadataOnly: true };

/** The same resource, read as metadata only: `hub.list(metadataOf(Secrets))`. */
export function metadataOf(resource: Resource): MetadataResource {
  return { ...resource, schema: objectSchema, metadataOnly: true };
}

export function isMetadataOnly(resource: Resource): boolean {
  return "metadataOnly" in resource;
}

const PAGE_SIZE = 500;
const PAGE_GROWTH = 5;

const listSchema = z.object({
  metadata: z.object({ continue: z.string().optional(), resourceVersion: z.string().default("") }),
  items: z.array(z.unknown()).nullable(),
});

/** Checks an object from the hub. List items and metadata-only replies do not carry their own kind. */
export function parseObject<T extends KubeObject>(resource: Resource<T>, apiVersion: string, raw: unknown): T {
  const typed = Object.assign(raw as object, { apiVersion, kind: resource.kind });
  const result = resource.schema.safeParse(typed);
  if (result.success) return result.data;
  const object = objectSchema.safeParse(typed).data;
  throw new Error(`${object ? describeObject(object) : resource.kind} is malformed: ${describeIssues(result.error)}`);
}

/** Live reads: no request is answered from the API server's possibly stale cache (G1). */
export class HubReader {
  protected readonly transport: Transport;
  protected readonly discovery: Discovery;

  constructor(transport: Transport, discovery: Discovery) {
    this.transport = transport;
    this.discovery = discovery;
  }

  /** The `apiVersion` that this client reads and creates the resource at. */
  apiVersion(resource: Resource): Promise<string> {
    return this.discovery.apiVersion(resource);
  }

  /** The resource behind an `apiVersion` and `kind`, or undefined when the hub does not serve it. */
  resolve(apiVersion: string, kind: string): Promise<Resource | undefined> {
    return this.discovery.resolve(apiVersion, kind);
  }

  /** Every `apiVersion` at which the hub serves a group, best first. */
  apiVersions(group: string): Promise<string[]> {
    return this.discovery.apiVersions(group);
  }

  /** The hub's Kubernetes version, such as `v1.34.3`. */
  serverVersion(): Promise<string> {
    return this.discovery.serverVersion();
  }

  /** The object, or undefined when it does not exist. Throws `MissingApiError` when its whole API is absent. */
  async get<T extends KubeObject>(resource: Resource<T>, id: ObjectName): Promise<T | undefined> {
    if (!isAddressable(id.name) || (resource.namespaced && !isAddressable(id.namespace))) return undefined;
    const apiVersion = await this.apiVersion(resource);
    const path = resourcePath(resource, apiVersion, id.namespace, id.name);
    const accept = isMetadataOnly(resource) ? metadataOnly(false) : undefined;
    const action = `get ${resource.kind} ${qualifiedName(id)}`;
    try {
      return parseObject(resource, apiVersion, await this.send(resource, action, { method: "GET", path, accept }));
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  async page<T extends KubeObject>(resource: Resource<T>, options: PageOptions = {}): Promise<Page<T>> {
    if (!canMatch(options)) return { items: [], next: undefined, resourceVersion: "" };
    const apiVersion = await this.apiVersion(resource);
    const query = selectionQuery(options);
    query.set("limit", String(options.limit ?? PAGE_SIZE));
    if (options.after) query.set("continue", options.after);
    const path = `${resourcePath(resource, apiVersion, options.namespace)}?${query}`;
    const accept = isMetadataOnly(resource) ? metadataOnly(true) : undefined;
    const raw = await this.send(resource, `list ${resourceName(resource)}`, { method: "GET", path, accept });
    const { items, metadata } = listSchema.parse(raw);
    return {
      items: (items ?? []).map((item) => parseObject(resource, apiVersion, item)),
      next: metadata.continue || undefined,
      resourceVersion: metadata.resourceVersion,
    };
  }

  /** One consistent list, a page at a time, for callers that need not hold all of it. */
  async *pages<T extends KubeObject>(resource: Resource<T>, options: PageOptions = {}): AsyncGenerator<Page<T>> {
    const { limit: largest = PAGE_SIZE } = options;
    let { after, firstLimit: limit = largest } = options;
    do {
      const page: Page<T> = await this.page(resource, { ...options, after, limit });
      yield page;
      after = page.next;
      limit = Math.min(largest, limit * PAGE_GROWTH);
    } while (after);
  }

  async list<T extends KubeObject>(resource: Resource<T>, selection: Selection = {}): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages(resource, selection)) items.push(...page.items);
    return items;
  }

  protected async send(resource: Resource, action: string, request: HubRequest): Promise<unknown> {
    const { status, body, retryAfter } = await this.transport(request);
    if (status < 300) return parseJson(body);
    const failure = parseStatus(body);
    if (status === 404 && !failure.details?.name) {
      this.discovery.forget(resource);
      throw new MissingApiError(resourceName(resource));
    }
    // Validation and webhook messages quote the rejected values.
    if (resource.kind === "Secret" && request.body && !/^\S+ ("[^"]*" )?is forbidden: User /.test(failure.message)) {
      failure.message = failure.reason;
    }
    throw errorFor(action, status, failure, retryAfter);
  }
}
