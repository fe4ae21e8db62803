import { isConflict, qualifiedName, type Result, sameJson } from "../../../shared/index.ts";
import { ClusterManagementAddOns, type Management } from "../api/addon.ts";
import { isManaged, type Levels, resolveLevels } from "../configs.ts";
import { fleetKey } from "../keys.ts";
import type { AddonStep } from "../settings.ts";
import { removals, slots, tally } from "../stored.ts";
import { announce } from "./census.ts";
import { fanOut, startAhead } from "./fan-out.ts";
import { type Fleet, readFleet, type Subject } from "./fleet.ts";
import { applyRemoval } from "./removal.ts";
import { planRemoval } from "./removal-plan.ts";
import { describeRollout, planRollouts, type Rollout, reservations } from "./rollout.ts";
import { isNewlyComplete, managementStatus } from "./status.ts";
import { nextRecount, PROGRESS, recallFleet, tallyOf } from "./tally.ts";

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

interface Plan {
  fleet: Fleet;
  rollouts: Rollout[];
  now: number;
}

/** Plans by the tally, where that will do. Only a list declares a rollout complete. */
async function planFleet(step: AddonStep, subject: Subject): Promise<Plan> {
  const { management } = subject;
  const plan = (fleet: Fleet): Plan => {
    const now = step.now();
    return { fleet, now, rollouts: planRollouts({ ...subject, fleet, now }) };
  };
  const recalled = step.part === PROGRESS ? await recallFleet(step.hub, subject) : undefined;
  const quick = recalled && plan(recalled);
  const enough = quick && !quick.rollouts.some((rollout) => isNewlyComplete(management, rollout));
  return enough ? quick : plan(await readFleet(step.hub, management));
}

async function advance(step: AddonStep, management: Management, levels: Levels, survey: boolean): Promise<Result> {
  const { settings } = step;
  const subject = { management, levels };
  if (survey) await startAhead(step, subject);
  const { fleet, rollouts, now } = await planFleet(step, subject);
  const plan = planRemoval({ management, fleet, settings, now });
  const removal = survey ? plan : undefined;
  for (const rollout of rollouts)
    step.note(`Placement ${qualifiedName(rollout.placement)}: ${describeRollout(rollout)}`);
  const tallied = tallyOf(subject, fleet, rollouts);
  const stored = await remember(step, management, {
    [slots.key]: slots.write(reservations(rollouts)),
    [tally.key]: tally.write(tallied),
    ...(removal && { [removals.key]: removals.write(removal.state) }),
  });
  // Without a survey, only notice an add-on that was created or deleted since the last one.
  const finished = removal
    ? await applyRemoval(step, stored, removal)
    : plan.mark.length === 0 && Boolean(plan.state) === Boolean(removals.read(management));
  await publish(step, stored, managementStatus(stored, { levels, rollouts, fleet, now }));

  const next = fanOut({ ...subject, fleet }, rollouts, survey);
  const unchecked = tallied && (fleet.tallied || !sameJson(tallied, tally.read(management)));
  const times = [removal?.recheckAt, ...rollouts.map(({ recheckAt }) => recheckAt)].filter(
    (time) => time !== undefined,
  );
  return {
    next: finished ? next : [...next, fleetKey(management.metadata.name)],
    requeueAt: Math.min(...times, ...(unchecked ? [nextRecount(fleet, now)] : [])),
  };
}

/**
 * The step for all clusters of one add-on. It hands out rollout slots and sums up progress. A survey also removes the
 * add-on from clusters that have left, and sends a key for every cluster that is out of date, however many.
 */
export async function reconcileFleet(step: AddonStep, name: string, survey: boolean): Promise<Result | undefined> {
  const { hub } = step;
  // Read before the add-ons: a slot that this version promises is then seen either as promised or as taken.
  const reading = hub.shared.get(ClusterManagementAddOns, { name });
  await announce(
    hub.shared,
    reading.then((found) => (step.part === PROGRESS && tally.read(found) ? undefined : name)),
  );
  const management = await reading;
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
  return advance(step, management, levels, survey).catch(async (error: unknown) => {
    // Steps that go by the tally are quicker than a survey, and would win every race with it.
    const current = survey && isConflict(error) && (await hub.get(ClusterManagementAddOns, { name }));
    if (current) await remember(step, current, { [tally.key]: null });
    throw error;
  });
}
