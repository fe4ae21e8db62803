import { byBytes, type FollowUp, findCondition } from "../../../shared/index.ts";
import type { Addon, Management } from "../api/addon.ts";
import { findReference, formerLevels, isAdmitted, type Level, type Levels, usesPlacements } from "../configs.ts";
import { clusterKey, waitingKey } from "../keys.ts";
import { reassignment } from "../stored.ts";
import type { Fleet } from "./fleet.ts";
import type { Rollout } from "./rollout.ts";
import { rollsOutAtOnce } from "./strategy.ts";

/** While more add-ons than this are out of date, their keys are taken to be still on the queue. */
const MAX_STRAGGLERS = 100;

interface Context {
  management: Management;
  levels: Levels;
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

/**
 * The keys of the clusters that hold a slot, then of those that are out of date. Outside a survey, the latter are only
 * a few stragglers: a slow step may have published configs that were replaced, and surveyed, while it ran.
 */
export function fanOut(context: Context, rollouts: readonly Rollout[], survey: boolean): FollowUp[] {
  const { management, fleet } = context;
  const followUp = (cluster: string, key: string): FollowUp => ({ key, hint: fleet.seats.get(cluster)?.decision });
  const reserved = new Set(rollouts.flatMap(({ reserved }) => [...reserved.keys()]));
  const others = new Set([...(survey ? fleet.seats.keys() : []), ...fleet.addons.keys()]).difference(reserved);
  const outOfDate = [...others].sort(byBytes).flatMap((cluster) => {
    const key = neededKey(context, cluster, fleet.addons.get(cluster));
    return key ? followUp(cluster, key) : [];
  });
  return [
    ...[...reserved].map((cluster) => followUp(cluster, clusterKey(management.metadata.name, cluster))),
    ...(survey || outOfDate.length <= MAX_STRAGGLERS ? outOfDate : []),
  ];
}
