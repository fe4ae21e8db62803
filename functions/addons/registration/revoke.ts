import {
  describeObject,
  InputError,
  type KubeObject,
  type ObjectName,
  type Resource,
  RoleBindings,
  Roles,
  ServiceAccounts,
} from "../../../shared/index.ts";
import { type Addon, ManagedClusterAddOns } from "../api/addon.ts";
import { AddOnTemplates } from "../api/config.ts";
import { ADDON_NAME, TEMPLATE_NAME, TOKEN_ADDON, TOKEN_INFRASTRUCTURE } from "../api/names.ts";
import type { AddonStep } from "../settings.ts";
import { readReferent } from "../template/inputs.ts";
import { clusterOfBinding, givesRole, grantsOf } from "./bindings.ts";
import { isOfCluster } from "./subjects.ts";
import { usesTokens } from "./tokens.ts";

export const GRANT_RESOURCES: readonly Resource[] = [ServiceAccounts, Roles, RoleBindings];

function isForTokens({ metadata }: KubeObject): boolean {
  return metadata.labels?.[TOKEN_INFRASTRUCTURE] === "true";
}

/** The add-on that an account, role or binding was made for, if it is one of ours. */
export function granteeOf(object: KubeObject): ObjectName | undefined {
  const { labels = {}, namespace } = object.metadata;
  const binding =
    labels[TEMPLATE_NAME] === undefined ? {} : { name: labels[ADDON_NAME], namespace: clusterOfBinding(object) };
  const id: Partial<ObjectName> = isForTokens(object) ? { name: labels[TOKEN_ADDON], namespace } : binding;
  return id.name && id.namespace ? { name: id.name, namespace: id.namespace } : undefined;
}

/** A binding stays unless the very template that the add-on runs no longer asks for it (G5). */
async function isWanted({ hub }: AddonStep, object: KubeObject, addon: Addon): Promise<boolean> {
  if (addon.metadata.deletionTimestamp) return true;
  if (isForTokens(object)) return usesTokens(addon);
  const template = await readReferent(hub.shared, AddOnTemplates, addon.status?.configReferences);
  if (!template?.object || !template.admitted) return true;
  const binding = RoleBindings.schema.parse(object);
  try {
    const grants = grantsOf(template.object, addon.metadata.namespace ?? "");
    return grants.some((grant) => grant.namespace === binding.metadata.namespace && givesRole(binding, grant));
  } catch (error) {
    if (error instanceof InputError) return true;
    throw error;
  }
}

/** Takes other clusters' agents out of a binding. This needs no template, so it also reaches add-ons that are waiting. */
async function confine({ hub }: AddonStep, object: KubeObject, cluster: string): Promise<void> {
  const binding = RoleBindings.schema.parse(object);
  const subjects = binding.subjects?.filter(({ name }) => isOfCluster(name, cluster));
  if (subjects?.length !== binding.subjects?.length) await hub.update(RoleBindings, { ...binding, subjects });
}

/** Deletes an agent's account, role or binding once its add-on has gone or no longer asks for it. */
export async function reconcileGrant(step: AddonStep, kind: string, id: ObjectName): Promise<undefined> {
  const resource = GRANT_RESOURCES.find((each) => each.kind === kind);
  // A list, because the account may get by name only what the config file grants.
  const [object] = resource ? await step.hub.list(resource, id) : [];
  const grantee = object && granteeOf(object);
  if (!resource || !object || !grantee) return;
  const addon = await step.hub.get(ManagedClusterAddOns, grantee);
  const wanted = addon !== undefined && (await isWanted(step, object, addon));
  step.note(
    `${describeObject(object)} is ${wanted ? "" : "no longer "}wanted by add-on ${grantee.name} on ${grantee.namespace}.`,
  );
  if (!wanted) await step.hub.delete(resource, object);
  else if (!isForTokens(object)) await confine(step, object, grantee.namespace ?? "");
}
