import {
  type Hub,
  type KubeObject,
  type Resource,
  RoleBindings,
  Roles,
  ServiceAccounts,
  sameJson,
} from "../../../shared/index.ts";
import type { Addon } from "../api/addon.ts";
import { TOKEN_ADDON, TOKEN_INFRASTRUCTURE } from "../api/names.ts";
import { kubeClientOf } from "../api/versions.ts";
import { type StatusWriter, verdict } from "../cluster/status-writer.ts";
import type { AddonStep } from "../settings.ts";
import { RBAC_GROUP } from "./bindings.ts";
import { explainRefusal } from "./refusal.ts";

const TYPE = "TokenInfrastructureReady";

export function tokenAccountName(addon: string): string {
  return `${addon}-agent`;
}

export function tokenRoleName(addon: string): string {
  return `${addon}-token-role`;
}

export function usesTokens(addon: Addon): boolean {
  return kubeClientOf(addon).driver === "token";
}

/** These objects have no owner, so that a foreground deletion cannot take them from a hook. Their own keys delete them. */
async function ensure(
  hub: Hub,
  resource: Resource,
  { metadata: addon }: Addon,
  name: string,
  fields: Record<string, unknown>,
): Promise<KubeObject> {
  const id = { name, namespace: addon.namespace };
  const existing = await hub.get(resource, id);
  const labels = { ...existing?.metadata.labels, [TOKEN_ADDON]: addon.name, [TOKEN_INFRASTRUCTURE]: "true" };
  if (!existing) return hub.create(resource, { metadata: { ...id, labels }, ...fields });
  const wanted = { ...existing, metadata: { ...existing.metadata, labels }, ...fields };
  return sameJson(wanted, existing) ? existing : hub.update(resource, wanted);
}

/** Lets a cluster mint tokens for its add-on's account. Resolves to false if the hub refused. */
export async function ensureTokens({ hub }: AddonStep, writer: StatusWriter): Promise<boolean> {
  const { addon } = writer;
  if (!usesTokens(addon)) {
    writer.unset(TYPE);
    return true;
  }
  const { name, namespace } = addon.metadata;
  const [accountName, roleName] = [tokenAccountName(name), tokenRoleName(name)];
  const target = { apiGroups: [""], resources: ["serviceaccounts/token"] };
  const rules = [
    { ...target, resourceNames: [accountName], verbs: ["create"] },
    { ...target, verbs: ["subscribe"] },
  ];
  const groups = [`system:open-cluster-management:${namespace}`, `open-cluster-management:${namespace}`];
  try {
    const { uid } = (await ensure(hub, ServiceAccounts, addon, accountName, {})).metadata;
    await ensure(hub, Roles, addon, roleName, { rules });
    await ensure(hub, RoleBindings, addon, roleName, {
      roleRef: { apiGroup: RBAC_GROUP, kind: "Role", name: roleName },
      subjects: groups.map((group) => ({ apiGroup: RBAC_GROUP, kind: "Group", name: group })),
    });
    // Agents read the UID out of this message.
    writer.set(
      verdict(TYPE, true, TYPE, `Tokens can be minted for ServiceAccount ${namespace}/${accountName} (UID: ${uid}).`),
    );
    return true;
  } catch (error) {
    const message = explainRefusal(error, `List ${name} under controllers.addons.grants.tokenAddons`);
    writer.set(verdict(TYPE, false, "TokenInfrastructureApplyFailed", message));
    return false;
  }
}
