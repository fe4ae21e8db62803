import { type ObjectName, qualifiedName, timestamp } from "../../../shared/index.ts";
import type { Addon, Management } from "../api/addon.ts";
import { clustersOf, PlacementDecisions } from "../api/cluster.ts";
import {
  formerLevels,
  hasInherited,
  isAdmitted,
  type Level,
  type Levels,
  resolveLevels,
  usesPlacements,
} from "../configs.ts";
import { placementOf, readDecisions, readSets } from "../decisions.ts";
import { LONG_OVERDUE_MS } from "../fleet/removal-plan.ts";
import { rollsOutAtOnce } from "../fleet/strategy.ts";
import type { AddonStep } from "../settings.ts";
import { reassignment, slots } from "../stored.ts";

/** Which configs one cluster's add-on should have now. */
export interface Assignment {
  /** Whether a missing add-on is to be created. */
  selected: boolean;
  /** The level to publish. Without one, the published references stay. */
  admitted?: Level;
  /** Why `Configured` is false. Without this or `admitted`, it stays as it is. */
  waiting?: string;
  /** A reassignment's grace period. */
  grace?: { since: number; until: number };
}

interface Subject {
  management: Management;
  cluster: string;
  addon: Addon | undefined;
}

function nameOf({ placement }: Level): ObjectName {
  return { namespace: placement?.namespace, name: placement?.name ?? "" };
}

/** The level of the decision that the hint names, if that does hold the cluster. */
async function hintedIndex({ hub, hint }: AddonStep, levels: readonly Level[], cluster: string): Promise<number> {
  const [namespace, name] = hint?.split("/") ?? [];
  const decision = name && (await hub.shared.get(PlacementDecisions, { namespace, name }));
  if (!decision || !clustersOf(decision).includes(cluster)) return -1;
  return levels.findLastIndex((level) => qualifiedName(nameOf(level)) === qualifiedName(placementOf(decision)));
}

/**
 * The last placement that selects the cluster. Decisions are read only where they could change the outcome: not for
 * leading placements whose configs the add-on already has, nor for those before one that is known to select it, nor
 * for later ones that would all treat it alike, nor for a new config of its own that none would make wait.
 */
async function governingLevel(
  step: AddonStep,
  levels: readonly Level[],
  { addon, cluster }: Subject,
): Promise<Level | undefined> {
  const differing = levels.findIndex((level) => !addon || !isAdmitted(level, addon));
  const ownChange = addon && levels.every((level) => rollsOutAtOnce(level.placement) && hasInherited(level, addon));
  if (differing < 0 || ownChange) return levels.at(-1);
  const known = Math.max(differing - 1, await hintedIndex(step, levels, cluster));
  const later = levels.slice(known + 1);
  const sure = levels[known];
  if (sure && [sure, ...later].every((each) => each.revision === sure.revision && rollsOutAtOnce(each.placement))) {
    return sure;
  }
  const decisions = await readDecisions(step.hub.shared, later.map(nameOf));
  const selects = (level: Level): boolean =>
    decisions.get(qualifiedName(nameOf(level)))?.some((decision) => clustersOf(decision).includes(cluster)) ?? false;
  return later.findLast(selects) ?? sure;
}

/** A move to another placement's configs restarts the agent, so it needs the same evidence as a removal. */
async function holdMove(
  step: AddonStep,
  levels: Levels,
  level: Level,
  addon: Addon | undefined,
): Promise<Assignment | undefined> {
  const former = formerLevels(levels, level, addon);
  if (former.length === 0) return undefined;
  const sets = await readSets(step.hub.shared, [...former, level].map(nameOf));
  const position = (each: Level): number => levels.placements.indexOf(each);
  const unsure = former.some((each, index) => position(each) > position(level) && !sets[index]?.atomic);
  const doubt = sets.find((set) => set.doubt)?.doubt;
  const now = step.now();
  const graceMs = step.settings.graceSeconds * 1000;
  const marked = reassignment.read(addon)?.since;
  const since = marked !== undefined && now - marked < graceMs + LONG_OVERDUE_MS ? marked : now;
  if (doubt) {
    step.note(`Its configs are not reassigned for now: ${doubt.message}.`);
    return { selected: true };
  }
  if (!unsure || now >= since + graceMs) return undefined;
  step.note(
    `It may be between two decisions of a later placement, so it keeps its configs until ${timestamp(since + graceMs)}.`,
  );
  return { selected: true, grace: { since, until: since + graceMs } };
}

export async function assign(step: AddonStep, subject: Subject): Promise<Assignment> {
  const { management, cluster, addon } = subject;
  const levels = await resolveLevels(step.hub.shared, management);
  const level = await governingLevel(step, levels.placements, subject);
  if (!level) {
    if (!usesPlacements(management)) return { selected: false, admitted: levels.outside };
    step.note(`Cluster ${cluster} is in no decision of the add-on's placements.`);
    // Any but a new, hand-made add-on may be between two decisions, and keeps its configs or its place in the queue.
    const untouched = !addon?.metadata.ownerReferences?.length && !addon?.status?.configReferences?.length;
    return { selected: false, admitted: untouched ? levels.outside : undefined };
  }
  if (addon && isAdmitted(level, addon)) return { selected: true, admitted: level };
  const held = await holdMove(step, levels, level, addon);
  if (held) return held;
  const placement = qualifiedName(nameOf(level));
  const reservation = slots.read(management)?.placements[placement];
  if (
    rollsOutAtOnce(level.placement) ||
    (reservation?.revision === level.revision && Object.hasOwn(reservation.clusters, cluster))
  ) {
    step.note(`The rollout of placement ${placement} admits it to the current configs.`);
    return { selected: true, admitted: level };
  }
  const waiting = `Waiting for its turn in the rollout of placement ${placement}.`;
  step.note(waiting);
  const since = reassignment.read(addon)?.since;
  return {
    selected: true,
    waiting,
    grace: since === undefined ? undefined : { since, until: Number.POSITIVE_INFINITY },
  };
}
