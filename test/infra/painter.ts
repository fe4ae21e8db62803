import { readFile } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import { defineController, PermanentError, watch } from "../../shared/index.ts";
import { Widgets } from "../support/widgets.ts";

/** Someone's own controller. It paints widgets from an asset, and misbehaves as a widget's `spec.mood` says. */
export default defineController({
  name: "painter",
  description: "Paints widgets",
  settings: z.strictObject({
    palette: z.string().default(join(import.meta.dirname, "palette")),
    helm: z.boolean().default(false),
    maps: z.array(z.string()).default([]),
    namespace: z.string().default("default"),
  }),
  resources: [Widgets],
  watches: () => [watch({ resource: Widgets, keys: ({ metadata }) => [metadata.name] })],
  permissions: ({ maps, namespace }) => [
    { resource: Widgets, verbs: ["patch"] },
    { resource: { group: "", plural: "configmaps" }, verbs: ["get"], names: maps, namespace },
  ],
  metrics: [{ name: "StuckWidgets", description: "A widget is stuck.", alarm: true }],
  assets: ({ palette, helm }) => ({ palette: { directory: palette }, ...(helm && { helm: { program: "helm" } }) }),
  async propose({ hub }) {
    return { maps: (await hub.list(Widgets)).flatMap(({ spec }) => spec?.map ?? []) };
  },
  async reconcile({ hub, key, assets, metric }) {
    const widget = await hub.get(Widgets, { name: key });
    const { mood, colour } = widget?.spec ?? {};
    if (mood === "hopeless") throw new PermanentError("this widget is hopeless");
    if (mood === "failing") throw new Error("this widget is failing");
    if (mood === "stuck") metric("StuckWidgets");
    if (mood === "restless") return { next: [key] };
    if (widget && !colour) {
      await hub.patch(Widgets, widget, {
        spec: { colour: (await readFile(join(assets.palette, "colour"), "utf8")).trim() },
      });
    }
  },
});
