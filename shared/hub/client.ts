import { escapeAll } from "../json.ts";
import { PausedError } from "../runtime/pauses.ts";
import { Discovery } from "./discovery.ts";
import { HubError, hasStatus } from "./errors.ts";
import { resourcePath } from "./paths.ts";
import { HubReader, parseObject } from "./reader.ts";
import { type Draft, describeObject, type KubeObject, type Resource } from "./resource.ts";
import { SharedReader } from "./shared-reader.ts";
import type { HubRequest, Transport } from "./transport.ts";

export interface WriteOptions {
  /** Such as `status` or `approval`. */
  subresource?: string;
  /** The field manager, when it must differ from the controller's own. */
  manager?: string;
}

/** A write that was attempted, without its body. */
export interface Write {
  verb: "create" | "update" | "patch" | "apply" | "delete";
  /** `Kind namespace/name`. */
  object: string;
  subresource: string | undefined;
  /** `ok`, or the hub's reason for refusing. */
  outcome: string;
}

export interface HubOptions {
  manager?: string;
  discovery?: Discovery;
  shared?: SharedReader;
  onWrite?(write: Write): void;
}

const VERBS = {
  create: { method: "POST" },
  update: { method: "PUT" },
  patch: { method: "PATCH", contentType: "application/merge-patch+json" },
  apply: { method: "PATCH", contentType: "application/apply-patch+yaml" },
  delete: { method: "DELETE" },
} as const satisfies Record<Write["verb"], Partial<HubRequest>>;

/** The hub reads an apply as YAML, which refuses or folds some characters that JSON leaves bare. */
function encode(verb: Write["verb"], body: unknown): string {
  const json = JSON.stringify(body);
  return verb === "apply" ? escapeAll(json, /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g) : json;
}

/**
 * The hub client. Updates, patches and deletes apply only to the very version of the object that was read (G2, G5);
 * otherwise they throw a conflict, as does creating an object that exists.
 */
export class Hub extends HubReader {
  /** Reads shared with the other steps of this batch: use it for inputs that many keys have in common. */
  readonly shared: SharedReader;
  readonly #options: HubOptions;

  constructor(transport: Transport, options: HubOptions = {}) {
    super(transport, options.discovery ?? new Discovery(transport));
    this.shared = options.shared ?? new SharedReader(transport, this.discovery);
    this.#options = options;
  }

  async create<T extends KubeObject>(resource: Resource<T>, draft: Draft, options?: WriteOptions): Promise<T> {
    const object = await this.#typed(resource, draft);
    return parseObject(resource, object.apiVersion, await this.#write("create", resource, object, object, options));
  }

  /** Replaces the object, which must have been read whole. */
  async update<T extends KubeObject>(resource: Resource<T>, object: T, options?: WriteOptions): Promise<T> {
    // The server keeps its own managedFields when they are left out, and is spared decoding them.
    const body = { ...object, metadata: { ...object.metadata, managedFields: undefined } };
    return parseObject(resource, object.apiVersion, await this.#write("update", resource, object, body, options));
  }

  updateStatus<T extends KubeObject>(resource: Resource<T>, object: T): Promise<T> {
    return this.update(resource, object, { subresource: "status" });
  }

  /** A JSON merge patch: `null` removes a field, and lists are replaced whole. */
  async patch<T extends KubeObject>(
    resource: Resource<T>,
    object: KubeObject,
    patch: { metadata?: object; [field: string]: unknown },
    options?: WriteOptions,
  ): Promise<T> {
    const body = { ...patch, metadata: { ...patch.metadata, resourceVersion: object.metadata.resourceVersion } };
    return parseObject(resource, object.apiVersion, await this.#write("patch", resource, object, body, options));
  }

  /** A forced server-side apply. It is conditional only if the draft carries a `resourceVersion`. */
  async apply<T extends KubeObject>(resource: Resource<T>, draft: Draft, options?: WriteOptions): Promise<T> {
    const object = await this.#typed(resource, draft);
    return parseObject(resource, object.apiVersion, await this.#write("apply", resource, object, object, options));
  }

  /** Deletes in the background. An object that is already gone counts as deleted. */
  async delete(resource: Resource, object: KubeObject): Promise<void> {
    const { uid, resourceVersion } = object.metadata;
    const body = { propagationPolicy: "Background", preconditions: { uid, resourceVersion } };
    await this.#write("delete", resource, object, body);
  }

  async #typed(resource: Resource, draft: Draft): Promise<Draft & { apiVersion: string }> {
    return { ...draft, apiVersion: draft.apiVersion ?? (await this.apiVersion(resource)), kind: resource.kind };
  }

  async #write(
    verb: Write["verb"],
    resource: Resource,
    { apiVersion, metadata }: Pick<Draft, "metadata"> & { apiVersion: string },
    body: unknown,
    { subresource, manager = this.#options.manager ?? "hubstep" }: WriteOptions = {},
  ): Promise<unknown> {
    const { name = metadata.generateName, namespace } = metadata;
    const object = describeObject({ kind: resource.kind, metadata: { name: String(name), namespace } });
    const collection = verb === "create" && !subresource;
    const target = resourcePath(resource, apiVersion, namespace ?? "", collection ? undefined : (metadata.name ?? ""));
    const query =
      verb === "delete"
        ? ""
        : `?fieldManager=${encodeURIComponent(manager)}&fieldValidation=Ignore${verb === "apply" ? "&force=true" : ""}`;
    const path = `${target}${subresource ? `/${subresource}` : ""}${query}`;
    let outcome: string | undefined = "ok";
    try {
      return await this.send(resource, `${verb} ${object}`, { ...VERBS[verb], path, body: encode(verb, body) });
    } catch (error) {
      outcome = error instanceof HubError ? error.reason : error instanceof PausedError ? undefined : "Unknown";
      if (!hasStatus(error, 404) || verb === "create" || verb === "apply") throw error;
      if (verb === "delete") return undefined;
      throw new HubError(409, "Conflict", error.message);
    } finally {
      if (outcome !== undefined) this.#options.onWrite?.({ verb, object, subresource, outcome });
    }
  }
}
