import * as z from "zod";
import { conventionalPlural, groupOf, qualifiedName, stringMap } from "../../../shared/index.ts";
import { PRE_DELETE } from "../api/names.ts";
import type { Identifier } from "../api/work.ts";

export const manifestSchema = z.looseObject({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  metadata: z.looseObject({
    name: z.string().min(1),
    namespace: z.string().optional(),
    labels: stringMap.nullish(),
    annotations: stringMap.nullish(),
  }),
});
export type Manifest = z.infer<typeof manifestSchema>;

/** The manifests of a stored Work. Any that lack a name or kind are no concern of ours. */
export function manifestsIn(raw: readonly unknown[] | undefined): Manifest[] {
  return raw?.flatMap((each) => manifestSchema.safeParse(each).data ?? []) ?? [];
}

function is({ apiVersion, kind }: Manifest, group: string, ...kinds: string[]): boolean {
  return kinds.includes(kind) && groupOf(apiVersion) === group;
}

export function isWorkload(manifest: Manifest): boolean {
  return is(manifest, "apps", "Deployment", "DaemonSet");
}

export function isBinding(manifest: Manifest): boolean {
  return is(manifest, "rbac.authorization.k8s.io", "RoleBinding", "ClusterRoleBinding");
}

export function isHook(manifest: Manifest): boolean {
  const { labels, annotations } = manifest.metadata;
  const marked = (labels?.[PRE_DELETE] ?? annotations?.[PRE_DELETE]) !== undefined;
  return marked && (is(manifest, "batch", "Job") || is(manifest, "", "Pod"));
}

/** The managed cluster's discovery is out of reach, so the plural follows convention. */
export function identify({ apiVersion, kind, metadata: { namespace = "", name } }: Manifest): Identifier {
  return { group: groupOf(apiVersion), resource: conventionalPlural(kind), namespace, name };
}

export function manifestId({ apiVersion, kind, metadata }: Manifest): string {
  return `${groupOf(apiVersion)} ${kind} ${qualifiedName(metadata)}`;
}
