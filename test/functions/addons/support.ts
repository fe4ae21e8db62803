import { afterAll, beforeAll, onTestFinished } from "vitest";
import { ClusterManagementAddOns, ManagedClusterAddOns } from "../../../functions/addons/api/addon.ts";
import { ManifestWorks } from "../../../functions/addons/api/work.ts";
import addons from "../../../functions/addons/controller.ts";
import { addClusters, clusterNames, isReady, listAddons } from "../../../local/fleet.ts";
import { deploy } from "../../../local/index.ts";
import { startWorkAgent } from "../../../local/work-agent.ts";
import { Events, findCondition } from "../../../shared/index.ts";
import { useHub } from "../../support/hub.ts";

const KINDS = ["ClusterManagementAddOn", "ManagedClusterAddOn", "AddOnTemplate", "AddOnDeploymentConfig"];
export const BETA = Object.fromEntries(KINDS.map((kind) => [kind, "v1beta1"]));
/** What current hubs' agents use: v1beta1 add-ons with v1alpha1 templates. */
export const MIXED = { ...BETA, AddOnTemplate: "v1alpha1" };

/**
 * A hub with clusters, a work agent and, unless `shared` is false, one running stack. Tests keep apart by add-on name.
 * `answers` maps an add-on's name to how its agents answer.
 */
export function useFleet({ clusters: count = 3, versions = {}, settings = {}, shared = true } = {}) {
  const context = useHub(addons.resources, versions);
  const fleet = {
    clusters: clusterNames(count),
    answers: new Map(),
    hub: undefined,
    admin: undefined,
    agent: undefined,
    stack: undefined,
    launch: ({ settings: more = {}, ...options } = {}) =>
      deploy(fleet.hub, {
        controllers: [addons],
        settings: { addons: { ...settings, ...more } },
        tuning: { batchSeconds: 0 },
        ...options,
      }),
    /** A stack for this test alone. */
    async start(options = {}) {
      const stack = await fleet.launch(options);
      onTestFinished(() => stack.stop());
      return stack;
    },
    addon: (name, cluster = fleet.clusters[0]) => fleet.admin.get(ManagedClusterAddOns, { name, namespace: cluster }),
    management: (name) => fleet.admin.get(ClusterManagementAddOns, { name }),
    condition: async (name, type, cluster = undefined) =>
      findCondition((await fleet.addon(name, cluster))?.status?.conditions, type),
    installed: async (name) => (await listAddons(fleet.admin, name)).map(({ metadata }) => metadata.namespace),
    ready: async (name, hash = undefined) =>
      (await listAddons(fleet.admin, name)).filter((addon) => isReady(addon, hash)).length,
    works: (name) => fleet.admin.list(ManifestWorks, { labels: { "open-cluster-management.io/addon-name": name } }),
    events: async (name) =>
      (await fleet.admin.list(Events)).filter(({ involvedObject }) => involvedObject.name === name),
    /** The clusters whose Work carries this image. */
    running: async (name, image) =>
      (await fleet.works(name))
        .filter((work) => JSON.stringify(work.spec).includes(`"${image}"`))
        .map(({ metadata }) => metadata.namespace),
  };
  beforeAll(async () => {
    Object.assign(fleet, { hub: context.hub, admin: context.hub.admin });
    await addClusters(fleet.admin, fleet.clusters);
    fleet.agent = await startWorkAgent(
      fleet.hub,
      (work) => fleet.answers.get(work.metadata.labels["open-cluster-management.io/addon-name"])?.(work) ?? "succeed",
    );
    if (shared) fleet.stack = await fleet.launch();
  });
  afterAll(async () => {
    fleet.agent?.stop();
    await fleet.stack?.stop();
  });
  return fleet;
}

/** A clock that can be moved forward. */
export function movableClock() {
  let offset = 0;
  return Object.assign(() => Date.now() + offset, {
    advance(seconds) {
      offset += seconds * 1000;
    },
  });
}
