import * as z from "zod";
import {
  byBytes,
  ConfigMaps,
  describeIssues,
  type HubReader,
  InputError,
  metadataOf,
  type Step,
} from "../../shared/index.ts";
import { PREFIX, type Setting, setting } from "./annotations.ts";
import { type MultiClusterHub, namespaceOf, StorageClasses } from "./resources.ts";
import type { Settings } from "./settings.ts";
import type { Surroundings } from "./values.ts";

/** Charts write images into YAML unquoted. */
export const IMAGE_TEXT = /^[\w.:/@+-]*$/;

const part = z.string().regex(IMAGE_TEXT, "must be part of an image reference");
const imageListSchema = z.array(
  z
    .object({
      "image-key": z.string().regex(/^[\w.-]+$/, "must be letters, digits, dots, hyphens and underscores"),
      "image-remote": part.min(1),
      "image-name": part.min(1),
      "image-digest": part.optional(),
      "image-tag": part.optional(),
    })
    .refine((image) => image["image-digest"] || image["image-tag"], "needs an image-digest or an image-tag"),
);
const templateOverridesSchema = z.object({
  templateOverrides: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]).transform(String)),
});

/** The JSON in the one entry of the ConfigMap that a setting names. */
async function readOverrides<T>(
  reader: HubReader,
  hub: MultiClusterHub,
  { source, schema }: { source: Setting; schema: z.ZodType<T> },
): Promise<T | undefined> {
  const name = setting(hub, source);
  if (!name) return undefined;
  const subject = `ConfigMap ${namespaceOf(hub)}/${name}, named by ${PREFIX}${source},`;
  const configMap = await reader.get(ConfigMaps, { name, namespace: namespaceOf(hub) });
  if (!configMap) throw new InputError(`${subject} does not exist.`);
  const entries = Object.values(configMap.data ?? {});
  if (entries.length !== 1) throw new InputError(`${subject} must hold one entry, not ${entries.length}.`);
  let json: unknown;
  try {
    json = JSON.parse(entries.join().trim());
  } catch {
    throw new InputError(`${subject} does not hold JSON.`);
  }
  const parsed = schema.safeParse(json);
  if (parsed.success) return parsed.data;
  throw new InputError(`${subject} is not valid: ${describeIssues(parsed.error)}.`);
}

async function readImages(
  { hub: reader, settings }: Step<Settings>,
  hub: MultiClusterHub,
): Promise<[string, string][]> {
  const repository = setting(hub, "image-repository")?.replace(/\/+$/, "");
  const listed = await readOverrides(reader, hub, { source: "image-overrides-configmap", schema: imageListSchema });
  return [
    ...Object.entries(settings.images).map(([key, image]): [string, string] => [
      key,
      repository ? `${repository}/${image.slice(image.lastIndexOf("/") + 1)}` : image,
    ]),
    ...(listed ?? []).map((image): [string, string] => {
      const version = image["image-digest"] ? `@${image["image-digest"]}` : `:${image["image-tag"]}`;
      return [image["image-key"], `${image["image-remote"]}/${image["image-name"]}${version}`];
    }),
  ];
}

/** Of several default classes, Kubernetes uses the newest. */
async function defaultStorageClass(reader: HubReader): Promise<string | undefined> {
  const defaults = (await reader.list(metadataOf(StorageClasses)))
    .map(({ metadata }) => metadata)
    .filter(({ annotations }) => annotations?.["storageclass.kubernetes.io/is-default-class"] === "true");
  return defaults.sort((a, b) => byBytes(b.creationTimestamp ?? "", a.creationTimestamp ?? ""))[0]?.name;
}

/** Resolves images, template overrides and the storage class. A missing or bad ConfigMap is an `InputError`. */
export async function readSurroundings(
  step: Step<Settings>,
  hub: MultiClusterHub,
  version: string,
): Promise<Surroundings> {
  const { settings } = step;
  const images = Object.fromEntries(await readImages(step, hub));
  const [overrides, storageClass] = await Promise.all([
    readOverrides(step.hub, hub, { source: "template-override-configmap", schema: templateOverridesSchema }),
    setting(hub, "default-storage-class") || defaultStorageClass(step.hub),
  ]);
  const templateOverrides = { ...overrides?.templateOverrides, ...settings.templateOverrides };
  return { version, images, templateOverrides, storageClass, proxy: settings.proxy };
}
