import { byBytes } from "../../../shared/index.ts";
import type { DecisionGroup } from "../decisions.ts";
import { type Strategy, scale } from "./strategy.ts";

/** `reserved` has a slot, and has not yet published the new configs. `soaking` has succeeded too recently. */
export type Phase = "waiting" | "reserved" | "progressing" | "failed" | "timedOut" | "soaking" | "succeeded";

export interface Member {
  cluster: string;
  group: DecisionGroup;
  phase: Phase;
}

export interface Admission {
  clusters: string[];
  /** Why the waiting clusters cannot follow, when failures are the reason. */
  halted?: string;
}

const HOLDS_SLOT: ReadonlySet<Phase> = new Set(["reserved", "progressing", "failed", "soaking"]);

function failures(members: readonly Member[]): number {
  return members.filter(({ phase }) => phase === "failed" || phase === "timedOut").length;
}

function waiting(members: readonly Member[]): string[] {
  return members.flatMap(({ cluster, phase }) => (phase === "waiting" ? [cluster] : [])).sort(byBytes);
}

function inGroups(members: readonly Member[]): Member[][] {
  return [...Map.groupBy(members, ({ group }) => group.index)].sort(([a], [b]) => a - b).map(([, group]) => group);
}

/** The first group that has not settled, or undefined when all have. */
function nextGroup(groups: readonly Member[][]): Admission | undefined {
  const group = groups.find((members) => members.some(({ phase }) => phase === "waiting" || HOLDS_SLOT.has(phase)));
  return group && { clusters: waiting(group) };
}

/** Which waiting clusters may start now. Slots and failures are counted over the whole placement first. */
export function admit(strategy: Strategy, members: readonly Member[]): Admission {
  if (strategy.type === "All") return { clusters: waiting(members) };
  const isMandatory = ({ group }: Member): boolean =>
    strategy.mandatory.some(({ groupName, groupIndex = 0 }) =>
      groupName ? groupName === group.name : groupIndex === group.index,
    );
  const { first = [], rest = [] } = Object.groupBy(members, (member) => (isMandatory(member) ? "first" : "rest"));
  if (failures(first) > 0) return { clusters: [], halted: "a mandatory group has a failure" };
  const perGroup = strategy.type === "ProgressivePerGroup";
  const budgets = perGroup ? inGroups(rest) : [members];
  if (budgets.some((group) => failures(group) > scale(strategy.maxFailures, group.length))) {
    return { clusters: [], halted: "failures exceed maxFailures" };
  }
  const mandatory = nextGroup(inGroups(first));
  if (mandatory) return mandatory;
  if (perGroup) return nextGroup(inGroups(rest)) ?? { clusters: [] };
  const free = scale(strategy.maxConcurrency, rest.length) - rest.filter(({ phase }) => HOLDS_SLOT.has(phase)).length;
  return { clusters: waiting(rest).slice(0, Math.max(0, free)) };
}
