import {
  type Hub,
  InputError,
  type KubeObject,
  ownedBy,
  RoleBindings,
  sameJson,
  sha256,
} from "../../../shared/index.ts";
import type { Addon } from "../api/addon.ts";
import type { Template } from "../api/config.ts";
import { ADDON_NAME, TEMPLATE_NAME } from "../api/names.ts";

export const RBAC_GROUP = "rbac.authorization.k8s.io";
/** On a binding outside the cluster's namespace, which no owner reference can reach: the cluster that it serves. */
const FOR_CLUSTER = "hubstep.io/cluster";

/** One of a template's `hubPermissions`, for one cluster. */
export interface Grant {
  namespace: string;
  role: { kind: string; name: string };
}

export function grantsOf(template: Template, cluster: string): Grant[] {
  const permissions = template.spec.registration?.flatMap(({ kubeClient }) => kubeClient?.hubPermissions ?? []) ?? [];
  return permissions.map(({ type, currentCluster, singleNamespace }) => {
    if (type === "CurrentCluster" && currentCluster) {
      return { namespace: cluster, role: { kind: "ClusterRole", name: currentCluster.clusterRoleName } };
    }
    if (type !== "SingleNamespace" || !singleNamespace) {
      throw new InputError(
        `a hub permission of type ${type} in AddOnTemplate ${template.metadata.name} lacks its details`,
      );
    }
    const { namespace, roleRef } = singleNamespace;
    return { namespace, role: { kind: roleRef.kind, name: roleRef.name } };
  });
}

/** The cluster that a binding serves. One that upstream shared between clusters has none, and is left alone. */
export function clusterOfBinding({ metadata }: KubeObject): string | undefined {
  const owned = metadata.ownerReferences?.some(({ kind }) => kind === "ManagedClusterAddOn");
  return owned ? metadata.namespace : metadata.labels?.[FOR_CLUSTER];
}

export function givesRole({ roleRef }: { roleRef: Grant["role"] }, { role }: Grant): boolean {
  return roleRef.kind === role.kind && roleRef.name === role.name;
}

/** Makes sure of one binding. The first in a cluster's namespace has upstream's name; others add a digest to it. */
export async function ensureBinding(
  hub: Hub,
  addon: Addon,
  grant: Grant,
  names: readonly { kind: string; name: string }[],
): Promise<void> {
  const { name: addonName, namespace: cluster = "" } = addon.metadata;
  const { namespace, role } = grant;
  const local = namespace === cluster;
  const base = `open-cluster-management:${addonName}:${role.kind.toLowerCase()}:agent`;
  const distinct = `${base}:${local ? "" : `${cluster}:`}${sha256(role.name).slice(0, 8)}`;
  const [first, second] = await Promise.all(
    [local ? base : "", distinct].map((name) => hub.get(RoleBindings, { namespace, name })),
  );
  const existing = first && givesRole(first, grant) ? first : second;
  const subjects = names.map((subject) => ({ apiGroup: RBAC_GROUP, ...subject }));
  const owned = existing?.metadata.ownerReferences?.some(({ uid }) => uid === addon.metadata.uid);
  if (existing && sameJson(existing.subjects, subjects) && (owned || !local)) return;
  const metadata = {
    ...existing?.metadata,
    name: existing?.metadata.name ?? (local && !first ? base : distinct),
    namespace,
    labels: {
      ...existing?.metadata.labels,
      [ADDON_NAME]: addonName,
      [TEMPLATE_NAME]: "",
      ...(!local && { [FOR_CLUSTER]: cluster }),
    },
    ownerReferences: local ? [ownedBy(addon)] : undefined,
  };
  if (existing)
    await hub.update(RoleBindings, { ...existing, metadata: { ...existing.metadata, ...metadata }, subjects });
  else await hub.create(RoleBindings, { metadata, roleRef: { apiGroup: RBAC_GROUP, ...role }, subjects });
}
