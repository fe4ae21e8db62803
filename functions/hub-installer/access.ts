import {
  ClusterRoles,
  ConfigMaps,
  CustomResourceDefinitions,
  metadataOf,
  type Permission,
  type Resource,
  Roles,
  resourceName,
  Secrets,
  type Watch,
  watch,
} from "../../shared/index.ts";
import { hasFinalizer } from "./admission.ts";
import { annotationTriggers } from "./annotations.ts";
import { availabilityOf } from "./availability.ts";
import { INVENTORY_LABEL } from "./inventory.ts";
import { resourcesOf } from "./kinds.ts";
import { fingerprint, NAME_LABEL } from "./ownership.ts";
import { InternalHubComponents, KEY, MultiClusterHubs, StorageClasses, WholeDeployments } from "./resources.ts";
import type { Settings } from "./settings.ts";

const keys = (): string[] => [KEY];

function managed({ kinds }: Settings): Resource[] {
  const { group, kind } = InternalHubComponents;
  return resourcesOf([{ apiVersion: `${group}/v1`, kind }, { apiVersion: "v1", kind: ConfigMaps.kind }, ...kinds]);
}

function is(resource: Resource, other: Resource): boolean {
  return resourceName(resource) === resourceName(other);
}

function watchManaged(resource: Resource): Watch {
  const isDeployment = is(resource, WholeDeployments);
  return watch({
    resource: isDeployment ? WholeDeployments : metadataOf(resource),
    labels: { [NAME_LABEL]: true },
    optional: true,
    keys,
    digest(object) {
      const { name, labels, annotations, generation, resourceVersion, finalizers, deletionTimestamp } = object.metadata;
      // A CRD's status tells when its kind is served, and the image map is written whole rather than applied.
      if (is(resource, CustomResourceDefinitions) || name.startsWith("mch-image-manifest-")) return resourceVersion;
      const rollout = isDeployment && [generation, annotations, availabilityOf(name, object)];
      return [fingerprint(object), labels, deletionTimestamp && finalizers, deletionTimestamp, rollout];
    },
  });
}

export function watches(settings: Settings): Watch[] {
  return [
    watch({
      resource: metadataOf(MultiClusterHubs),
      keys,
      pace: "prompt",
      digest: (hub) => [
        hub.metadata.generation,
        hub.metadata.deletionTimestamp,
        hasFinalizer(hub),
        annotationTriggers(hub),
      ],
    }),
    watch({ resource: metadataOf(ConfigMaps), labels: { [INVENTORY_LABEL]: true }, keys, digest: () => null }),
    ...managed(settings).map(watchManaged),
  ];
}

export function permissions(settings: Settings): Permission[] {
  const resources = managed(settings);
  const has = (...plurals: string[]): boolean =>
    resources.some(({ group, plural }) => group === Roles.group && plurals.includes(plural));
  const when = (needed: boolean, resource: Resource, verb: string): Permission[] =>
    needed ? [{ resource, verbs: [verb] }] : [];
  return [
    { resource: MultiClusterHubs, verbs: ["patch"] },
    { resource: MultiClusterHubs, subresource: "status", verbs: ["update"] },
    { resource: MultiClusterHubs, subresource: "finalizers", verbs: ["update"] },
    ...settings.pullSecretNamespaces.map((namespace) => ({ resource: Secrets, verbs: ["get"], namespace })),
    { resource: StorageClasses, verbs: ["list"] },
    ...resources.map((resource) => ({
      resource,
      verbs: ["create", "patch", "update", ...(is(resource, CustomResourceDefinitions) ? [] : ["delete"])],
    })),
    // Without these, Kubernetes lets an account hand out only the rights that it holds.
    ...when(has("roles"), Roles, "escalate"),
    ...when(has("clusterroles"), ClusterRoles, "escalate"),
    ...when(has("rolebindings"), Roles, "bind"),
    ...when(has("rolebindings", "clusterrolebindings"), ClusterRoles, "bind"),
  ];
}
