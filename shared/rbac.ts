import type { Configured, Permission } from "./controller.ts";
import { Events, Secrets, ServiceAccounts } from "./hub/builtin.ts";
import type { Draft } from "./hub/resource.ts";
import { pauseWatch } from "./runtime/pauses.ts";

/** Where hubstep's service accounts live. */
export const NAMESPACE = "hubstep";

export const WATCHER = "watcher";
export const ROTATOR = "rotator";

/** On everything that belongs to an account, with the account's name as its value. */
export const ACCOUNT_LABEL = "hubstep.io/account";

/** `tokens`: as service accounts. `eks`: as IAM roles, each mapped to the group of its account's name. */
export type Authentication = "tokens" | "eks";

export interface Account {
  name: string;
  permissions: readonly Permission[];
}

export function accountName(role: string): string {
  return `hubstep-${role}`;
}

function watched({ controller, settings }: Configured, verbs: readonly string[]): Permission[] {
  const watches = [...controller.watches(settings), pauseWatch(controller.name)];
  return watches.map(({ resource, namespace, name }) => ({
    resource,
    verbs,
    namespace,
    names: name ? [name] : undefined,
  }));
}

/** The watcher's account, which cannot write, and one account for each controller (G8). */
export function accounts(controllers: readonly Configured[]): Account[] {
  return [
    { name: accountName(WATCHER), permissions: controllers.flatMap((each) => watched(each, ["list", "watch"])) },
    ...controllers.map((each) => ({
      name: accountName(each.controller.name),
      permissions: [
        ...watched(each, ["get", "list"]),
        { resource: Events, verbs: ["get", "create"] },
        ...each.controller.permissions(each.settings),
      ],
    })),
  ];
}

/** The only account that can mint tokens. It can do so for our accounts alone. */
function rotatorAccount(others: readonly Account[]): Account {
  const name = accountName(ROTATOR);
  const names = [...others.map((account) => account.name), name];
  return {
    name,
    permissions: [
      { resource: ServiceAccounts, subresource: "token", verbs: ["create"], names, namespace: NAMESPACE },
      // Each token is bound to an empty Secret, whose deletion revokes it.
      { resource: Secrets, verbs: ["list", "create", "delete"], namespace: NAMESPACE },
      { resource: { group: "authentication.k8s.io", plural: "tokenreviews" }, verbs: ["create"] },
    ],
  };
}

/** Every account of a deployment. */
export function deployedAccounts(controllers: readonly Configured[], authentication: Authentication): Account[] {
  const working = accounts(controllers);
  return authentication === "tokens" ? [...working, rotatorAccount(working)] : working;
}

/** The roles that have a stored token, in the order of renewal: the rotator's own is last. */
export function tokenRoles(controllers: readonly string[]): string[] {
  return [WATCHER, ...controllers, ROTATOR];
}

function rules(permissions: readonly Permission[]): object[] {
  const merged = new Map<string, { target: object; verbs: Set<string> }>();
  for (const { resource, subresource, names, verbs } of permissions) {
    const resources = [subresource ? `${resource.plural}/${subresource}` : resource.plural];
    const target = { apiGroups: [resource.group], resources, ...(names && { resourceNames: names }) };
    const id = JSON.stringify(target);
    merged.set(id, { target, verbs: new Set([...(merged.get(id)?.verbs ?? []), ...verbs]) });
  }
  return [...merged.values()].map(({ target, verbs }) => ({ ...target, verbs: [...verbs] }));
}

function accountManifests({ name, permissions }: Account, authentication: Authentication): Draft[] {
  const apiGroup = "rbac.authorization.k8s.io";
  const apiVersion = `${apiGroup}/v1`;
  const labels = { "app.kubernetes.io/managed-by": "hubstep", [ACCOUNT_LABEL]: name };
  const subject =
    authentication === "eks"
      ? { apiGroup, kind: "Group", name }
      : { kind: "ServiceAccount", name, namespace: NAMESPACE };
  // To Kubernetes, an empty list of names means every name.
  const granted = permissions.filter(({ names }) => names?.length !== 0);
  const roles = [...Map.groupBy(granted, ({ namespace }) => namespace)].flatMap(([namespace, scoped]) => {
    const kind = namespace ? "Role" : "ClusterRole";
    const metadata = { name, ...(namespace && { namespace }), labels };
    return [
      { apiVersion, kind, metadata, rules: rules(scoped) },
      { apiVersion, kind: `${kind}Binding`, metadata, roleRef: { apiGroup, kind, name }, subjects: [subject] },
    ];
  });
  if (authentication === "eks") return roles;
  const metadata = { name, namespace: NAMESPACE, labels };
  return [{ apiVersion: "v1", kind: "ServiceAccount", metadata, automountServiceAccountToken: false }, ...roles];
}

/** The namespace, and each account with its roles and bindings. */
export function rbacManifests(all: readonly Account[], authentication: Authentication = "tokens"): Draft[] {
  return [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } },
    ...all.flatMap((account) => accountManifests(account, authentication)),
  ];
}
