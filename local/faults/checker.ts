import { describeObject, type KubeObject, type Resource } from "../../shared/hub/resource.ts";
import { canonicalJson } from "../../shared/json.ts";
import { type Change, type Invariant, invariant, type Moment, type Story } from "./story.ts";

/** Replays a history, and describes the first change that breaks an invariant. */
export function firstViolation(changes: readonly Change[], invariants: readonly Invariant[]): string | undefined {
  const objects = new Map<string, KubeObject>();
  const past: Change[] = [];
  const moment: Moment = {
    list: <T extends KubeObject>({ kind }: Resource<T>) => [...objects.values()].filter((o) => o.kind === kind) as T[],
    changes: <T extends KubeObject>({ kind }: Resource<T>) => past.filter((c) => c.object.kind === kind) as Change<T>[],
  };
  for (const change of changes) {
    const { object, gone } = change;
    if (gone) objects.delete(object.metadata.uid);
    else objects.set(object.metadata.uid, object);
    past.push(change);
    const broken = invariants.find((each) => each.resource.kind === object.kind && each.violatedBy(change, moment));
    if (broken)
      return `${broken.name}: broken by ${describeObject(object)} at version ${object.metadata.resourceVersion}`;
  }
  return undefined;
}

/** The controller never changes or deletes an object that `isForeign` was true of until then. */
export function untouched<T extends KubeObject>(
  resource: Resource<T>,
  isForeign: (object: T, moment: Moment) => boolean,
): Invariant {
  return invariant({
    name: "nothing unowned is touched",
    resource,
    violatedBy: ({ before, byController }, moment) => byController && before !== undefined && isForeign(before, moment),
  });
}

const VOLATILE = /^(managedFields|resourceVersion|generation|observedGeneration|lastObservedGeneration)$/;
const UID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;
const TIME = /\d{4}-\d\d-\d\dT[\d:.]+Z/g;

/** The hub's state as it must be after every run: one line an object, without UIDs, versions and times. */
export function stateOf(objects: readonly KubeObject[], { mask = (text) => text }: Story): string[] {
  const stable = (key: string, value: unknown): unknown => {
    if (VOLATILE.test(key)) return undefined;
    return key === "conditions" && Array.isArray(value) ? value.toSorted((a, b) => (a.type < b.type ? -1 : 1)) : value;
  };
  return objects
    .map((object) => `${describeObject(object)} ${canonicalJson(JSON.parse(JSON.stringify(object, stable)))}`)
    .map((line) => mask(line.replace(UID, "UID").replace(TIME, "TIME")))
    .sort();
}

/** Where two states first differ, or undefined if they are the same. */
export function differenceBetween(state: readonly string[], clean: readonly string[]): string | undefined {
  const nameOf = (line: string): string => line.split(" ", 2).join(" ");
  const line = state.find((each) => !clean.includes(each)) ?? clean.find((each) => !state.includes(each));
  if (line === undefined) return undefined;
  const name = nameOf(line);
  const [ours, theirs] = [state, clean].map((lines) => lines.find((each) => nameOf(each) === name));
  if (!ours || !theirs) return `${name} ${ours ? "is left over" : "is missing"}`;
  const at = ours.split("").findIndex((character, index) => character !== theirs[index]);
  const excerpt = (text: string): string => text.slice(Math.max(0, at - 60), at + 100);
  return `${name} has …${excerpt(ours)}…, where the clean run has …${excerpt(theirs)}…`;
}
