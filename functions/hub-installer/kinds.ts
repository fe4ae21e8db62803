import * as z from "zod";
import { conventionalPlural, defineResource, groupOf, type Resource, resourceName } from "../../shared/index.ts";
import { CRD, groupKind, type Manifest } from "./manifests.ts";
import type { Kind } from "./settings.ts";

const definitionSchema = z.object({
  group: z.string(),
  scope: z.enum(["Namespaced", "Cluster"]),
  names: z.object({ kind: z.string(), plural: z.string() }),
  versions: z.array(z.object({ name: z.string(), served: z.boolean() })),
});
export const crdSchema = z.object({ spec: definitionSchema });

/** The resources that the CRDs among these manifests define, by `Kind.group`. */
export function definedBy(manifests: readonly Manifest[]): Map<string, Resource> {
  const defined = new Map<string, Resource>();
  for (const manifest of manifests) {
    const spec = groupKind(manifest) === CRD ? crdSchema.safeParse(manifest).data?.spec : undefined;
    if (!spec) continue;
    const { group, names, scope } = spec;
    const versions = spec.versions.filter(({ served }) => served).map(({ name }) => name);
    defined.set(
      `${names.kind}.${group}`,
      defineResource({ ...names, group, versions, namespaced: scope !== "Cluster" }),
    );
  }
  return defined;
}

export function versionOf(apiVersion: string): string {
  return apiVersion.slice(apiVersion.indexOf("/") + 1);
}

/** One resource for each kind, with every version that was seen. Its scope is unknown, and is not used. */
export function resourcesOf(kinds: readonly Kind[]): Resource[] {
  const resources = [...Map.groupBy(kinds, groupKind).values()].flatMap((same) => {
    const [first] = same;
    if (!first) return [];
    const plural = same.find((each) => each.plural)?.plural ?? conventionalPlural(first.kind);
    const versions = [...new Set(same.map(({ apiVersion }) => versionOf(apiVersion)))];
    return defineResource({ group: groupOf(first.apiVersion), versions, kind: first.kind, plural, namespaced: true });
  });
  return resources.sort((a, b) => (resourceName(a) < resourceName(b) ? -1 : 1));
}

/** Kinds without repeats. The first mention of each counts. */
export function distinctKinds(kinds: readonly Kind[]): Kind[] {
  const groups = Map.groupBy(kinds, ({ apiVersion, kind }) => `${apiVersion} ${kind}`);
  return [...groups.values()].flatMap((same) => same.slice(0, 1));
}
