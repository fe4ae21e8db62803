import type { HubReader, Result } from "../../../shared/index.ts";
import type { Addon, Management } from "../api/addon.ts";
import { ADDON_NAME, ADDON_NAMESPACE, firstWorkName, HOSTING_CLUSTER } from "../api/names.ts";
import { ManifestWorks, type Work } from "../api/work.ts";
import { isTemplateAddon } from "../configs.ts";
import { clusterKey } from "../keys.ts";
import type { AddonStep } from "../settings.ts";
import { rendered } from "../stored.ts";
import { belongsTo, isHookWork } from "../template/works.ts";

/**
 * To list by label, a hub may have to decode every Work of the cluster. Most add-ons have one Work, which says so in
 * its stamp and is read by name. The watcher reports any other Work with the add-on's label, and the claim is withdrawn.
 */

export function claimsToBeSole(work: Work): boolean {
  return rendered.read(work)?.sole ?? false;
}

/** Whether a Work with an add-on's label is one that reading the first by name would miss. Hooks are always listed. */
export function isCompanion(work: Work): boolean {
  const { name, labels = {} } = work.metadata;
  const addon = labels[ADDON_NAME] ?? "";
  return name !== firstWorkName(addon) && !isHookWork(work, addon) && !(ADDON_NAMESPACE in labels);
}

function listLocal(reader: HubReader, name: string, namespace: string): Promise<Work[]> {
  return reader.list(ManifestWorks, {
    namespace,
    labels: { [ADDON_NAME]: name },
    labelSelector: `!${ADDON_NAMESPACE}`,
  });
}

/** An add-on's Works in its cluster's namespace and its hosting cluster's, hooks included. */
export async function listWorks(reader: HubReader, { metadata }: Addon): Promise<Work[]> {
  const { name, namespace = "", annotations } = metadata;
  const hosting = annotations?.[HOSTING_CLUSTER];
  const [local, hosted] = await Promise.all([
    listLocal(reader, name, namespace),
    hosting
      ? reader.list(ManifestWorks, { namespace: hosting, labels: { [ADDON_NAME]: name, [ADDON_NAMESPACE]: namespace } })
      : [],
  ]);
  return [...local, ...hosted];
}

/** The same Works, but hooks may be left out. */
export async function readWorks(reader: HubReader, management: Management, addon: Addon): Promise<Work[]> {
  const { name, namespace, annotations } = addon.metadata;
  if (!isTemplateAddon(management) || annotations?.[HOSTING_CLUSTER]) return listWorks(reader, addon);
  const first = await reader.get(ManifestWorks, { namespace, name: firstWorkName(name) });
  const intact = first && belongsTo(first, addon) && first.metadata.labels?.[ADDON_NAME] === name;
  return intact && claimsToBeSole(first) ? [first] : listWorks(reader, addon);
}

/** Withdraws the first Work's claim if it has companions, so that the add-on's own step finds them. */
export async function reconcileCompanions({ hub }: AddonStep, name: string, namespace: string): Promise<Result> {
  const works = await listLocal(hub, name, namespace);
  for (const work of works.some(isCompanion) ? works.filter(claimsToBeSole) : []) {
    const stamp = rendered.read(work);
    const value = rendered.write(stamp && { ...stamp, sole: undefined }) ?? "";
    const annotations = { ...work.metadata.annotations, [rendered.key]: value };
    await hub.update(ManifestWorks, { ...work, metadata: { ...work.metadata, annotations } });
  }
  return { next: [clusterKey(name, namespace)] };
}
