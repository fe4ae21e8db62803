import {
  boolYaml11Tag,
  CORE_SCHEMA,
  defineScalarTag,
  loadAll,
  mergeTag,
  NOT_RESOLVED,
  strTag,
  YAMLException,
} from "js-yaml";
import * as z from "zod";
import { describeIssues, groupOf, InputError, isRecord } from "../../shared/index.ts";
import { API_VERSION } from "./settings.ts";

const MAX_VALUES = 1_000_000;
const INTEGER = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+|[1-9]\d*|0)$/i;

/** `0644` is octal, `1:30` is text, and integers past 2^53 stay exact. */
const integerTag = defineScalarTag("tag:yaml.org,2002:int", {
  implicit: true,
  implicitFirstChars: [..."+-0123456789"],
  identify: () => false,
  resolve(source) {
    const [, sign, digits] = INTEGER.exec(source.replaceAll("_", "")) ?? [];
    if (!digits) return NOT_RESOLVED;
    const value = BigInt(digits.replace(/^0(?=\d)/, "0o")) * (sign === "-" ? -1n : 1n);
    return Number.isSafeInteger(Number(value)) ? Number(value) : JSON.rawJSON(String(value));
  },
});

/** YAML as kubectl and Helm read it: version 1.1 without timestamps, and the last of two equal keys wins. */
const OPTIONS = { schema: CORE_SCHEMA.withTags(strTag, boolYaml11Tag, integerTag, mergeTag), json: true };

const textMap = z
  .record(
    z.string(),
    z
      .string()
      .nullable()
      .transform((value) => value ?? ""),
  )
  .nullish()
  .transform((map) => map ?? {});

const manifestSchema = z.looseObject({
  apiVersion: z.string().regex(API_VERSION),
  kind: z.string().min(1),
  metadata: z.looseObject({
    name: z.string().min(1),
    namespace: z
      .string()
      .nullish()
      .transform((namespace) => namespace || undefined),
    labels: textMap,
    annotations: textMap,
  }),
});
export type Manifest = z.infer<typeof manifestSchema>;

/** `Kind.group`, which tells Kubernetes' own kinds from others of the same name. */
export function groupKind({ apiVersion, kind }: { apiVersion: string; kind: string }): string {
  const group = groupOf(apiVersion);
  return group ? `${kind}.${group}` : kind;
}

export const CRD = "CustomResourceDefinition.apiextensions.k8s.io";
export const DEPLOYMENT = "Deployment.apps";
export const CLUSTER_ROLE = "ClusterRole.rbac.authorization.k8s.io";

/** The value at a path of fields, if each step is an object. */
export function dig(value: unknown, ...path: readonly string[]): unknown {
  return path.reduce((at, field) => (isRecord(at) ? at[field] : undefined), value);
}

/** The objects in the list at a path. */
export function digList(value: unknown, ...path: readonly string[]): Record<string, unknown>[] {
  const list = dig(value, ...path);
  return Array.isArray(list) ? list.filter(isRecord) : [];
}

export function parseScalar(text: string): unknown {
  return loadAll(text, OPTIONS)[0];
}

/** Aliases let a small document stand for a huge or endless one. */
function checkSize(document: unknown): void {
  const pending = [document];
  for (let seen = 0; pending.length > 0; ) {
    const value = pending.pop();
    for (const child of typeof value === "object" && value ? Object.values(value) : []) {
      if (++seen > MAX_VALUES) throw new InputError(`a document holds more than ${MAX_VALUES} values`);
      pending.push(child);
    }
  }
}

function manifestsIn(document: unknown): Manifest[] {
  if (document === null || (isRecord(document) && Object.keys(document).length === 0)) return [];
  const [kind, items] = [dig(document, "kind"), dig(document, "items")];
  if (typeof kind === "string" && kind.endsWith("List") && items !== undefined) {
    return digList(document, "items").flatMap(manifestsIn);
  }
  const parsed = manifestSchema.safeParse(document);
  if (parsed.success) return [parsed.data];
  const name = [kind, dig(document, "metadata", "name")].filter((part) => typeof part === "string").join(" ");
  throw new InputError(`${name || "a document"} is not a valid object: ${describeIssues(parsed.error)}`);
}

/** The objects in YAML text. Errors name `origin`, and never quote the text, which may hold a Secret. */
export function parseManifests(text: string, origin: string): Manifest[] {
  try {
    return loadAll(text, OPTIONS).flatMap((document) => {
      checkSize(document);
      return manifestsIn(document);
    });
  } catch (error) {
    if (error instanceof InputError) throw new InputError(`${origin}: ${error.message}`);
    if (!(error instanceof YAMLException)) throw error;
    throw new InputError(`${origin}:${(error.mark?.line ?? 0) + 1}: ${error.reason}`);
  }
}
