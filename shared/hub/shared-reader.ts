import type { Selection } from "./paths.ts";
import { HubReader, isMetadataOnly } from "./reader.ts";
import type { KubeObject, ObjectName, Resource } from "./resource.ts";

/**
 * Reads that the steps of one batch share. It is made after their messages were received, which keeps G1.
 * Results are the same objects for every caller, so do not change them. They do not reflect later writes.
 */
export class SharedReader extends HubReader {
  readonly #results = new Map<string, Promise<unknown>>();

  /** Runs `compute` once per batch for each `id`: for work derived from shared reads, such as hashing. */
  once<T>(id: string, compute: () => Promise<T>): Promise<T> {
    if (!this.#results.has(id)) this.#results.set(id, compute());
    return this.#results.get(id) as Promise<T>;
  }

  override get<T extends KubeObject>(resource: Resource<T>, id: ObjectName): Promise<T | undefined> {
    return this.once(readId("get", resource, [id.namespace, id.name]), () => super.get(resource, id));
  }

  override list<T extends KubeObject>(resource: Resource<T>, selection: Selection = {}): Promise<T[]> {
    return this.once(readId("list", resource, selection), () => super.list(resource, selection));
  }
}

function readId(verb: string, resource: Resource, what: unknown): string {
  return JSON.stringify([verb, resource.group, resource.versions, resource.plural, isMetadataOnly(resource), what]);
}
