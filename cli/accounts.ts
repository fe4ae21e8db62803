import { InputError } from "../shared/errors.ts";
import {
  ClusterRoleBindings,
  ClusterRoles,
  Namespaces,
  RoleBindings,
  Roles,
  ServiceAccounts,
} from "../shared/hub/builtin.ts";
import type { Hub } from "../shared/hub/client.ts";
import { hasStatus } from "../shared/hub/errors.ts";
import { type Draft, describeObject, type KubeObject, type Resource } from "../shared/hub/resource.ts";
import { ACCOUNT_LABEL, NAMESPACE } from "../shared/rbac.ts";

/** On our namespace: the stack that the hub belongs to. */
export const STACK_ANNOTATION = "hubstep.io/stack";

const KINDS: readonly Resource[] = [ServiceAccounts, ClusterRoles, Roles, ClusterRoleBindings, RoleBindings];

export interface Applied {
  /** Whether the hub had been bootstrapped before. */
  repeated: boolean;
  /** `created`, `updated` or `deleted`, and the object. */
  changes: [string, string][];
  missingNamespaces: string[];
}

/** Makes the hub's accounts and roles those of `manifests`, and deletes ours that are no longer among them. */
export async function applyAccounts(hub: Hub, stack: string, manifests: readonly Draft[]): Promise<Applied> {
  const owner = (await hub.get(Namespaces, { name: NAMESPACE }))?.metadata.annotations?.[STACK_ANNOTATION];
  if (owner !== undefined && owner !== stack) {
    throw new InputError(
      `this hub belongs to the stack ${owner}. To move it to ${stack}: kubectl annotate namespace ${NAMESPACE} ${STACK_ANNOTATION}-`,
    );
  }
  await hub.apply(Namespaces, { metadata: { name: NAMESPACE, annotations: { [STACK_ANNOTATION]: stack } } });
  const applied: Applied = { repeated: owner !== undefined, changes: [], missingNamespaces: [] };
  const surplus: [Resource, KubeObject][] = [];
  for (const resource of KINDS) {
    const found = await hub.list(resource, { labelSelector: ACCOUNT_LABEL });
    // A copy that someone made under another name is theirs.
    const ours = found.filter(({ metadata }) => metadata.name === metadata.labels?.[ACCOUNT_LABEL]);
    const existing = new Map(ours.map((object) => [describeObject(object), object]));
    for (const manifest of manifests.filter(({ kind }) => kind === resource.kind)) {
      try {
        const object = await hub.apply(resource, manifest);
        const id = describeObject(object);
        const before = existing.get(id)?.metadata.resourceVersion;
        if (before !== object.metadata.resourceVersion) applied.changes.push([before ? "updated" : "created", id]);
        existing.delete(id);
      } catch (error) {
        const { namespace } = manifest.metadata;
        if (!hasStatus(error, 404) || !namespace) throw error;
        if (!applied.missingNamespaces.includes(namespace)) applied.missingNamespaces.push(namespace);
      }
    }
    for (const object of existing.values()) surplus.unshift([resource, object]);
  }
  for (const [resource, object] of surplus) {
    await hub.delete(resource, object);
    applied.changes.push(["deleted", describeObject(object)]);
  }
  return applied;
}
