import * as z from "zod";
import { type Condition, findCondition, isTrue, type KubeObject, type Watch, watch } from "../../../shared/index.ts";
import { type Addon, ManagedClusterAddOns } from "../api/addon.ts";
import { availability, ManagedClusters } from "../api/cluster.ts";
import { ADDON_NAME, ADDON_NAMESPACE, IMAGE_REGISTRIES } from "../api/names.ts";
import { kubeClientOf } from "../api/versions.ts";
import { ManifestWorks, type Work } from "../api/work.ts";
import { FEEDBACK } from "../cluster/feedback.ts";
import { claimsToBeSole, isCompanion } from "../cluster/find-works.ts";
import { mirroredAnnotations } from "../cluster/metadata.ts";
import { findReference, hasApplied } from "../configs.ts";
import { PROGRESS } from "../fleet/tally.ts";
import { clusterKey, companionsKey, rolloutKey } from "../keys.ts";
import { isEdited } from "../template/works.ts";
import { configSignals, signal } from "./signals.ts";

const OUR_MANAGER = "hubstep-addons";
const managersSchema = z
  .array(z.object({ manager: z.string(), subresource: z.string().optional(), time: z.string().optional() }))
  .catch([]);

/** Who else has written this object. Our own writes need no step: the one that made them has accounted for them. */
function otherWriters({ metadata }: KubeObject): z.infer<typeof managersSchema> {
  return managersSchema.parse(metadata.managedFields).filter(({ manager }) => manager !== OUR_MANAGER);
}

function onlyOurs(object: KubeObject): boolean {
  return (
    Array.isArray(object.metadata.managedFields) &&
    otherWriters(object).length === 0 &&
    !object.metadata.deletionTimestamp
  );
}

function addonDigest(addon: Addon): unknown {
  const { generation, deletionTimestamp, finalizers, annotations, ownerReferences } = addon.metadata;
  const statusShared = otherWriters(addon).some(({ subresource }) => subresource);
  return [generation, deletionTimestamp, finalizers, annotations, ownerReferences, statusShared && addon.status];
}

function progressOf({ status }: Addon): Condition | undefined {
  return findCondition(status?.conditions, "Progressing");
}

function progressDigest(addon: Addon): unknown {
  const { generation, deletionTimestamp } = addon.metadata;
  const { configReferences, conditions } = addon.status ?? {};
  return [generation, deletionTimestamp, configReferences, progressOf(addon), isTrue(conditions, "Configured")];
}

/** What can change an add-on's phase in a rollout without a slot, and so behind the back of the tally. */
function setbackDigest(addon: Addon): unknown {
  const { metadata, spec, status } = addon;
  const own = spec?.configs?.map((config) => findReference(status?.configReferences, config)?.desiredConfig);
  const relapsed = hasApplied(addon) && progressOf(addon)?.status === "True";
  return [metadata.generation, metadata.deletionTimestamp, own, relapsed];
}

/** An edit that only removes fields leaves no trace among the writers. */
function workDigest(work: Work): unknown {
  const { deletionTimestamp, ownerReferences } = work.metadata;
  const editors = otherWriters(work).filter(({ subresource }) => !subresource);
  return [deletionTimestamp, ownerReferences, editors, isEdited(work) && work.metadata.generation];
}

const WORKS = {
  resource: ManifestWorks,
  labels: { [ADDON_NAME]: true },
  keys: ({ metadata: { labels, namespace = "" } }: Work): string[] => [
    clusterKey(labels?.[ADDON_NAME] ?? "", labels?.[ADDON_NAMESPACE] ?? namespace),
  ],
  expected: onlyOurs,
  pace: "prompt",
} as const;

/** Each cluster, with its add-ons and their Works. */
export const CLUSTER_WATCHES: Watch[] = [
  watch({
    resource: ManagedClusterAddOns,
    keys: ({ metadata }) => [clusterKey(metadata.name, metadata.namespace ?? "")],
    digest: addonDigest,
    expected: onlyOurs,
    follows: ({ metadata, spec }) => [
      signal.management(metadata.name),
      signal.cluster(metadata.namespace),
      ...configSignals(spec?.configs),
    ],
  }),
  watch({
    resource: ManagedClusterAddOns,
    keys: ({ metadata }) => [rolloutKey(metadata.name)],
    // The survey that a resync sends does as much.
    bulkKeys: () => [],
    digest: progressDigest,
    pace: "summary",
    part: PROGRESS,
  }),
  watch({
    resource: ManagedClusterAddOns,
    keys: () => [],
    digest: progressDigest,
    signals: ({ metadata }) => [signal.progress(metadata.name)],
    // Others wait on an add-on that has given up its slot.
    pace: (addon) => (progressOf(addon)?.status === "True" ? "summary" : "settled"),
    part: PROGRESS,
  }),
  watch({
    resource: ManagedClusterAddOns,
    keys: () => [],
    digest: setbackDigest,
    signals: ({ metadata }) => [signal.progress(metadata.name)],
    expected: onlyOurs,
    pace: "settled",
  }),
  watch({
    resource: ManagedClusterAddOns,
    keys: () => [],
    digest: (addon) => [
      addon.status?.configReferences?.map(({ desiredConfig }) => desiredConfig),
      kubeClientOf(addon).driver,
    ],
    signals: ({ metadata }) => [signal.addon(metadata)],
  }),
  watch({
    ...WORKS,
    digest: workDigest,
  }),
  watch({ ...WORKS, digest: ({ status }) => status, part: FEEDBACK }),
  watch({
    resource: ManifestWorks,
    labels: { [ADDON_NAME]: true },
    keys: (work) =>
      isCompanion(work) ? [companionsKey(work.metadata.labels?.[ADDON_NAME] ?? "", work.metadata.namespace ?? "")] : [],
    digest: () => null,
    signals: (work) => (claimsToBeSole(work) ? [signal.sole(work)] : []),
    follows: (work) => (isCompanion(work) ? [signal.sole(work)] : []),
    pace: "prompt",
  }),
  watch({
    resource: ManagedClusters,
    keys: () => [],
    digest: (cluster) => [
      cluster.metadata.deletionTimestamp,
      cluster.metadata.annotations?.[IMAGE_REGISTRIES],
      mirroredAnnotations(cluster),
      availability(cluster),
    ],
    signals: ({ metadata }) => [signal.cluster(metadata.name)],
  }),
];
