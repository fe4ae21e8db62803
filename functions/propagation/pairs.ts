import {
  byBytes,
  type HubReader,
  hasStatus,
  type KubeObject,
  MissingApiError,
  type Resource,
} from "../../shared/index.ts";
import { ifServed } from "./absent.ts";
import { bindingName } from "./binding.ts";
import type { Kind } from "./kinds.ts";
import { type Binding, bindingsIn } from "./resources.ts";

/** Templates of one kind and namespace, usually neighbours in the hub's order. */
export interface Run {
  kind: Kind;
  namespace: string | undefined;
  names: readonly string[];
}

/** A template, and the binding that has its name. The binding was read first, so it is never the newer of the two. */
export interface Pair {
  template: KubeObject;
  found: Binding | undefined;
}

/** Bindings of other kinds lie between those of a run. Past this many pages, single reads are cheaper. */
const MOST_PAGES = 3;

export async function readPair(hub: HubReader, { kind, namespace }: Run, name: string): Promise<Pair | undefined> {
  const found = await hub.get(bindingsIn(namespace), { namespace, name: bindingName(kind.kind, name) });
  const template = await ifServed(hub.get(kind, { namespace, name }));
  return template && { template, found };
}

interface Range<T> {
  objects: Map<string, T>;
  /** Whether the list reached this name, so that an object which it lacks does not exist. */
  covers(name: string): boolean;
}

/**
 * Lists from the first of some names to the last. No parameter says where a list starts, so this sends the token that
 * kube-apiserver itself issues for "go on from this name, at the latest version".
 */
async function readRange<T extends KubeObject>(
  hub: HubReader,
  resource: Resource<T>,
  namespace: string | undefined,
  names: readonly string[],
): Promise<Range<T>> {
  const sorted = names.toSorted(byBytes);
  const after = Buffer.from(JSON.stringify({ v: "meta.k8s.io/v1", rv: -1, start: sorted[0] })).toString("base64url");
  const objects = new Map<string, T>();
  let reached: string | undefined = "";
  const covers = (name = ""): boolean => reached === undefined || byBytes(name, reached) <= 0;
  let pages = 0;
  for await (const { items, next } of hub.pages(resource, { namespace, after, limit: names.length })) {
    for (const item of items) objects.set(item.metadata.name, item);
    reached = next && (items.at(-1)?.metadata.name ?? reached);
    if (covers(sorted.at(-1)) || ++pages === MOST_PAGES) break;
  }
  return { objects, covers };
}

/**
 * The pairs that two lists can give, which cost a fraction of two reads each. Tokens are not a promised format, so
 * the lists count only if the templates' began where it was asked to. The caller reads whatever is left.
 */
export async function listPairs(hub: HubReader, { kind, namespace, names }: Run): Promise<Map<string, Pair>> {
  const pairs = new Map<string, Pair>();
  try {
    const wanted = names.map((name) => bindingName(kind.kind, name));
    const bindings = await readRange(hub, bindingsIn(namespace), namespace, wanted);
    const templates = (await readRange(hub, kind, namespace, names)).objects;
    if (templates.keys().next().value !== names.toSorted(byBytes)[0]) return pairs;
    for (const [name, template] of templates) {
      const binding = bindingName(kind.kind, name);
      if (bindings.covers(binding)) pairs.set(name, { template, found: bindings.objects.get(binding) });
    }
  } catch (error) {
    if (!hasStatus(error, 400, 410, 500) && !(error instanceof MissingApiError)) throw error;
  }
  return pairs;
}
