import { groupOf, type Metadata, type OwnerReference, ownedBy, sameJson } from "../../../shared/index.ts";
import { type Addon, ManagedClusterAddOns, type Management } from "../api/addon.ts";
import type { Cluster } from "../api/cluster.ts";
import { ADDON_GROUP, LEGACY_PRE_DELETE, PRE_DELETE } from "../api/names.ts";
import { isManaged, usesPlacements } from "../configs.ts";
import type { AddonStep } from "../settings.ts";
import { hook, mirrored, reassignment } from "../stored.ts";
import type { Rendering } from "../template/render.ts";

type Wanted = Pick<Metadata, "annotations" | "finalizers" | "ownerReferences">;

interface Inputs {
  management: Management;
  cluster: Cluster | undefined;
  /** Only one that may be deployed. Without it, the finalizer and the stored hook stay. */
  rendering: Rendering | undefined;
  reassigningSince: number | undefined;
}

export function mirroredAnnotations({ metadata }: Cluster): Record<string, string> {
  return Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([key]) => key.startsWith(ADDON_GROUP)));
}

export function withoutHookFinalizers(finalizers: readonly string[] | undefined): string[] {
  return finalizers?.filter((name) => name !== PRE_DELETE && name !== LEGACY_PRE_DELETE) ?? [];
}

function owners(existing: readonly OwnerReference[], management: Management): OwnerReference[] {
  const isOurs = ({ apiVersion, kind, name }: OwnerReference): boolean =>
    groupOf(apiVersion) === ADDON_GROUP && kind === management.kind && name === management.metadata.name;
  const others = existing.filter((owner) => !isOurs(owner));
  // An object can have only one controller.
  const wanted = { ...ownedBy(management), controller: !others.some(({ controller }) => controller) };
  const current = existing.find(isOurs);
  return sameJson({ ...current, apiVersion: wanted.apiVersion }, wanted) ? [...existing] : [...others, wanted];
}

function wantedMetadata(
  addon: Addon | undefined,
  { management, cluster, rendering, reassigningSince }: Inputs,
): Wanted {
  let { finalizers, ownerReferences } = addon?.metadata ?? {};
  const values: Record<string, string | null> = { ...addon?.metadata.annotations };
  if (isManaged(management)) ownerReferences = owners(ownerReferences ?? [], management);
  if (cluster && usesPlacements(management)) {
    const copied = mirroredAnnotations(cluster);
    const keys = Object.keys(copied).sort();
    for (const key of mirrored.read(addon)?.keys ?? []) values[key] = null;
    Object.assign(values, copied, { [mirrored.key]: mirrored.write(keys.length > 0 ? { keys } : undefined) });
  }
  values[reassignment.key] = reassignment.write(
    reassigningSince === undefined ? undefined : { since: reassigningSince },
  );
  if (rendering) {
    values[hook.key] = hook.write(rendering.hook && { spec: rendering.hook });
    const inPlace = rendering.hook && finalizers?.includes(PRE_DELETE) && !finalizers.includes(LEGACY_PRE_DELETE);
    if (!inPlace) finalizers = [...withoutHookFinalizers(finalizers), ...(rendering.hook ? [PRE_DELETE] : [])];
  }
  const annotations = Object.entries(values).filter((entry): entry is [string, string] => entry[1] !== null);
  return {
    annotations: annotations.length > 0 ? Object.fromEntries(annotations) : undefined,
    finalizers: finalizers?.length ? finalizers : undefined,
    ownerReferences,
  };
}

/** Creates the add-on, with its owner, annotations, finalizer and hook all in that one write. */
export function createAddon({ hub }: AddonStep, namespace: string, inputs: Inputs): Promise<Addon> {
  const metadata = { name: inputs.management.metadata.name, namespace, ...wantedMetadata(undefined, inputs) };
  return hub.create(ManagedClusterAddOns, { metadata, spec: {} });
}

export async function updateMetadata({ hub }: AddonStep, addon: Addon, inputs: Inputs): Promise<Addon> {
  const metadata = { ...addon.metadata, ...wantedMetadata(addon, inputs) };
  return sameJson(metadata, addon.metadata) ? addon : hub.update(ManagedClusterAddOns, { ...addon, metadata });
}
