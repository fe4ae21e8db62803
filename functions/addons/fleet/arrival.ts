import { type ObjectName, qualifiedName, type Result } from "../../../shared/index.ts";
import { ClusterManagementAddOns } from "../api/addon.ts";
import { PlacementDecisions } from "../api/cluster.ts";
import { placementsOf } from "../configs.ts";
import { placementOf } from "../decisions.ts";
import { clusterKey } from "../keys.ts";
import type { AddonStep } from "../settings.ts";

/** Sends a newly selected cluster's key for each add-on that follows the decision's placement. */
export async function reconcileArrival({ hub }: AddonStep, id: ObjectName, cluster: string): Promise<Result> {
  const [decision, managements] = await Promise.all([
    hub.shared.get(PlacementDecisions, id),
    hub.shared.list(ClusterManagementAddOns),
  ]);
  const placement = decision && qualifiedName(placementOf(decision));
  const following = managements.filter((management) =>
    placementsOf(management)
      .map(qualifiedName)
      .includes(placement ?? ""),
  );
  return {
    next: following.map(({ metadata }) => ({ key: clusterKey(metadata.name, cluster), hint: qualifiedName(id) })),
  };
}
