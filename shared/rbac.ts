import type { Configured, Permission } from "./controller.ts";
import { Events } from "./hub/builtin.ts";
import type { Draft } from "./hub/resource.ts";

/** Where hubstep's service accounts live. */
export const NAMESPACE = "hubstep";

export interface Account {
  name: string;
  permissions: readonly Permission[];
}

export function accountName(role: string): string {
  return `hubstep-${role}`;
}

function watched({ controller, settings }: Configured, verbs: readonly string[]): Permission[] {
  return controller
    .watches(settings)
    .map(({ resource, namespace, name }) => ({ resource, verbs, namespace, names: name ? [name] : undefined }));
}

/** The watcher's account, which cannot write, and one account for each controller (G8). */
export function accounts(controllers: readonly Configured[]): Account[] {
  return [
    { name: accountName("watcher"), permissions: controllers.flatMap((each) => watched(each, ["list", "watch"])) },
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

function accountManifests({ name, permissions }: Account): Draft[] {
  const apiGroup = "rbac.authorization.k8s.io";
  const apiVersion = `${apiGroup}/v1`;
  const labels = { "app.kubernetes.io/managed-by": "hubstep" };
  // To Kubernetes, an empty list of names means every name.
  const granted = permissions.filter(({ names }) => names?.length !== 0);
  const roles = [...Map.groupBy(granted, ({ namespace }) => namespace)].flatMap(([namespace, scoped]) => {
    const kind = namespace ? "Role" : "ClusterRole";
    const metadata = { name, ...(namespace && { namespace }), labels };
    const subjects = [{ kind: "ServiceAccount", name, namespace: NAMESPACE }];
    return [
      { apiVersion, kind, metadata, rules: rules(scoped) },
      { apiVersion, kind: `${kind}Binding`, metadata, roleRef: { apiGroup, kind, name }, subjects },
    ];
  });
  const metadata = { name, namespace: NAMESPACE, labels };
  return [{ apiVersion: "v1", kind: "ServiceAccount", metadata, automountServiceAccountToken: false }, ...roles];
}

/** The namespace, and each account with its roles and bindings. */
export function rbacManifests(all: readonly Account[]): Draft[] {
  return [{ apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } }, ...all.flatMap(accountManifests)];
}
