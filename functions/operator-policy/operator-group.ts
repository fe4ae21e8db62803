import { sha256 } from "../../shared/index.ts";
import { converge, create, reportMatch, type Wanted } from "./converge.ts";
import { fail, pass, REASONS, related } from "./findings.ts";
import type { Pass } from "./pass.ts";
import { type OperatorGroup, OperatorGroups } from "./resources.ts";

const { kind } = OperatorGroups;

export function wantedGroup({ spec, namespace }: Pass): Wanted {
  if (spec.operatorGroup) {
    const { name, namespace: _, ...fields } = spec.operatorGroup;
    return { metadata: { name, namespace }, spec: fields };
  }
  // A random name would let two policies, or a step and its retry, create a group each, which breaks the namespace.
  const generateName = `${namespace}-`;
  return { metadata: { name: generateName + sha256(namespace).slice(0, 5), generateName, namespace }, spec: {} };
}

/** Whether this is the group that the policy names, or the default group if it names none. */
export function isPolicyGroup({ spec, namespace }: Pass, { metadata }: OperatorGroup): boolean {
  return spec.operatorGroup ? metadata.name === spec.operatorGroup.name : metadata.generateName === `${namespace}-`;
}

export function reportTooMany({ findings }: Pass, groups: readonly OperatorGroup[]): void {
  findings.set(
    kind,
    fail("TooManyOperatorGroups", "the namespace has several OperatorGroups, and OLM needs exactly one"),
    groups.map((group) => related(OperatorGroups, group, false, "One of several OperatorGroups in the namespace")),
  );
}

/** Returns whether the namespace now has a group that a Subscription can be created under. */
export async function ensureGroup(context: Pass, groups: readonly OperatorGroup[]): Promise<boolean> {
  const { findings, spec, enforce } = context;
  const wanted = wantedGroup(context);
  const [group, another] = groups;
  if (!group) return (await create(context, OperatorGroups, wanted, enforce)) !== undefined;
  if (another) {
    reportTooMany(context, groups);
    return false;
  }
  if (isPolicyGroup(context, group)) {
    const { state } = await converge(context, OperatorGroups, wanted, group);
    if (state === "matches") reportMatch(context, OperatorGroups, group);
    return state !== "differs";
  }
  if (!spec.operatorGroup) {
    findings.set(
      kind,
      pass("PreexistingOperatorGroupFound", "the policy names no OperatorGroup, so the existing one is used"),
      [related(OperatorGroups, group, true, REASONS.found)],
    );
    return true;
  }
  findings.set(
    kind,
    fail(`${kind}Mismatch`, `the namespace's OperatorGroup is ${group.metadata.name}, not the policy's`),
    [
      related(OperatorGroups, wanted.metadata, false, REASONS.missing),
      related(OperatorGroups, group, false, REASONS.mismatch),
    ],
  );
  return false;
}
