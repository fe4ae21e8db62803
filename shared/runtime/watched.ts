import { hasStatus, MissingApiError } from "../hub/errors.ts";
import { type HubReader, isMetadataOnly, metadataOf, parseObject } from "../hub/reader.ts";
import { groupOf, type KubeObject } from "../hub/resource.ts";
import type { Watch } from "../watch.ts";
import { selectionMatcher } from "./addresses.ts";
import type { Target } from "./pauses.ts";

/** What a controller's watches say of one object, for those who are not the watcher. */

export function targetOf({ apiVersion, kind, metadata: { namespace, name } }: KubeObject): Target {
  return { group: groupOf(apiVersion), kind, namespace, name };
}

export function watchesOf(watches: readonly Watch[], { group, kind }: Pick<Target, "group" | "kind">): Watch[] {
  return watches.filter(({ resource }) => resource.kind === kind && resource.group === group);
}

/** Asks each watch that selects the object. One that cannot read it has nothing to say, as in the watcher. */
export function ask(
  watches: readonly Watch[],
  object: KubeObject,
  question: "keys" | "signals" | "follows",
): readonly string[] {
  return watchesOf(watches, targetOf(object)).flatMap((watch) => {
    if (!watch[question] || !selectionMatcher(watch)(object.metadata)) return [];
    try {
      return watch[question](parseObject(watch.resource, object.apiVersion, { ...object }));
    } catch {
      return [];
    }
  });
}

/** The same watches, silent where objects report to a step that sums up many of them: that step is not theirs. */
export function withoutFanIn(watches: readonly Watch[]): Watch[] {
  return watches.map((watch): Watch => {
    const { pace } = watch;
    const fansIn = (object: KubeObject): boolean =>
      ["settled", "summary"].includes(typeof pace === "function" ? pace(object) : (pace ?? ""));
    return {
      ...watch,
      keys: (object) => (fansIn(object) ? [] : watch.keys(object)),
      signals: watch.signals && ((object) => (fansIn(object) ? [] : (watch.signals?.(object) ?? []))),
    };
  });
}

/** An object of which only the name is known. */
export function stubOf({ group, kind, namespace, name }: Target): KubeObject {
  return { apiVersion: `${group}/v1`, kind, metadata: { name, namespace, uid: "", resourceVersion: "" } };
}

/** As much of an object as the watches need, or a stub if it is absent or not theirs to read. */
export async function readWatched(reader: HubReader, watches: readonly Watch[], target: Target): Promise<KubeObject> {
  const resources = watchesOf(watches, target).map(({ resource }) => resource);
  const resource = resources.find((each) => !isMetadataOnly(each)) ?? resources[0];
  if (!resource) return stubOf(target);
  const id = { name: target.name, namespace: resource.namespaced ? target.namespace : undefined };
  const read = reader.get(resource, id).catch((error: unknown) => {
    if (error instanceof MissingApiError || hasStatus(error, 403)) return undefined;
    // One that does not fit its schema still has its metadata.
    return reader.get(metadataOf(resource), id);
  });
  return (await read) ?? stubOf({ ...target, ...id });
}
