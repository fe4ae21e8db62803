import { crdsFor } from "../bench/crds.ts";
import { generateCrd, LocalHub, type Story } from "../local/index.ts";
import type { Draft, Resource } from "../shared/index.ts";

/** Large CRDs would cost the API server most of its time. So they lose their prose, and the OLM stand-in's are generated. */
export function crdOf(resource: Resource): Draft[] {
  if (resource.group === "operators.coreos.com") return [generateCrd(resource)];
  const terse = (key: string, value: unknown): unknown =>
    key === "description" && typeof value === "string" ? undefined : value;
  return JSON.parse(JSON.stringify(crdsFor([resource]), terse));
}

export function hubFor(stories: readonly Story[]): Promise<LocalHub> {
  const resources = new Set(stories.flatMap(({ controller }) => controller.resources));
  return LocalHub.start({ crds: [...resources].flatMap(crdOf), audit: false });
}
