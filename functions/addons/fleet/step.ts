import { byBytes, type FollowUp, findCondition, qualifiedName, type Result, sameJson } from "../../../shared/index.ts";
import { type Addon, ClusterManagementAddOns, type Management } from "../api/addon.ts";
import { isAdmitted, isManaged, type Levels, resolveLevels, usesPlacements } from "../configs.ts";
import { clusterKey, fleetKey } from "../keys.ts";
import type { AddonStep } from "../settings.ts";
import { reassignment, removals, slots } from "../stored.ts";
import { type Fleet, readFleet } from "./fleet.ts";
import { applyRemoval } from "./removal.ts";
import { planRemoval } from "./removal-plan.ts";
import { describeRollout, planRollouts, reservations } from "./rollout.ts";
import { managementStatus } from "./status.ts";
import { rollsOutAtOnce } from "./strategy.ts";

/** The clusters whose own step has something to do. */
function outOfDate(management: Management, levels: Levels, { seats, addons }: Fleet): string[] {
  const needsStep = (cluster: string, addon: Addon | undefined): boolean => {
    if (!addon?.metadata.ownerReferences?.some(({ uid }) => uid === management.metadata.uid)) return true;
    const seat = seats.get(cluster);
    const configured = findCondition(addon.status?.conditions, "Configured")?.status;
    if (addon.metadata.deletionTimestamp || (usesPlacements(management) && !seat)) return false;
    const level = (seat && levels.placements[seat.placement]) ?? levels.outside;
    if (isAdmitted(level, addon)) return configured !== "True" || reassignment.read(addon) !== undefined;
    return rollsOutAtOnce(level.placement) || configured !== "False";
  };
  const clusters = new Set([...seats.keys(), ...addons.keys()]);
  return [...clusters].filter((cluster) => needsStep(cluster, addons.get(cluster))).sort(byBytes);
}

/** Stores annotations in one conditional write, and returns the object as it then is. */
async function remember(
  step: AddonStep,
  management: Management,
  values: Record<string, string | null>,
): Promise<Management> {
  const changed = Object.entries(values).some(
    ([key, value]) => (management.metadata.annotations?.[key] ?? null) !== value,
  );
  return changed
    ? step.hub.patch(ClusterManagementAddOns, management, { metadata: { annotations: values } })
    : management;
}

async function publish(step: AddonStep, management: Management, status: Management["status"]): Promise<void> {
  if (!sameJson(status, management.status ?? {}))
    await step.hub.updateStatus(ClusterManagementAddOns, { ...management, status });
}

/**
 * The step for all clusters of one add-on. It hands out rollout slots and sums up progress. A survey also removes the
 * add-on from clusters that have left, and sends a key for each cluster that is out of date.
 */
export async function reconcileFleet(step: AddonStep, name: string, survey: boolean): Promise<Result | undefined> {
  const { hub, settings } = step;
  // Read before the add-ons: a slot that this version promises is then seen either as promised or as taken.
  const management = await hub.get(ClusterManagementAddOns, { name });
  if (!management || management.metadata.deletionTimestamp) {
    step.note(`ClusterManagementAddOn ${name} is gone or being deleted: garbage collection removes its add-ons.`);
    return undefined;
  }
  const levels = await resolveLevels(hub.shared, management);
  if (!isManaged(management)) {
    step.note(`Add-on ${name} manages its own lifecycle: only its default config references are published.`);
    await publish(step, management, managementStatus(management, { levels, rollouts: [], now: step.now() }));
    return undefined;
  }
  if (!survey && levels.placements.length === 0) return undefined;

  const fleet = await readFleet(hub, management);
  const now = step.now();
  const rollouts = planRollouts({ management, levels, fleet, now });
  const plan = planRemoval({ management, fleet, settings, now });
  const removal = survey ? plan : undefined;
  for (const rollout of rollouts)
    step.note(`Placement ${qualifiedName(rollout.placement)}: ${describeRollout(rollout)}`);
  const stored = await remember(step, management, {
    [slots.key]: slots.write(reservations(rollouts)),
    ...(removal && { [removals.key]: removals.write(removal.state) }),
  });
  // Without a survey, only notice an add-on that was created or deleted since the last one.
  const finished = removal
    ? await applyRemoval(step, stored, removal)
    : plan.mark.length === 0 && Boolean(plan.state) === Boolean(removals.read(management));
  await publish(step, stored, managementStatus(stored, { levels, rollouts, fleet, now }));

  const clusters = [
    ...rollouts.flatMap(({ reserved }) => [...reserved.keys()]),
    ...(survey ? outOfDate(management, levels, fleet) : []),
  ];
  const next = [...new Set(clusters)].map(
    (cluster): FollowUp => ({ key: clusterKey(name, cluster), hint: fleet.seats.get(cluster)?.decision }),
  );
  return {
    next: finished ? next : [...next, fleetKey(name)],
    requeueAt: Math.min(removal?.recheckAt ?? Number.POSITIVE_INFINITY, ...rollouts.map(({ recheckAt }) => recheckAt)),
  };
}
