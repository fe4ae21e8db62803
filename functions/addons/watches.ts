import * as z from "zod";
import {
  type Condition,
  findCondition,
  isTrue,
  type KubeObject,
  metadataOf,
  type ObjectName,
  qualifiedName,
  type Resource,
  RoleBindings,
  type Watch,
  watch,
} from "../../shared/index.ts";
import {
  type Addon,
  ClusterManagementAddOns,
  type ConfigName,
  ManagedClusterAddOns,
  type Management,
} from "./api/addon.ts";
import { CertificateSigningRequests } from "./api/certificate.ts";
import { availability, clustersOf, ManagedClusters, PlacementDecisions, Placements } from "./api/cluster.ts";
import { AddOnDeploymentConfigs, AddOnTemplates } from "./api/config.ts";
import {
  ADDON_NAME,
  ADDON_NAMESPACE,
  IMAGE_REGISTRIES,
  LIFECYCLE,
  TEMPLATE_NAME,
  TOKEN_INFRASTRUCTURE,
} from "./api/names.ts";
import { defaultConfigs, defaultReferencesField, kubeClientOf } from "./api/versions.ts";
import { ManifestWorks, type Work } from "./api/work.ts";
import { FEEDBACK } from "./cluster/feedback.ts";
import { claimsToBeSole, isCompanion } from "./cluster/find-works.ts";
import { mirroredAnnotations } from "./cluster/metadata.ts";
import {
  configId,
  findReference,
  hasApplied,
  hashedResource,
  isTemplateAddon,
  placementsOf,
  usesPlacements,
} from "./configs.ts";
import { placementOf } from "./decisions.ts";
import { rollsOutAtOnce } from "./fleet/strategy.ts";
import { PROGRESS } from "./fleet/tally.ts";
import { arrivalKey, certificateKey, clusterKey, companionsKey, fleetKey, grantKey, rolloutKey } from "./keys.ts";
import { isSettled, requesterOf } from "./registration/certificates.ts";
import { GRANT_RESOURCES, granteeOf } from "./registration/revoke.ts";
import { isEdited } from "./template/works.ts";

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

const signal = {
  addon: (id: ObjectName): string => `addon ${qualifiedName(id)}`,
  cluster: (name = ""): string => `cluster ${name}`,
  config: (config: ConfigName): string => `config ${configId(config)}`,
  management: (name: string): string => `management ${name}`,
  progress: (name: string): string => `progress ${name}`,
  sole: ({ metadata }: Work): string => `sole ${metadata.namespace}/${metadata.labels?.[ADDON_NAME]}`,
  placement: (id: ObjectName): string => `placement ${qualifiedName(id)}`,
};

function configSignals(configs: readonly ConfigName[] = []): string[] {
  return configs.filter(hashedResource).map(signal.config);
}

/** The hashes in the status that an add-on's own controller supplies. */
function foreignHashes(management: Management): unknown {
  const { status } = management;
  const progressions = status?.installProgressions?.flatMap(({ configReferences = [] }) => configReferences) ?? [];
  return [...(status?.[defaultReferencesField(management)] ?? []), ...progressions]
    .filter(
      (reference) => reference.desiredConfig?.specHash && !(isTemplateAddon(management) && hashedResource(reference)),
    )
    .map(({ desiredConfig }) => desiredConfig);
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

function configWatch(resource: Resource): Watch {
  const { group, plural } = resource;
  return {
    resource: metadataOf(resource),
    keys: () => [],
    digest: ({ metadata }) => metadata.generation,
    signals: ({ metadata: { namespace, name } }) => [signal.config({ group, resource: plural, namespace, name })],
  };
}

function grantWatch(resource: Resource, labels: Watch["labels"]): Watch {
  return {
    resource: metadataOf(resource),
    labels,
    keys(object) {
      const grantee = granteeOf(object);
      return grantee
        ? [grantKey(resource.kind, object.metadata), clusterKey(grantee.name, grantee.namespace ?? "")]
        : [];
    },
    follows: (object) => [granteeOf(object) ?? []].flat().map(signal.addon),
  };
}

const fleet: Watch[] = [
  watch({
    resource: ClusterManagementAddOns,
    keys: ({ metadata }) => [fleetKey(metadata.name)],
    digest: (management) => [
      management.metadata.generation,
      management.metadata.annotations?.[LIFECYCLE],
      foreignHashes(management),
    ],
    follows: (management) => [
      ...configSignals(defaultConfigs(management)),
      ...placementsOf(management).flatMap((placement) => [
        signal.placement(placement),
        ...configSignals(placement.configs),
      ]),
    ],
  }),
  watch({
    resource: ClusterManagementAddOns,
    keys: () => [],
    digest: (management) => [
      management.metadata.annotations?.[LIFECYCLE],
      usesPlacements(management),
      isTemplateAddon(management),
    ],
    signals: ({ metadata }) => [signal.management(metadata.name)],
    // A new one's survey finds the add-ons that exist already.
    expected: () => true,
  }),
  watch({
    resource: ClusterManagementAddOns,
    // Only a progressive rollout waits on its add-ons.
    keys: (management) =>
      placementsOf(management).every(rollsOutAtOnce) ? [] : [rolloutKey(management.metadata.name)],
    digest: () => null,
    follows: ({ metadata }) => [signal.progress(metadata.name)],
  }),
  watch({ resource: metadataOf(Placements), keys: () => [], signals: ({ metadata }) => [signal.placement(metadata)] }),
  watch({
    resource: PlacementDecisions,
    keys: () => [],
    signals: (decision) => [signal.placement(placementOf(decision))],
    arrivals: (decision) => clustersOf(decision).map((cluster) => arrivalKey(decision.metadata, cluster)),
  }),
  configWatch(AddOnTemplates),
  configWatch(AddOnDeploymentConfigs),
];

const WORKS = {
  resource: ManifestWorks,
  labels: { [ADDON_NAME]: true },
  keys: ({ metadata: { labels, namespace = "" } }: Work): string[] => [
    clusterKey(labels?.[ADDON_NAME] ?? "", labels?.[ADDON_NAMESPACE] ?? namespace),
  ],
  expected: onlyOurs,
  pace: "prompt",
} as const;

const clusters: Watch[] = [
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

const registration: Watch[] = [
  watch({
    resource: CertificateSigningRequests,
    labels: { [ADDON_NAME]: true },
    keys: (request) => (isSettled(request) ? [] : [certificateKey(request.metadata.name)]),
    follows: (request) => [requesterOf(request) ?? []].flat().map(signal.addon),
    pace: "prompt",
  }),
  grantWatch(RoleBindings, { [TEMPLATE_NAME]: true }),
  ...GRANT_RESOURCES.map((resource) => grantWatch(resource, { [TOKEN_INFRASTRUCTURE]: "true" })),
];

export const WATCHES: readonly Watch[] = [...fleet, ...clusters, ...registration];
