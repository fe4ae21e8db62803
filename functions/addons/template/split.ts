import { type Manifest, manifestId } from "./manifest.ts";
import { byteSize, MAX_WORK_BYTES } from "./render.ts";

/** New manifests go only where this much is not exceeded, which leaves room for them to grow. */
export const SPLIT_BYTES = 400 * 1024;

/**
 * Deals manifests out to Works, by name. A manifest stays in the Work that has it, because the agent deletes whatever
 * leaves a Work. `existing` gives each Work's manifest IDs. A Work that is left empty is absent from the result.
 */
export function split(
  manifests: readonly Manifest[],
  existing: ReadonlyMap<string, readonly string[]>,
  prefix: string,
): Map<string, Manifest[]> {
  const homes = new Map([...existing].flatMap(([work, ids]) => ids.map((id) => [id, work] as const)));
  const used = new Map<string, number>();
  const placed = new Map<Manifest, string>();
  const sizes = new Map(manifests.map((manifest) => [manifest, byteSize(manifest)]));
  const place = (manifest: Manifest, work: string | undefined, limit: number): boolean => {
    const before = used.get(work ?? "") ?? 0;
    const after = before + (sizes.get(manifest) ?? 0);
    if (work === undefined || (before > 0 && after > limit)) return false;
    used.set(work, after);
    placed.set(manifest, work);
    return true;
  };
  const homeless = manifests.filter((manifest) => !place(manifest, homes.get(manifestId(manifest)), MAX_WORK_BYTES));
  for (const manifest of homeless) {
    let index = 0;
    while (!place(manifest, `${prefix}${index}`, SPLIT_BYTES)) index++;
  }
  return Map.groupBy(manifests, (manifest) => placed.get(manifest) as string);
}
