import { type Asset, defineController } from "../../shared/index.ts";
import { permissions, watches } from "./access.ts";
import { catalogPaths } from "./catalog.ts";
import { prepare } from "./prepare.ts";
import { reconcile } from "./reconcile.ts";
import { propose, report } from "./report.ts";
import { InternalHubComponents, MultiClusterHubs } from "./resources.ts";
import { settingsSchema } from "./settings.ts";

export default defineController({
  name: "hub-installer",
  description: "Installs a MultiClusterHub's components from a catalogue of Helm charts",
  settings: settingsSchema,
  resources: [MultiClusterHubs, InternalHubComponents],
  watches,
  permissions,
  metrics: [
    { name: "SkippedObjects", description: "Objects that a pass left alone, such as those that it may not adopt" },
    {
      name: "InstallFailures",
      description: "Charts and objects that failed, refused hubs, and missing requirements",
      alarm: true,
    },
    {
      name: "StuckRemovals",
      description: "Unwanted objects that cannot be deleted, or have been terminating for ten minutes",
      alarm: true,
    },
  ],
  assets: ({ catalog }): Record<string, Asset> =>
    catalog ? { catalog: { directory: catalog, only: catalogPaths }, helm: { program: "helm" } } : {},
  prepare,
  reconcile,
  report,
  propose,
});
