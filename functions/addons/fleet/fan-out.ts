import { byBytes, type FollowUp, findCondition } from "../../../shared/index.ts";
import type { Addon } from "../api/addon.ts";
import { findReference, formerLevels, isAdmitted, type Level, usesPlacements } from "../configs.ts";
import { clusterKey, waitingKey } from "../keys.ts";
import type { AddonStep } from "../settings.ts";
import { reassignment } from "../stored.ts";
import { type Fleet, readSelection, type Selection, type Subject } from "./fleet.ts";
import type { Rollout } from "./rollout.ts";
import { isPublished } from "./status.ts";
import { rollsOutAtOnce } from "./strategy.ts";

/** While more add-ons than this are out of date, their keys are taken to be still on the queue. */
const MAX_STRAGGLERS = 100;

interface Context extends Subject {
  fleet: Fleet;
}

/** A config that is recreated, or edited and reverted, has its old hash at another generation. */
function hasObserved(level: Level, { status }: Addon): boolean {
  return level.configs.every((config) => {
    const reference = findReference(status?.configReferences, config);
    return !reference || config.generation === undefined || reference.lastObservedGeneration === config.generation;
  });
}

/** The key that a cluster is in need of, if any. */
function neededKey({ management, levels, fleet }: Context, cluster: string, addon?: Addon): string | undefined {
  const { name, uid } = management.metadata;
  const own = clusterKey(name, cluster);
  if (!addon?.metadata.ownerReferences?.some((owner) => owner.uid === uid)) return own;
  const seat = fleet.seats.get(cluster);
  if (addon.metadata.deletionTimestamp || (usesPlacements(management) && !seat)) return undefined;
  const configured = findCondition(addon.status?.conditions, "Configured")?.status;
  const level = (seat && levels.placements[seat.placement]) ?? levels.outside;
  const reassigning = reassignment.read(addon) !== undefined;
  if (isAdmitted(level, addon))
    return configured === "True" && !reassigning && hasObserved(level, addon) ? undefined : own;
  if (rollsOutAtOnce(level.placement)) return own;
  if (configured === "False") return undefined;
  const onlyWaits = configured === "True" && !reassigning && formerLevels(levels, level, addon).length === 0;
  return onlyWaits ? waitingKey(name, cluster) : own;
}

function followUp({ seats }: Selection, cluster: string, key: string): FollowUp {
  return { key, hint: seats.get(cluster)?.decision };
}

/**
 * New configs put every cluster of a placement out of date. Where it has no slots to hand out, those clusters start
 * while the survey is still listing the add-ons.
 */
export async function startAhead(step: AddonStep, { management, levels }: Subject): Promise<void> {
  const starts = levels.placements.map((level) => rollsOutAtOnce(level.placement) && !isPublished(management, level));
  if (!starts.includes(true)) return;
  const selection = await readSelection(step.hub.shared, management);
  const clusters = [...selection.seats].flatMap(([cluster, { placement }]) => (starts[placement] ? [cluster] : []));
  const { name } = management.metadata;
  await step.sendAhead(
    clusters.sort(byBytes).map((cluster) => followUp(selection, cluster, clusterKey(name, cluster))),
  );
}

/**
 * The keys of the clusters that hold a slot, then of those that are out of date. Outside a survey, the latter are only
 * a few stragglers: a slow step may have published configs that were replaced, and surveyed, while it ran.
 */
export function fanOut(context: Context, rollouts: readonly Rollout[], survey: boolean): FollowUp[] {
  const { management, fleet } = context;
  const reserved = new Set(rollouts.flatMap(({ reserved }) => [...reserved.keys()]));
  const others = new Set([...(survey ? fleet.seats.keys() : []), ...fleet.addons.keys()]).difference(reserved);
  const outOfDate = [...others].sort(byBytes).flatMap((cluster) => {
    const key = neededKey(context, cluster, fleet.addons.get(cluster));
    return key ? followUp(fleet, cluster, key) : [];
  });
  return [
    ...[...reserved].map((cluster) => followUp(fleet, cluster, clusterKey(management.metadata.name, cluster))),
    ...(survey || outOfDate.length <= MAX_STRAGGLERS ? outOfDate : []),
  ];
}
