import { type Draft, type Hub, ownedBy, sameJson, sha256 } from "../../../shared/index.ts";
import type { Addon, Reference } from "../api/addon.ts";
import { ADDON_NAME, CONFIG_HASHES, deployWorkPrefix, firstWorkName, hookWorkName } from "../api/names.ts";
import { ManifestWorks, type Work, type WorkSpec } from "../api/work.ts";
import { configId, configOf } from "../configs.ts";
import { goJson } from "../spec-hash.ts";
import { parseOrNothing, rendered } from "../stored.ts";
import { type Manifest, manifestId, manifestsIn } from "./manifest.ts";
import { proxyConfigMapName } from "./pods.ts";
import type { Rendering } from "./render.ts";
import { split } from "./split.ts";

function hashesOf(references: readonly Reference[] = []): Record<string, string> {
  return Object.fromEntries(references.map(configOf).map((config) => [configId(config), config.hash]));
}

/** Whether a Work says that it was rendered from exactly these configs. */
export function carries(work: Work, references: readonly Reference[] | undefined): boolean {
  return sameJson(parseOrNothing(work.metadata.annotations?.[CONFIG_HASHES]) ?? {}, hashesOf(references));
}

export function isDeployWork({ metadata: { name } }: Work, addon: string): boolean {
  const prefix = deployWorkPrefix(addon);
  return name.startsWith(prefix) && /^\d+$/.test(name.slice(prefix.length));
}

/** Whether a Work's spec has changed since it was stamped. */
export function isEdited(work: Work): boolean {
  return (work.metadata.generation ?? 0) > (rendered.read(work)?.generation ?? Number.POSITIVE_INFINITY);
}

export function isHookWork({ metadata: { name } }: Work, addon: string): boolean {
  return name.startsWith(hookWorkName(addon));
}

export function belongsTo(work: Work, addon: Addon): boolean {
  return work.metadata.ownerReferences?.some(({ uid }) => uid === addon.metadata.uid) ?? false;
}

/** A Work of this add-on, over what `existing` has besides. */
export function workFor(addon: Addon, name: string, spec: WorkSpec, existing?: Work): Draft {
  const others = existing?.metadata.ownerReferences?.filter(
    ({ kind, controller }) => kind !== addon.kind && !controller,
  );
  const metadata = {
    ...existing?.metadata,
    name,
    namespace: addon.metadata.namespace,
    labels: { ...existing?.metadata.labels, [ADDON_NAME]: addon.metadata.name },
    ownerReferences: [ownedBy(addon), ...(others ?? [])],
  };
  return { ...existing, metadata, spec };
}

/**
 * Makes the add-on's deploy Works carry a rendering, and returns them. A Work is rewritten only when its inputs changed
 * or someone edited it, never because this release would render it differently: that would restart agents unasked.
 */
export async function applyWorks(
  hub: Hub,
  addon: Addon,
  rendering: Rendering,
  { ours: works = [], others = [] }: { ours?: readonly Work[]; others?: readonly Work[] },
): Promise<Work[]> {
  const references = addon.status?.configReferences;
  const hashes = goJson(hashesOf(references));
  const configs = sha256(hashes).slice(0, 16);
  const existing = new Map(works.map((work) => [work.metadata.name, work]));
  const contents = new Map(
    works.map(({ metadata, spec }) => [metadata.name, manifestsIn(spec.workload?.manifests).map(manifestId)]),
  );
  const wanted = split(rendering.manifests, contents, deployWorkPrefix(addon.metadata.name));
  const first = firstWorkName(addon.metadata.name);
  const names = [...wanted.keys(), ...existing.keys(), ...others.map(({ metadata }) => metadata.name)];
  const sole = names.every((name) => name === first) || undefined;
  const inherited = (work: Work): boolean => carries(work, references) && rendered.read(work)?.configs !== configs;
  // Upstream may have put the proxy's CA in another namespace. Anything else that is missing went with a deleted Work.
  const holdsAll = (name: string, manifests: readonly Manifest[]): boolean =>
    manifests.every(
      (each) =>
        contents.get(name)?.includes(manifestId(each)) ||
        each.metadata.name === proxyConfigMapName(addon.metadata.name),
    );
  const result: Work[] = [];
  for (const [name, manifests] of wanted) {
    const work = existing.get(name);
    const inputs = sha256(JSON.stringify([rendering.registries, manifests.map(manifestId)])).slice(0, 16);
    const stamp = rendered.read(work);
    const generation = work?.metadata.generation ?? 0;
    const current =
      work &&
      ((inherited(work) && holdsAll(name, manifests)) ||
        (stamp?.inputs === inputs && !isEdited(work) && carries(work, references)));
    if (work && (work.metadata.deletionTimestamp || (current && belongsTo(work, addon)))) {
      result.push(work);
      continue;
    }
    const draft = workFor(addon, name, current ? work.spec : { ...rendering.options, workload: { manifests } }, work);
    if (!current) {
      const next = sameJson(manifests, work?.spec.workload?.manifests) ? generation : generation + 1;
      const value = rendered.write({ configs, inputs, generation: next, sole }) ?? "";
      draft.metadata.annotations = { ...draft.metadata.annotations, [CONFIG_HASHES]: hashes, [rendered.key]: value };
    }
    result.push(
      await (work
        ? hub.update(ManifestWorks, { ...draft, status: undefined } as Work)
        : hub.create(ManifestWorks, draft)),
    );
  }
  for (const work of works.filter(({ metadata }) => !wanted.has(metadata.name))) {
    if (inherited(work)) result.push(work);
    else if (!work.metadata.deletionTimestamp) await hub.delete(ManifestWorks, work);
  }
  return result;
}
