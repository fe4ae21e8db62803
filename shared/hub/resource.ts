import * as z from "zod";

export const stringMap = z.record(z.string(), z.string());

const ownerReferenceSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string(),
  controller: z.boolean().optional(),
  blockOwnerDeletion: z.boolean().optional(),
});
export type OwnerReference = z.infer<typeof ownerReferenceSchema>;

const metadataSchema = z.looseObject({
  name: z.string(),
  namespace: z.string().optional(),
  // Aggregated APIs may serve objects with neither.
  uid: z.string().default(""),
  resourceVersion: z.string().default(""),
  generation: z.number().optional(),
  creationTimestamp: z.string().nullish(),
  deletionTimestamp: z.string().optional(),
  labels: stringMap.optional(),
  annotations: stringMap.optional(),
  finalizers: z.array(z.string()).optional(),
  ownerReferences: z.array(ownerReferenceSchema).optional(),
});
export type Metadata = z.infer<typeof metadataSchema>;

/** Any stored object. Extend it with the fields that you use; all others are preserved. */
export const objectSchema = z.looseObject({ apiVersion: z.string(), kind: z.string(), metadata: metadataSchema });
export type KubeObject = z.infer<typeof objectSchema>;

/** An object that is not stored yet. The client supplies a missing `apiVersion` and `kind`. */
export interface Draft {
  apiVersion?: string;
  kind?: string;
  metadata: Partial<Metadata>;
  [field: string]: unknown;
}

export interface ObjectName {
  name: string;
  namespace?: string | undefined;
}

/** A kind of object on the hub, and the schema that its objects are checked against when read. */
export interface Resource<T extends KubeObject = KubeObject> {
  /** Empty for the core group. */
  group: string;
  /** The versions that the schema understands, best first. With several, the hub's discovery decides. */
  versions: readonly string[];
  kind: string;
  plural: string;
  namespaced: boolean;
  schema: z.ZodType<T>;
}

export function defineResource<T extends KubeObject = KubeObject>(
  resource: Omit<Resource<T>, "schema"> & { schema?: z.ZodType<T> },
): Resource<T> {
  return { ...resource, schema: resource.schema ?? (objectSchema as z.ZodType as z.ZodType<T>) };
}

/** `<plural>.<group>`, as kubectl and CRD names spell it. */
export function resourceName({ plural, group }: Pick<Resource, "plural" | "group">): string {
  return group ? `${plural}.${group}` : plural;
}

/** The plural of a kind by Kubernetes' convention, for when there is no discovery to ask. */
export function conventionalPlural(kind: string): string {
  const singular = kind.toLowerCase();
  if (/(endpoints|constraints)$/.test(singular)) return singular;
  if (/[^aeiou]y$/.test(singular)) return `${singular.slice(0, -1)}ies`;
  return /(s|x|z|ch|sh)$/.test(singular) ? `${singular}es` : `${singular}s`;
}

export function qualifiedName({ name, namespace }: ObjectName): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** `Kind namespace/name`, for messages. */
export function describeObject({ kind, metadata }: { kind: string; metadata: ObjectName }): string {
  return `${kind} ${qualifiedName(metadata)}`;
}

/** A controller reference to `owner`, which garbage collection follows. */
export function ownedBy({ apiVersion, kind, metadata: { name, uid } }: KubeObject): OwnerReference {
  return { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true };
}

/** The group of an `apiVersion`: empty for `v1`. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}
