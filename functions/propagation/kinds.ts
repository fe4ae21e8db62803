import * as z from "zod";
import { defineResource, groupOf, type Resource } from "../../shared/index.ts";

const NEVER_PROPAGATED =
  /^((cluster|policy|work|config|networking|autoscaling|remedy|apps)\.karmada\.io|(events|coordination)\.k8s\.io)$/;

/** Karmada's own APIs, Events and Leases are never templates. */
export function canPropagate({ apiVersion, kind }: { apiVersion: string; kind: string }): boolean {
  return !NEVER_PROPAGATED.test(groupOf(apiVersion)) && !(apiVersion === "v1" && kind === "Event");
}

/** RBAC is derived without asking a hub, so a kind comes with its plural and scope. */
const describedKind = z
  .strictObject({
    apiVersion: z.string().regex(/^([a-z0-9][a-z0-9.-]{0,252}\/)?[a-z][a-z0-9-]{0,62}$/, "expected group/version"),
    kind: z.string().regex(/^[A-Za-z][A-Za-z0-9-]{0,62}$/, "expected a kind, such as Certificate"),
    plural: z.string().regex(/^[a-z][a-z0-9-]{0,62}$/, "expected a lowercase plural, such as certificates"),
    namespaced: z.boolean().default(true),
  })
  .refine(canPropagate, "this kind is never propagated");
type DescribedKind = z.infer<typeof describedKind>;

function builtIn(apiVersion: string, namespaced: boolean, ...kinds: string[]): [string, DescribedKind][] {
  return kinds.map((kind) => {
    const plural = `${kind.toLowerCase().replace(/y$/, "ie").replace(/s$/, "se")}s`;
    return [kind, { apiVersion, kind, plural, namespaced }];
  });
}

const COMMON = [
  ...builtIn("apps/v1", true, "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"),
  ...builtIn("batch/v1", true, "Job", "CronJob"),
  ...builtIn("v1", true, "Pod", "Service", "ConfigMap"),
  ...builtIn("networking.k8s.io/v1", true, "Ingress", "NetworkPolicy"),
];

const BUILT_IN = new Map([
  ...COMMON,
  ...builtIn("v1", true, "Secret", "ServiceAccount", "PersistentVolumeClaim", "ResourceQuota", "LimitRange"),
  ...builtIn("v1", false, "Namespace", "PersistentVolume"),
  ...builtIn("autoscaling/v2", true, "HorizontalPodAutoscaler"),
  ...builtIn("policy/v1", true, "PodDisruptionBudget"),
  ...builtIn("rbac.authorization.k8s.io/v1", true, "Role", "RoleBinding"),
  ...builtIn("rbac.authorization.k8s.io/v1", false, "ClusterRole", "ClusterRoleBinding"),
  ...builtIn("networking.k8s.io/v1", false, "IngressClass"),
  ...builtIn("storage.k8s.io/v1", false, "StorageClass"),
  ...builtIn("scheduling.k8s.io/v1", false, "PriorityClass"),
  ...builtIn("apiextensions.k8s.io/v1", false, "CustomResourceDefinition"),
]);

export const DEFAULT_KINDS: string[] = COMMON.map(([name]) => name);

const EXPECTED = "expected a built-in kind, such as Secret, or {apiVersion, kind, plural, namespaced}";

/** A kind in the config file: the name of a built-in one, or a description. */
export const kindEntry = z.union([z.string().refine((name) => BUILT_IN.has(name), EXPECTED), describedKind], EXPECTED);
export type KindEntry = z.infer<typeof kindEntry>;

/** A kind of template that the controller may touch. */
export interface Kind extends Resource {
  apiVersion: string;
  /** `<apiVersion> <kind>`: its name in keys and messages. */
  id: string;
}

export function kindId({ apiVersion, kind }: { apiVersion?: string | undefined; kind?: string | undefined }): string {
  return `${apiVersion} ${kind}`;
}

export function toKind(entry: KindEntry): Kind {
  const described = typeof entry === "string" ? (BUILT_IN.get(entry) as DescribedKind) : entry;
  const { apiVersion } = described;
  const versions = [apiVersion.slice(apiVersion.indexOf("/") + 1)];
  return {
    ...defineResource({ ...described, group: groupOf(apiVersion), versions }),
    apiVersion,
    id: kindId(described),
  };
}
