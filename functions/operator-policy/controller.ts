import {
  ConfigMaps,
  CustomResourceDefinitions,
  Deployments,
  defineController,
  Namespaces,
  PermanentError,
  type Permission,
  Secrets,
  splitKey,
} from "../../shared/index.ts";
import { reconcilePolicy } from "./reconcile.ts";
import { report } from "./report.ts";
import {
  CatalogSources,
  Csvs,
  InstallPlans,
  ManagedClusters,
  OperatorGroups,
  PackageManifests,
  Policies,
  Subscriptions,
} from "./resources.ts";
import { type Settings, settingsSchema } from "./settings.ts";
import { WATCHES } from "./watches.ts";

const READ = ["get", "list"];

function lookupPermissions({
  clusterName,
  lookupNamespaces,
  secretNamespaces,
  lookupResources,
}: Settings): Permission[] {
  return [
    { resource: ConfigMaps, verbs: READ },
    { resource: ManagedClusters, verbs: ["get"], names: [clusterName] },
    ...[...lookupNamespaces, ...secretNamespaces].map((namespace) => ({ resource: Secrets, verbs: READ, namespace })),
    ...lookupResources.map((name) => {
      const [plural = "", ...group] = name.split(".");
      return { resource: { plural, group: group.join(".") }, verbs: READ };
    }),
  ];
}

export default defineController<Settings>({
  name: "operator-policy",
  description: "Installs and audits OLM operators, and repairs stuck Subscriptions",
  settings: settingsSchema,
  resources: [Policies, OperatorGroups, Subscriptions, InstallPlans, Csvs, CatalogSources, PackageManifests],
  watches: () => WATCHES,
  permissions: (settings) => [
    { resource: Policies, subresource: "status", verbs: ["update", "patch"] },
    { resource: PackageManifests, verbs: ["list"], namespace: "default" },
    { resource: Namespaces, verbs: ["create"] },
    { resource: OperatorGroups, verbs: ["create", "update", "delete"] },
    { resource: Subscriptions, verbs: ["create", "update", "delete"] },
    { resource: Subscriptions, subresource: "status", verbs: ["patch"] },
    { resource: InstallPlans, verbs: ["patch"] },
    { resource: Csvs, verbs: ["delete"] },
    { resource: CustomResourceDefinitions, verbs: ["delete"] },
    { resource: Deployments, verbs: ["get"] },
    ...lookupPermissions(settings),
  ],
  metrics: [
    { name: "SubscriptionRepairs", description: "Subscriptions that were reconnected to their CSV" },
    {
      name: "StuckSubscriptions",
      description: "An enforced Subscription has been unsatisfiable for ten minutes",
      alarm: true,
    },
  ],
  reconcile(step) {
    const [kind, namespace, name = ""] = splitKey(step.key);
    if (kind !== "policy") throw new PermanentError("unknown key: use policy/<namespace>/<name>");
    return reconcilePolicy(step, { namespace, name });
  },
  report,
});
