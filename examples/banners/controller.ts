import type { KubeObject } from "hubstep";
import { ConfigMaps, defineController, defineResource, nextTick, objectSchema, ownedBy, watch } from "hubstep";
import * as z from "zod";

export const Banners = defineResource({
  group: "example.hubstep.io",
  versions: ["v1"],
  kind: "Banner",
  plural: "banners",
  namespaced: true,
  schema: objectSchema.extend({ spec: z.looseObject({ text: z.string(), until: z.iso.datetime({ offset: true }) }) }),
});

const labels = { "example.hubstep.io/banner": "true" };
const keys = ({ metadata }: KubeObject): string[] => [`${metadata.namespace}/${metadata.name}`];

export default defineController({
  name: "banners",
  description: "Shows each Banner's text in a ConfigMap until its time is up",
  settings: z.strictObject({ prefix: z.string().default("").describe("Goes before every text.") }),
  resources: [Banners],
  watches: () => [watch({ resource: Banners, keys }), watch({ resource: ConfigMaps, labels, keys })],
  permissions: () => [
    { resource: ConfigMaps, verbs: ["create", "patch", "delete"] },
    { resource: Banners, subresource: "finalizers", verbs: ["update"] }, // For ownedBy.
  ],
  async reconcile({ key, hub, settings, now, note }) {
    const [namespace, name = ""] = key.split("/");
    const banner = await hub.get(Banners, { namespace, name });
    if (!banner || banner.metadata.deletionTimestamp) return; // The garbage collector takes its ConfigMap.

    const shown = await hub.get(ConfigMaps, { namespace, name });
    if (shown && !shown.metadata.ownerReferences?.some(({ uid }) => uid === banner.metadata.uid)) {
      note(`Waiting: the ConfigMap ${name} belongs to something else.`);
      return { requeueAt: nextTick(now(), 60_000) };
    }
    const until = Date.parse(banner.spec.until);
    if (now() >= until) {
      note(`The banner ended at ${banner.spec.until}.`);
      if (shown) await hub.delete(ConfigMaps, shown);
      return;
    }
    note(`The banner shows until ${banner.spec.until}.`);
    const data = { text: settings.prefix + banner.spec.text };
    const metadata = { namespace, name, labels, ownerReferences: [ownedBy(banner)] };
    if (!shown) await hub.create(ConfigMaps, { metadata, data });
    else if (shown.data?.text !== data.text) await hub.patch(ConfigMaps, shown, { data });
    return { requeueAt: until };
  },
});
