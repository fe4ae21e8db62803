import * as z from "zod";
import type { KubeObject, ObjectName } from "../../shared/hub/resource.ts";

/** An object's place in a list, which the API server orders by this text. */
export function idOf({ namespace, name }: ObjectName): string {
  return namespace ? `${namespace}/${name}` : name;
}

const tokenSchema = z.object({ start: z.string() });

/** Where a `continue` token starts. Ours have kube-apiserver's form, so either side can answer the next page. */
export function startOf(token: string | null | undefined, prefix: string): string | undefined {
  try {
    return prefix + tokenSchema.parse(JSON.parse(Buffer.from(token ?? "", "base64url").toString())).start;
  } catch {
    return undefined;
  }
}

export function tokenAfter(id: string, prefix: string): string {
  const token = { v: "meta.k8s.io/v1", rv: -1, start: `${id.slice(prefix.length)}\0` };
  return Buffer.from(JSON.stringify(token)).toString("base64url");
}

/** What a rehearsal knows of one resource: the objects that it has listed, beneath those that it has written. */
export class Collection {
  /** `null` is a deleted object. */
  readonly #objects = new Map<string, KubeObject | null>();
  readonly #written = new Set<string>();
  #ids: string[] = [];

  get hasWrites(): boolean {
    return this.#written.size > 0;
  }

  isWritten(id: string): boolean {
    return this.#written.has(id);
  }

  get(id: string): KubeObject | undefined {
    return this.#objects.get(id) ?? undefined;
  }

  load(objects: readonly KubeObject[]): void {
    for (const object of objects) {
      const id = idOf(object.metadata);
      if (!this.#objects.has(id)) this.#objects.set(id, object);
    }
    this.#ids = [...this.#objects.keys()].sort();
  }

  write(id: string, object: KubeObject | undefined): void {
    if (!this.#objects.has(id)) this.#ids.splice(this.#position(id), 0, id);
    this.#objects.set(id, object ?? null);
    this.#written.add(id);
  }

  /** The objects whose IDs have this prefix, in order, from `start` on. */
  *from(prefix: string, start = prefix): Generator<[string, KubeObject]> {
    for (let index = this.#position(start); ; index++) {
      const id = this.#ids[index];
      if (!id?.startsWith(prefix)) return;
      const object = this.#objects.get(id);
      if (object) yield [id, object];
    }
  }

  #position(id: string): number {
    let [low, high] = [0, this.#ids.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#ids[middle] as string) < id) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
