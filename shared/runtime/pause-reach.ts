import type { HubReader } from "../hub/reader.ts";
import { groupOf, type KubeObject, type Metadata } from "../hub/resource.ts";
import { splitKey } from "../keys.ts";
import type { Watch } from "../watch.ts";
import type { Pause, Target } from "./pauses.ts";
import { ask, readWatched, targetOf, watchesOf } from "./watched.ts";

/** What the pause of one object means to one controller. */
export interface Reach {
  pause: Pause;
  target: Target;
  /** The object's own keys. Their steps write nothing at all. */
  keys: readonly string[];
  signals: readonly string[];
}

/** A key is an object's own if it names it, or if the object is one of the controller's roots. Others are shared. */
export async function reachOf(
  reader: HubReader,
  watches: readonly Watch[],
  pause: Pause,
  target: Target,
): Promise<Reach> {
  const object = await readWatched(reader, watches, target);
  const { name, namespace = name } = target;
  const named = ask(watches, object, "keys").filter((key) =>
    [name, namespace].every((part) => splitKey(key).includes(part)),
  );
  const keys = [...named, ...ask(watches.slice(0, 1), object, "keys")];
  return { pause, target, keys, signals: ask(watches, object, "signals") };
}

/** An owner reference has no namespace: the owner is in the same one, or in none. */
function isOwner(owner: Target, target: Target): boolean {
  const sameKind = owner.group === target.group && owner.kind === target.kind;
  return sameKind && owner.name === target.name && (target.namespace ?? owner.namespace) === owner.namespace;
}

/** Whether labels or annotations `<kind>.<domain>/name` and `/namespace` name the target, as Karmada's claims do. */
function isClaimedBy({ labels, annotations }: Metadata, { kind, name, namespace }: Target): boolean {
  const marks = { ...labels, ...annotations };
  return Object.keys(marks).some(
    (key) =>
      key.startsWith(`${kind.toLowerCase()}.`) &&
      key.endsWith("/name") &&
      marks[key] === name &&
      marks[`${key}space`] === namespace,
  );
}

export interface Surroundings {
  watches: readonly Watch[];
  reader: HubReader;
  /** The objects that the step has read by name. */
  seen(): readonly KubeObject[];
}

/** The pause that covers an object: its own, or that of what contains, claims, owns or signals it, at any remove. */
export async function coveringPause(
  reaches: readonly Reach[],
  objects: readonly KubeObject[],
  { watches, reader, seen }: Surroundings,
): Promise<Pause | undefined> {
  const queue = [...objects];
  const visited = new Set<string>();
  const isNew = ({ group, kind, namespace, name }: Target): boolean =>
    visited.size < visited.add(`${group} ${kind} ${namespace} ${name}`).size;
  for (const object of queue) {
    const { namespace, ownerReferences = [] } = object.metadata;
    const owners = ownerReferences.map(({ apiVersion, kind, name }) => ({
      group: groupOf(apiVersion),
      kind,
      namespace,
      name,
    }));
    const above = [targetOf(object), ...owners, { group: "", kind: "Namespace", name: namespace ?? "" }];
    const follows = ask(watches, object, "follows");
    const follow = (signals: readonly string[]): boolean => signals.some((signal) => follows.includes(signal));
    const found = reaches.find(
      ({ target, signals }) =>
        above.some((each) => isOwner(each, target)) || isClaimedBy(object.metadata, target) || follow(signals),
    );
    if (found) return found.pause;
    for (const owner of owners.filter((each) => watchesOf(watches, each).length > 0 && isNew(each))) {
      queue.push(seen().find((each) => isOwner(owner, targetOf(each))) ?? (await readWatched(reader, watches, owner)));
    }
    if (follows.length === 0) continue;
    queue.push(...seen().filter((each) => follow(ask(watches, each, "signals")) && isNew(targetOf(each))));
  }
  return undefined;
}
