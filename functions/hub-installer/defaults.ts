import { type Step, sameJson } from "../../shared/index.ts";
import { hasFinalizer } from "./admission.ts";
import { ALIASES, PREFIX, setting } from "./annotations.ts";
import type { Catalog } from "./catalog.ts";
import { type ComponentConfig, FINALIZER, type MultiClusterHub, MultiClusterHubs } from "./resources.ts";

/** Each component of the catalogue once: those that the hub lists, by their last entry, and then the rest. */
export function completeComponents(listed: readonly ComponentConfig[], catalog: Catalog): ComponentConfig[] {
  const defaults = new Map(catalog.components.map(({ name, enabled }) => [name, enabled]));
  const complete = new Map(listed.filter(({ name }) => defaults.has(name)).map((each) => [each.name, each]));
  for (const [name, enabled] of defaults) complete.set(name, { name, enabled, ...complete.get(name) });
  return [...complete.values()];
}

/** Migrates aliases, and writes the defaults and the finalizer back, in one write if any is needed. */
export async function persistDefaults(step: Step, hub: MultiClusterHub, catalog: Catalog): Promise<MultiClusterHub> {
  const { metadata, spec } = hub;
  const annotations: Record<string, string | null | undefined> = {};
  for (const [name, alias] of ALIASES) {
    if (metadata.annotations?.[alias] === undefined) continue;
    Object.assign(annotations, { [PREFIX + name]: setting(hub, name), [alias]: null });
    const message = `The annotation ${alias} is deprecated, and is replaced by ${PREFIX}${name}.`;
    step.note(message);
    await step.event(hub, { type: "Warning", reason: "DeprecatedAnnotation", message });
  }
  if (setting(hub, "resource-adoption-policy") === undefined)
    annotations[`${PREFIX}resource-adoption-policy`] = "Strict";
  const listed = spec?.overrides?.components ?? [];
  const components = completeComponents(listed, catalog);
  const complete = hasFinalizer(hub) && spec?.availabilityConfig && sameJson(listed, components);
  if (complete && Object.keys(annotations).length === 0) return hub;
  step.note("The hub's defaults and finalizer are written back to it.");
  return step.hub.patch(MultiClusterHubs, hub, {
    metadata: { annotations, finalizers: [...new Set([...(metadata.finalizers ?? []), FINALIZER])] },
    spec: { availabilityConfig: spec?.availabilityConfig || "High", overrides: { components } },
  });
}
