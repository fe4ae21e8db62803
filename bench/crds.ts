import { existsSync, globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import * as z from "zod";
import { generateCrd } from "../local/crds.ts";
import { type Draft, type Resource, resourceName } from "../shared/hub/resource.ts";

const candidate = join(import.meta.dirname, "../../shared");

/** The reference material beside the checkout, if it is there. Only tests and benchmarks read it. */
export const referenceDirectory = existsSync(join(candidate, "crds")) ? candidate : undefined;

const crdSchema = z.looseObject({
  metadata: z.looseObject({ name: z.string() }),
  spec: z.looseObject({ versions: z.array(z.looseObject({ name: z.string() })) }),
});

/**
 * Upstream's CRDs where they are at hand, else generated ones. Each serves one version, since no conversion webhook
 * runs: the resource's best, or the one that `versions` gives for its kind.
 */
export function crdsFor(resources: readonly Resource[], versions: Readonly<Record<string, string>> = {}): Draft[] {
  return resources.map((resource) => {
    const version = versions[resource.kind] ?? resource.versions[0];
    const [file] = referenceDirectory ? globSync(`${referenceDirectory}/crds/*/${resourceName(resource)}.yaml`) : [];
    if (!file) return generateCrd(resource, version);
    const crd = crdSchema.parse(parse(readFileSync(file, "utf8")));
    const served = crd.spec.versions.filter(({ name }) => name === version).map((each) => ({ ...each, storage: true }));
    return { ...crd, spec: { ...crd.spec, conversion: undefined, versions: served } };
  });
}
