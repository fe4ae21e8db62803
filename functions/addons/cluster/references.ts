import type { SharedReader } from "../../../shared/index.ts";
import type { Addon, Reference } from "../api/addon.ts";
import { configOf, findReference, type Level, referenceTo, wantedConfigs, withHashes } from "../configs.ts";

/**
 * The references that an add-on should publish: those of the level that it is admitted to, else those that it has.
 * Either way its own `spec.configs` carry their current hashes, since edits to them bypass the rollout.
 */
export async function nextReferences(
  reader: SharedReader,
  addon: Addon | undefined,
  { admitted, template }: { admitted: Level | undefined; template: boolean },
): Promise<Reference[]> {
  const published = addon?.status?.configReferences ?? [];
  const own = (await withHashes(reader, addon?.spec?.configs ?? [], { template, published })).map((config) => ({
    ...referenceTo(config),
    lastObservedGeneration: config.generation,
  }));
  const configs = admitted ? wantedConfigs(admitted, addon) : published.map(configOf);
  return configs.map((config) => {
    const before = findReference(published, config);
    const next = findReference(own, config) ?? { ...referenceTo(config), lastObservedGeneration: config.generation };
    const lastObservedGeneration = next.lastObservedGeneration ?? before?.lastObservedGeneration;
    return { ...before, ...next, lastObservedGeneration };
  });
}
