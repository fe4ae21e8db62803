import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import {
  type Addon,
  ClusterManagementAddOns,
  type ConfigName,
  ManagedClusterAddOns,
  type Management,
} from "../functions/addons/api/addon.ts";
import { clustersOf, ManagedClusters, PlacementDecisions, Placements } from "../functions/addons/api/cluster.ts";
import { AddOnTemplates, type Template } from "../functions/addons/api/config.ts";
import { GROUP_INDEX, GROUP_NAME, PLACEMENT, PRE_DELETE } from "../functions/addons/api/names.ts";
import { sameHashed } from "../functions/addons/configs.ts";
import { byBytes, findCondition, type Hub, isTrue, Namespaces, ownedBy, sameJson, timestamp } from "../shared/index.ts";

/** Stand-ins for the people and the placement controller of an Open Cluster Management hub. */

export function clusterNames(count: number, prefix = "cluster"): string[] {
  return Array.from({ length: count }, (_, index) => `${prefix}-${String(index + 1).padStart(5, "0")}`);
}

export async function addClusters(hub: Hub, names: readonly string[]): Promise<void> {
  const add = (name: string): Promise<unknown> =>
    Promise.all([
      hub.create(Namespaces, { metadata: { name } }),
      hub.create(ManagedClusters, { metadata: { name }, spec: { hubAcceptsClient: true } }),
    ]);
  await pMap(names, add, { concurrency: 16 });
}

export interface ScheduleOptions {
  /** The pause after each write. */
  gapMs?: number;
  /** Stop after this many writes, as a scheduler that crashed. */
  stopAfter?: number;
  /** Named groups come first, without the empty ones. The other clusters form the last. */
  groups?: Readonly<Record<string, readonly string[]>>;
  misconfigured?: string;
}

/** One pass of the scheduler over Placement `default/<name>`: decisions in order, then surplus ones, then status. */
export async function schedule(
  hub: Hub,
  name: string,
  clusters: readonly string[],
  options: ScheduleOptions = {},
): Promise<void> {
  const { gapMs = 0, groups = {}, misconfigured } = options;
  let writesLeft = options.stopAfter ?? Number.POSITIVE_INFINITY;
  const write = async (request: () => Promise<unknown>): Promise<void> => {
    if (writesLeft-- <= 0) return;
    await request();
    if (gapMs > 0 && writesLeft > 0) await sleep(gapMs);
  };
  const namespace = "default";
  const placement =
    (await hub.get(Placements, { namespace, name })) ??
    (await hub.create(Placements, { metadata: { namespace, name }, spec: {} }));
  const existing = await hub.list(PlacementDecisions, { namespace, labels: { [PLACEMENT]: name } });
  const grouped = new Set(Object.values(groups).flat());
  const rest = clusters.filter((cluster) => !grouped.has(cluster));
  const named = Object.entries(groups).filter(([, members]) => members.length > 0);
  const all = [...named, ...(rest.length > 0 || grouped.size === 0 ? [["", rest] as const] : [])];
  const kept: string[] = [];
  const decisionGroups = [];
  for (const [decisionGroupIndex, [decisionGroupName, members]] of all.entries()) {
    const sorted = members.toSorted(byBytes);
    const first = kept.length;
    for (let start = 0; start === 0 || start < sorted.length; start += 100) {
      const slice = sorted.slice(start, start + 100);
      const labels = { [PLACEMENT]: name, [GROUP_NAME]: decisionGroupName, [GROUP_INDEX]: String(decisionGroupIndex) };
      const metadata = {
        namespace,
        name: `${name}-decision-${kept.length + 1}`,
        labels,
        ownerReferences: [ownedBy(placement)],
      };
      kept.push(metadata.name);
      const decision = existing.find((each) => each.metadata.name === metadata.name);
      if (decision && sameJson(clustersOf(decision), slice) && sameJson(decision.metadata.labels, labels)) continue;
      await write(async () => {
        const status = { decisions: slice.map((clusterName) => ({ clusterName, reason: "" })) };
        const written = await hub.updateStatus(PlacementDecisions, {
          ...(decision ?? (await hub.create(PlacementDecisions, { metadata }))),
          status,
        });
        if (!sameJson(written.metadata.labels, labels))
          await hub.patch(PlacementDecisions, written, { metadata: { labels } });
      });
    }
    decisionGroups.push({
      decisionGroupIndex,
      decisionGroupName,
      decisions: kept.slice(first),
      clusterCount: members.length,
    });
  }
  for (const surplus of existing.filter(({ metadata }) => !kept.includes(metadata.name))) {
    await write(() => hub.delete(PlacementDecisions, surplus));
  }
  const condition = {
    type: "PlacementMisconfigured",
    status: misconfigured ? "True" : "False",
    reason: misconfigured ? "Misconfigured" : "Configured",
    message: misconfigured ?? "",
    lastTransitionTime: placement.metadata.creationTimestamp ?? timestamp(Date.now()),
  };
  const status = { numberOfSelectedClusters: grouped.size + rest.length, decisionGroups, conditions: [condition] };
  await write(() => hub.updateStatus(Placements, { ...placement, status }));
}

