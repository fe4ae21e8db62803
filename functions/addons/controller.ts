import { defineController, PermanentError, type Result, splitKey } from "../../shared/index.ts";
import { ClusterManagementAddOns, ManagedClusterAddOns } from "./api/addon.ts";
import { ManagedClusters, PlacementDecisions, Placements } from "./api/cluster.ts";
import { AddOnDeploymentConfigs, AddOnTemplates } from "./api/config.ts";
import { ManifestWorks } from "./api/work.ts";
import { reconcileCompanions } from "./cluster/find-works.ts";
import { reconcileCluster } from "./cluster/step.ts";
import { reconcileWaiting } from "./cluster/waiting.ts";
import { reconcileArrival } from "./fleet/arrival.ts";
import { reconcileFleet } from "./fleet/step.ts";
import { permissions, proposeGrants } from "./permissions.ts";
import { reconcileCertificate } from "./registration/certificates.ts";
import { reconcileGrant } from "./registration/revoke.ts";
import { report } from "./report.ts";
import { type AddonStep, settingsSchema } from "./settings.ts";
import { CLUSTER_WATCHES } from "./watches/clusters.ts";
import { FLEET_WATCHES } from "./watches/fleet.ts";
import { REGISTRATION_WATCHES } from "./watches/registration.ts";

async function reconcile(step: AddonStep): Promise<Result | undefined> {
  const [type, ...parts] = splitKey(step.key);
  const [first = "", second = "", third = ""] = parts;
  switch (`${type}/${parts.length}`) {
    case "addon/1":
      return reconcileFleet(step, first, true);
    case "rollout/1":
      return reconcileFleet(step, first, false);
    case "addon/2":
      return reconcileCluster(step, first, second);
    case "waiting/2":
      return reconcileWaiting(step, first, second);
    case "works/2":
      return reconcileCompanions(step, first, second);
    case "arrival/3":
      return reconcileArrival(step, { namespace: first, name: second }, third);
    case "grant/3":
      return reconcileGrant(step, first, { namespace: second, name: third });
    case "csr/1":
      return reconcileCertificate(step, first);
    default:
      throw new PermanentError("unknown key: use addon/<name>, addon/<name>/<cluster> or csr/<name>");
  }
}

export default defineController({
  name: "addons",
  description: "Open Cluster Management's add-on manager",
  settings: settingsSchema,
  resources: [
    ClusterManagementAddOns,
    ManagedClusterAddOns,
    AddOnTemplates,
    AddOnDeploymentConfigs,
    ManagedClusters,
    Placements,
    PlacementDecisions,
    ManifestWorks,
  ],
  watches: () => [...FLEET_WATCHES, ...CLUSTER_WATCHES, ...REGISTRATION_WATCHES],
  permissions,
  metrics: [
    { name: "RemovalsHeld", description: "Add-ons whose removal has been held for over 15 minutes", alarm: true },
    {
      name: "RemovalsBraked",
      description: "Add-ons that are leaving in paced batches, as many left at once",
      alarm: true,
    },
    {
      name: "TeardownsStuck",
      description: "Add-ons whose pre-delete hook is unfinished after 30 minutes",
      alarm: true,
    },
  ],
  reconcile,
  report,
  propose: proposeGrants,
});
