import { describeObject, type Finding, findCondition, type Hub, qualifiedName } from "../../shared/index.ts";
import { type Addon, ClusterManagementAddOns, ManagedClusterAddOns } from "./api/addon.ts";
import { awaitsOurHook, HOOK_COMPLETED } from "./cluster/teardown.ts";
import { resolveLevels } from "./configs.ts";
import { readSelection } from "./fleet/fleet.ts";
import { describeRemoval } from "./fleet/removal.ts";
import { planRemoval } from "./fleet/removal-plan.ts";
import { describeRollout, planRollouts } from "./fleet/rollout.ts";
import type { Settings } from "./settings.ts";

/** Most hooks finish sooner, and are no news. */
const SLOW_TEARDOWN_MS = 60_000;

function teardown(addon: Addon, now: number): Finding[] {
  const { deletionTimestamp } = addon.metadata;
  if (!deletionTimestamp || !awaitsOurHook(addon) || now - Date.parse(deletionTimestamp) < SLOW_TEARDOWN_MS) return [];
  const cause =
    findCondition(addon.status?.conditions, HOOK_COMPLETED)?.message ?? "The pre-delete hook has not started.";
  return [
    { topic: "stuck teardowns", object: describeObject(addon), message: `Deleted at ${deletionTimestamp}. ${cause}` },
  ];
}

/** Rollouts, removals and teardowns, as the steps themselves would judge them now. */
export async function report({
  hub,
  settings,
  now,
}: {
  hub: Hub;
  settings: Settings;
  now: number;
}): Promise<Finding[]> {
  const [managements, all] = await Promise.all([hub.list(ClusterManagementAddOns), hub.list(ManagedClusterAddOns)]);
  const byName = Map.groupBy(all, ({ metadata }) => metadata.name);
  const findings: Finding[] = [];
  for (const management of managements) {
    const object = describeObject(management);
    const addons = new Map(
      byName.get(management.metadata.name)?.map((addon) => [addon.metadata.namespace ?? "", addon]),
    );
    const fleet = { addons, ...(await readSelection(hub.shared, management)) };
    for (const rollout of planRollouts({
      management,
      levels: await resolveLevels(hub.shared, management),
      fleet,
      now,
    })) {
      const message = `${qualifiedName(rollout.placement)}: ${describeRollout(rollout)}`;
      findings.push({
        topic: "rollouts",
        object,
        message,
        progress: { done: rollout.counts.succeeded, total: rollout.total },
      });
    }
    const removal = planRemoval({ management, fleet, settings, now });
    if (removal.leaving.length > 0)
      findings.push({ topic: "held removals", object, message: describeRemoval(removal, settings.graceSeconds) });
  }
  return [...findings, ...all.flatMap((addon) => teardown(addon, now))];
}
