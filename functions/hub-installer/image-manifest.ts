import { ConfigMaps, describeObject, isValidLabel, ownedBy, sameJson } from "../../shared/index.ts";
import { labelsOf, standingOf } from "./ownership.ts";
import { type Pass, skip } from "./pass.ts";
import { namespaceOf } from "./resources.ts";
import type { Surroundings } from "./values.ts";

/** Publishes the image map for operands to read, in a ConfigMap that goes when the hub does. */
export async function publishImages(pass: Pass, { version, images }: Surroundings): Promise<void> {
  const { step, hub } = pass;
  const id = { name: `mch-image-manifest-${version.toLowerCase().replaceAll("+", "-")}`, namespace: namespaceOf(hub) };
  const labels = {
    ...labelsOf(hub),
    "ocm-configmap-type": "image-manifest",
    ...(isValidLabel("version", version) && { "ocm-release-version": version }),
  };
  const live = await step.hub.get(ConfigMaps, id);
  if (!live) {
    await step.hub.create(ConfigMaps, { metadata: { ...id, labels, ownerReferences: [ownedBy(hub)] }, data: images });
    return;
  }
  const owned = live.metadata.ownerReferences?.some(({ uid }) => uid === hub.metadata.uid);
  const standing = owned ? "ours" : standingOf(live, hub);
  if (typeof standing === "object") return skip(pass, describeObject(live), standing);
  if (owned && sameJson(live.data ?? {}, images)) return;
  const metadata = {
    ...live.metadata,
    labels: { ...live.metadata.labels, ...labels },
    ownerReferences: [ownedBy(hub)],
  };
  await step.hub.update(ConfigMaps, { ...live, metadata, data: images });
}
