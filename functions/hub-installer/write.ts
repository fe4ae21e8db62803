import { hasStatus, isRecord, type KubeObject, type Resource, type Step, sameJson } from "../../shared/index.ts";
import { APPLIED_HASH } from "./annotations.ts";
import { dig, digList, groupKind, type Manifest } from "./manifests.ts";
import { containerNames, FIELD_MANAGER, ourFields } from "./ownership.ts";
import { JOB } from "./shape.ts";

const AS_INSTALLER = { manager: FIELD_MANAGER };

/**
 * Creates by server-side apply, so that a field which a later chart drops is removed. The server ignores the
 * `resourceVersion` when it creates, and no stored object has this one: if the name is taken, it is a conflict.
 */
export function create({ hub }: Step, resource: Resource, manifest: Manifest): Promise<KubeObject> {
  return hub.apply(resource, { ...manifest, metadata: { ...manifest.metadata, resourceVersion: "1" } }, AS_INSTALLER);
}

async function apply({ hub }: Step, resource: Resource, manifest: Manifest, live: KubeObject): Promise<KubeObject> {
  const { uid, resourceVersion } = live.metadata;
  const draft = { ...manifest, metadata: { ...manifest.metadata, uid, resourceVersion } };
  const applied = await hub.apply(resource, draft, AS_INSTALLER);
  // A full update holds its fields too, and would keep any that a later chart drops.
  const superseded = ourFields(applied).filter(({ operation }) => operation !== "Apply");
  if (superseded.length === 0) return applied;
  const managedFields = digList(applied.metadata, "managedFields").filter((each) => !superseded.includes(each));
  return hub.patch(resource, applied, { metadata: { managedFields } });
}

/** A full update. It leaves no hash, so a pass that is cut short here is followed by another that applies. */
function replace({ hub }: Step, resource: Resource, manifest: Manifest, live: KubeObject): Promise<KubeObject> {
  const { [APPLIED_HASH]: _, ...annotations } = { ...live.metadata.annotations, ...manifest.metadata.annotations };
  const labels = { ...live.metadata.labels, ...manifest.metadata.labels };
  const object: KubeObject = { ...manifest, metadata: { ...live.metadata, labels, annotations } };
  if (isRecord(manifest.spec)) object.spec = { replicas: dig(live, "spec", "replicas"), ...manifest.spec };
  return hub.update(resource, object, AS_INSTALLER);
}

/** Makes a whole live object match its manifest, on condition that it has not changed since it was read. */
export async function update(
  step: Step,
  resource: Resource,
  manifest: Manifest,
  live: KubeObject,
): Promise<KubeObject> {
  try {
    if (sameJson(containerNames(manifest), containerNames(live))) return await apply(step, resource, manifest, live);
  } catch (error) {
    // Merging can be invalid where the manifest is not, as when a port was renumbered by hand and keeps its name.
    if (!hasStatus(error, 422)) throw error;
    if (groupKind(manifest) === JOB && /spec\.template: .*field is immutable/s.test(error.message)) {
      await step.hub.delete(resource, live);
      return create(step, resource, manifest);
    }
  }
  return apply(step, resource, manifest, await replace(step, resource, manifest, live));
}

/** A manifest in which each value that differs between two renders, such as a password, stays as it is on the hub. */
export function keepGenerated(first: unknown, second: unknown, live: unknown): unknown {
  if (sameJson(first, second) || live === undefined) return first;
  if (Array.isArray(first) && Array.isArray(second) && Array.isArray(live)) {
    const counterpart = (item: unknown, index: number): unknown =>
      dig(item, "name") === undefined ? live[index] : live.find((each) => dig(each, "name") === dig(item, "name"));
    return first.map((item, index) => keepGenerated(item, second[index], counterpart(item, index)));
  }
  if (!isRecord(first)) return live;
  return Object.fromEntries(
    Object.entries(first).map(([key, value]) => [
      key,
      key === APPLIED_HASH ? value : keepGenerated(value, dig(second, key), dig(live, key)),
    ]),
  );
}

function storageClasses(object: { apiVersion: string; kind: string }): Map<unknown, unknown> {
  const kind = groupKind(object);
  const templates = kind === "StatefulSet.apps" ? digList(object, "spec", "volumeClaimTemplates") : [];
  const claims = kind === "PersistentVolumeClaim" ? [object] : templates;
  return new Map(claims.map((claim) => [dig(claim, "metadata", "name"), dig(claim, "spec", "storageClassName")]));
}

/** The live storage class of a claim or StatefulSet, if the manifest asks for another. It cannot be changed. */
export function otherStorageClass(manifest: Manifest, live: KubeObject): string | undefined {
  const actual = storageClasses(live);
  for (const [claim, wanted] of storageClasses(manifest)) {
    if (wanted && actual.has(claim) && actual.get(claim) !== wanted) return String(actual.get(claim) || "none");
  }
  return undefined;
}
