import { createHmac, hash, randomBytes } from "node:crypto";
import * as z from "zod";
import { canonicalJson, type KubeObject, type Metadata } from "../../shared/index.ts";
import { editedAt } from "./write-times.ts";

/** On a binding: the template's fingerprint at the last refresh. */
export const BOUND = "hubstep.io/bound";
/** On a template: its fingerprint when a lazy policy claimed it without binding it. */
export const HELD = "hubstep.io/held";
/** On a template, as a label: the ID of a claim that this controller wrote or has adopted. */
export const TRACKED = "hubstep.io/tracked-claim";
/** On a Secret: the key of its fingerprints. Whoever can read it can read the content anyway. */
export const SECRET_KEY = "hubstep.io/fingerprint-key";

/** Format version 1, stored as JSON. */
const fingerprintSchema = z.object({
  v: z.literal(1),
  /** A hash of everything but `metadata` and `status`. */
  content: z.string(),
  /** A hash of the metadata that users write. */
  metadata: z.string(),
  /** A hash of both and of what Karmada writes too: all that members receive. */
  shipped: z.string(),
  generation: z.number().optional(),
  /** The last edit that `managedFields` showed, in epoch milliseconds. */
  edited: z.number(),
});
export type Fingerprint = z.infer<typeof fingerprintSchema>;

/** Undefined for anything that this release cannot read, which then counts as never recorded. */
export function storedFingerprint(metadata: Metadata | undefined, annotation: string): Fingerprint | undefined {
  const text = metadata?.annotations?.[annotation];
  try {
    return text === undefined ? undefined : fingerprintSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** Whether no user has changed the template between two fingerprints. */
export function unedited(a: Fingerprint, b: Fingerprint | undefined): boolean {
  return a.content === b?.content && a.metadata === b.metadata;
}

/** A Secret's key: the one that it carries, or a new one. Other kinds have none. */
export function keyFor({ apiVersion, kind, metadata }: KubeObject): string | undefined {
  if (apiVersion !== "v1" || kind !== "Secret") return undefined;
  const stored = metadata.annotations?.[SECRET_KEY] ?? "";
  return /^[\w-]{43}$/.test(stored) ? stored : randomBytes(32).toString("base64url");
}

function writer([key]: [string, string]): "hubstep" | "karmada" | "user" {
  if (key.startsWith("hubstep.io/")) return "hubstep";
  return key.includes(".karmada.io") && key !== "namespace.karmada.io/skip-auto-propagation" ? "karmada" : "user";
}

export function fingerprintOf(template: KubeObject, key: string | undefined): Fingerprint {
  const digest = (value: unknown): string => {
    const text = canonicalJson(value);
    return (key ? createHmac("sha256", key).update(text).digest("hex") : hash("sha256", text)).slice(0, 32);
  };
  const { labels = {}, annotations = {}, generation, ...rest } = template.metadata;
  const maps = [labels, annotations].map((map) => Object.groupBy(Object.entries(map), writer));
  const by = (who: "karmada" | "user"): object[] => maps.map((map) => Object.fromEntries(map[who] ?? []));
  const content = digest({ ...template, metadata: undefined, status: undefined });
  const metadata = digest([{ ...rest, managedFields: undefined, resourceVersion: undefined }, by("user")]);
  const shipped = digest([content, metadata, generation, by("karmada")]);
  return { v: 1, content, metadata, shipped, generation, edited: editedAt(template) };
}