export interface TemplateOptions {
  image?: string;
  hook?: boolean;
  /** More manifests. */
  extra?: readonly object[];
  registration?: readonly object[];
}

/** Creates or edits a template: a ServiceAccount, a Deployment and, if wanted, a pre-delete Job. */
export function applyTemplate(hub: Hub, name: string, options: TemplateOptions = {}): Promise<Template> {
  const { image = "example.com/agent:1", hook, extra = [], registration } = options;
  const metadata = { name: "agent", namespace: "agents" };
  const labels = { app: "agent" };
  const containers = [{ name: "agent", image, args: ["--cluster={{CLUSTER_NAME}}"] }];
  const deployment = {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { serviceAccountName: "agent", containers } },
  };
  const job = {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { ...metadata, name: "cleanup", annotations: { [PRE_DELETE]: "" } },
    spec: {
      template: { spec: { restartPolicy: "Never", containers: [{ name: "cleanup", image: "example.com/cleanup:1" }] } },
    },
  };
  const manifests = [
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: deployment },
    ...(hook ? [job] : []),
    ...extra,
  ];
  return hub.apply(AddOnTemplates, {
    metadata: { name },
    spec: { addonName: name, agentSpec: { workload: { manifests } }, registration },
  });
}

export function templateConfig(name: string): ConfigName {
  return { group: AddOnTemplates.group, resource: AddOnTemplates.plural, name };
}

export interface ManagementOptions {
  /** In namespace `default`. Without any, installation is manual. */
  placements?: readonly { name: string; configs?: readonly ConfigName[]; rolloutStrategy?: object }[];
  /** By default, the template of the add-on's own name. */
  configs?: readonly ConfigName[];
  annotations?: Record<string, string>;
}

/** Creates or edits a ClusterManagementAddOn, in the version that the hub serves. */
export async function applyManagement(hub: Hub, name: string, options: ManagementOptions = {}): Promise<Management> {
  const { placements, configs = [templateConfig(name)], annotations } = options;
  const defaults = (await hub.apiVersion(ClusterManagementAddOns)).endsWith("v1alpha1")
    ? { supportedConfigs: configs.map(({ group, resource, ...defaultConfig }) => ({ group, resource, defaultConfig })) }
    : { defaultConfigs: configs };
  const installStrategy = placements
    ? { type: "Placements", placements: placements.map((placement) => ({ namespace: "default", ...placement })) }
    : { type: "Manual" };
  return hub.apply(ClusterManagementAddOns, {
    metadata: { name, annotations },
    spec: { ...defaults, installStrategy },
  });
}

export function listAddons(hub: Hub, name: string): Promise<Addon[]> {
  return hub.list(ManagedClusterAddOns, { name });
}

/** Whether an add-on is available, and runs its desired configs. With `hash`, one of those must have it. */
export function isReady({ status }: Addon, hash?: string): boolean {
  const references = status?.configReferences ?? [];
  return (
    isTrue(status?.conditions, "Available") &&
    findCondition(status?.conditions, "Progressing")?.status === "False" &&
    references.every(({ desiredConfig, lastAppliedConfig }) => sameHashed(desiredConfig, lastAppliedConfig)) &&
    (hash === undefined || references.some(({ desiredConfig }) => desiredConfig?.specHash === hash))
  );
}
