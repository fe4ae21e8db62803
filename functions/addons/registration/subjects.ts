import type { Addon } from "../api/addon.ts";
import type { Template } from "../api/config.ts";
import { KUBE_CLIENT_SIGNER } from "../api/names.ts";
import { implicitGroups, kubeClientOf, type Registration, type Subject } from "../api/versions.ts";

export const AUTHENTICATED = "system:authenticated";

export function defaultSubject({ metadata: { name, namespace } }: Addon): { user: string; groups: string[] } {
  const own = `system:open-cluster-management:cluster:${namespace}:addon:${name}`;
  return { user: `${own}:agent:${name}-agent`, groups: [own, `system:open-cluster-management:addon:${name}`] };
}

/** The default subject, spelt as it is already published: any change would make the agent renew its certificate. */
function publishedDefault(addon: Addon): Subject {
  const { user, groups } = defaultSubject(addon);
  const published = addon.status?.registrations
    ?.map(({ subject, kubeClient, customSigner }) => subject ?? kubeClient?.subject ?? customSigner?.subject)
    .find((subject) => subject?.user === user)?.groups;
  return {
    user,
    groups: [...groups, ...(published?.filter((group) => group === AUTHENTICATED) ?? implicitGroups(addon))],
  };
}

/** What a template registers for an add-on. With the `token` driver, the agent supplies the hub client's subject. */
export function registrationsOf(addon: Addon, template: Template): Registration[] {
  const { driver, subject: supplied } = kubeClientOf(addon);
  return (template.spec.registration ?? []).flatMap(({ type, customSigner }): Registration[] => {
    if (type === "KubeClient") {
      return [{ signerName: KUBE_CLIENT_SIGNER, subject: driver === "token" ? supplied : publishedDefault(addon) }];
    }
    if (!customSigner) return [];
    const { signerName, subject } = customSigner;
    const { user, groups, organizationUnit, organizationUnits = organizationUnit } = subject ?? {};
    return [{ signerName, subject: subject ? { user, groups, organizationUnits } : publishedDefault(addon) }];
  });
}

export function isOfCluster(identity: string, cluster: string): boolean {
  const kinds = ["open-cluster-management:cluster", "serviceaccount", "serviceaccounts"];
  return kinds.some((kind) => `${identity}:`.startsWith(`system:${kind}:${cluster}:`));
}

/**
 * The parts of a subject that may be given a role: only identities of this cluster. That leaves out the add-on's
 * fleet-wide group, and anything foreign that an agent wrote into its own status.
 */
export function bindable(subject: Subject | undefined, cluster: string): { kind: string; name: string }[] {
  const groups = (subject?.groups ?? []).map((name) => ({ kind: "Group", name }));
  return [{ kind: "User", name: subject?.user ?? "" }, ...groups].filter(({ name }) => isOfCluster(name, cluster));
}
