import {
  ClusterRoles,
  canonicalJson,
  type HubReader,
  type Permission,
  RoleBindings,
  Roles,
  Secrets,
  ServiceAccounts,
} from "../../shared/index.ts";
import { ClusterManagementAddOns, ManagedClusterAddOns } from "./api/addon.ts";
import { CertificateSigningRequests } from "./api/certificate.ts";
import { AddOnTemplates } from "./api/config.ts";
import { KUBE_CLIENT_SIGNER } from "./api/names.ts";
import { ManifestWorks } from "./api/work.ts";
import { caSecretOf } from "./registration/certificates.ts";
import { tokenAccountName, tokenRoleName, usesTokens } from "./registration/tokens.ts";
import type { Settings } from "./settings.ts";

const Signers = { group: CertificateSigningRequests.group, plural: "signers" };

function tokenPermissions(addons: readonly string[]): Permission[] {
  if (addons.length === 0) return [];
  const accounts = addons.map(tokenAccountName);
  return [
    // Kubernetes cannot limit creation by name.
    { resource: ServiceAccounts, verbs: ["create"] },
    { resource: Roles, verbs: ["create"] },
    { resource: ServiceAccounts, verbs: ["update", "delete"], names: accounts },
    { resource: Roles, verbs: ["update", "delete"], names: addons.map(tokenRoleName) },
    // An account may put into a Role only what it holds itself.
    { resource: ServiceAccounts, subresource: "token", verbs: ["create"], names: accounts },
    { resource: ServiceAccounts, subresource: "token", verbs: ["subscribe"] },
  ];
}

export function permissions({ grants }: Settings): Permission[] {
  const roles = (kind: string): string[] => grants.roles.filter((role) => role.kind === kind).map(({ name }) => name);
  return [
    { resource: ClusterManagementAddOns, verbs: ["patch"] },
    { resource: ManagedClusterAddOns, verbs: ["create", "update", "patch", "delete"] },
    ...[ClusterManagementAddOns, ManagedClusterAddOns].flatMap((resource) => [
      { resource, subresource: "status", verbs: ["update"] },
      { resource, subresource: "finalizers", verbs: ["update"] },
    ]),
    { resource: ManifestWorks, verbs: ["create", "update", "delete"] },
    { resource: RoleBindings, verbs: ["create", "update", "delete"] },
    { resource: ClusterRoles, verbs: ["bind"], names: roles("ClusterRole") },
    { resource: Roles, verbs: ["bind"], names: roles("Role") },
    { resource: CertificateSigningRequests, subresource: "approval", verbs: ["update"] },
    { resource: CertificateSigningRequests, subresource: "status", verbs: ["update"] },
    { resource: Signers, verbs: ["approve"], names: grants.signers },
    { resource: Signers, verbs: ["sign"], names: grants.signers.filter((name) => name !== KUBE_CLIENT_SIGNER) },
    ...grants.caSecrets.map(({ namespace, name }) => ({ resource: Secrets, verbs: ["get"], namespace, names: [name] })),
    ...tokenPermissions(grants.tokenAddons),
  ];
}

function distinct<T>(items: readonly T[]): T[] {
  return [...new Map(items.map((item) => [canonicalJson(item), item])).values()];
}

/** The configured grants, with those that the hub's templates and add-ons need. */
export async function proposeGrants({
  hub,
  settings,
}: {
  hub: HubReader;
  settings: Settings;
}): Promise<Partial<Settings>> {
  const registrations = (await hub.list(AddOnTemplates)).flatMap(({ spec }) => spec.registration ?? []);
  const signers = registrations.flatMap(({ customSigner }) => customSigner ?? []);
  const roles = registrations
    .flatMap(({ kubeClient }) => kubeClient?.hubPermissions ?? [])
    .flatMap(({ currentCluster, singleNamespace }): Settings["grants"]["roles"] => {
      const { kind = "ClusterRole", name = currentCluster?.clusterRoleName } = singleNamespace?.roleRef ?? {};
      return name ? [{ kind: kind === "Role" ? "Role" : "ClusterRole", name }] : [];
    });
  const { grants } = settings;
  const tokenAddons = new Set(grants.tokenAddons);
  for await (const { items } of hub.pages(ManagedClusterAddOns)) {
    for (const addon of items.filter(usesTokens)) tokenAddons.add(addon.metadata.name);
  }
  return {
    grants: {
      tokenAddons: [...tokenAddons],
      roles: distinct([...grants.roles, ...roles]),
      signers: distinct([...grants.signers, ...signers.map(({ signerName }) => signerName)]),
      caSecrets: distinct([...grants.caSecrets, ...signers.map((signer) => caSecretOf(signer, settings))]),
    },
  };
}
