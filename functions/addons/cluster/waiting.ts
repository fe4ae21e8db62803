import type { Result } from "../../../shared/index.ts";
import { ClusterManagementAddOns, ManagedClusterAddOns } from "../api/addon.ts";
import { isManaged } from "../configs.ts";
import { clusterKey } from "../keys.ts";
import type { AddonStep } from "../settings.ts";
import { assign } from "./assignment.ts";
import { StatusWriter, type Verdict, verdict } from "./status-writer.ts";

export function notConfigured(why: string): Verdict {
  return verdict("Configured", false, "ConfigurationsNotConfigured", why);
}

/** Tells an add-on that it must wait for its turn, without reading its cluster or Works. Else its own step runs. */
export async function reconcileWaiting(step: AddonStep, name: string, cluster: string): Promise<Result | undefined> {
  const { hub, hint } = step;
  const [management, addon] = await Promise.all([
    hub.shared.get(ClusterManagementAddOns, { name }),
    hub.get(ManagedClusterAddOns, { namespace: cluster, name }),
  ]);
  const leaving = management?.metadata.deletionTimestamp ?? addon?.metadata.deletionTimestamp;
  const applies = management && addon && !leaving && isManaged(management);
  const waiting = applies && (await assign(step, { management, cluster, addon })).waiting;
  if (!waiting) return { next: [{ key: clusterKey(name, cluster), hint }] };
  const writer = new StatusWriter(step, addon);
  writer.set(notConfigured(waiting));
  await writer.flush();
  return undefined;
}
