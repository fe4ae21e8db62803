import { randomUUID } from "node:crypto";
import * as z from "zod";
import type { KubeObject } from "../../shared/hub/resource.ts";
import type { HubRequest } from "../../shared/hub/transport.ts";
import { sameJson } from "../../shared/json.ts";
import type { Address } from "../../shared/runtime/addresses.ts";
import { timestamp } from "../../shared/time.ts";
import { appliedFields, mergeApplied, mergePatch, withDefaults } from "./merge.ts";

export type Verb = "create" | "update" | "patch" | "apply" | "delete";

export function verbOf({ method, contentType }: HubRequest): Verb {
  if (method === "PATCH") return contentType?.includes("apply") ? "apply" : "patch";
  return method === "POST" ? "create" : method === "PUT" ? "update" : "delete";
}

/** What the API server knows of a resource. */
export interface Traits {
  /** Whether `status` is a subresource, which other writes leave alone. */
  splitsStatus: boolean;
  /** A custom resource's schema, if its CRD may be read. */
  schema: unknown;
}

export interface Write {
  verb: Verb;
  address: Address;
  sent: KubeObject & { preconditions?: { uid?: string; resourceVersion?: string } };
  current: KubeObject | undefined;
  traits: Traits;
  now: number;
}

/** Why the API server would refuse a write, if it would for the state of the object. */
export function objection({ verb, sent, current }: Write): "NotFound" | "AlreadyExists" | "Conflict" | undefined {
  if (verb === "create") return current && "AlreadyExists";
  if (!current) return verb === "apply" ? undefined : "NotFound";
  const { uid, resourceVersion } = sent.preconditions ?? sent.metadata ?? {};
  const stale = resourceVersion && resourceVersion !== current.metadata.resourceVersion;
  return stale || (uid && uid !== current.metadata.uid) ? "Conflict" : undefined;
}

const managersSchema = z
  .array(z.looseObject({ manager: z.string(), operation: z.string(), fieldsV1: z.record(z.string(), z.unknown()) }))
  .catch([]);

function applied({ sent, current, address, now }: Write): KubeObject {
  const manager = address.query.get("fieldManager");
  const entries = managersSchema.parse(current?.metadata.managedFields);
  const ours = entries.find((entry) => entry.manager === manager && entry.operation === "Apply");
  const { apiVersion, kind, metadata, ...content } = sent;
  const { labels, annotations, finalizers, ownerReferences } = metadata;
  const marks = { labels, annotations, finalizers, ownerReferences };
  const fieldsV1 = appliedFields(
    { ...content, ...(Object.values(marks).some(Boolean) && { metadata: marks }) },
    ours?.fieldsV1,
  );
  const entry = { manager, operation: "Apply", apiVersion, time: timestamp(now), ...ours, fieldsV1 };
  const merged = mergeApplied(current, sent, ours?.fieldsV1) as KubeObject;
  const managedFields = ours ? entries.map((each) => (each === ours ? entry : each)) : [...entries, entry];
  return { ...merged, kind, metadata: { ...merged.metadata, managedFields } };
}

/** A Secret's `stringData` is stored as `data`. */
function encoded(object: KubeObject): KubeObject {
  if (object.kind !== "Secret" || !object.stringData) return object;
  const { stringData, data, ...rest } = object;
  const added = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(String(text)).toString("base64")]);
  return { ...rest, data: { ...(data as object), ...Object.fromEntries(added) } };
}

function wanted(write: Write): KubeObject {
  const { verb, address, sent, current, traits } = write;
  const whole = verb === "apply" ? applied(write) : verb === "patch" ? (mergePatch(current, sent) as KubeObject) : sent;
  const object = withDefaults(encoded(whole), traits.schema) as KubeObject;
  if (current && address.subresource) return { ...current, status: object.status };
  return traits.splitsStatus ? { ...object, status: current?.status } : object;
}

function unlessEmpty<T extends object>(value: T | undefined): T | undefined {
  return value && Object.keys(value).length > 0 ? value : undefined;
}

let versions = 0;

/** The object as the API server would store it, or undefined if it would be gone. No change gives `current` itself. */
export function outcomeOf(write: Write): KubeObject | undefined {
  const { verb, current, now, traits } = write;
  const object = verb === "delete" ? (current as KubeObject) : wanted(write);
  const before = current?.metadata;
  const content = (each: KubeObject): object => ({ ...each, metadata: 0, ...(traits.splitsStatus && { status: 0 }) });
  const edited = !current || !sameJson(content(current), content(object));
  const { labels, annotations, finalizers, ownerReferences, managedFields } = object.metadata;
  const metadata = {
    ...object.metadata,
    labels: unlessEmpty(labels),
    annotations: unlessEmpty(annotations),
    finalizers: unlessEmpty(finalizers),
    ownerReferences: unlessEmpty(ownerReferences),
    managedFields: managedFields ?? before?.managedFields,
    uid: before?.uid ?? randomUUID(),
    resourceVersion: before?.resourceVersion ?? "",
    creationTimestamp: before?.creationTimestamp ?? timestamp(now),
    deletionTimestamp: before?.deletionTimestamp ?? (verb === "delete" ? timestamp(now) : undefined),
    generation: before ? before.generation && before.generation + Number(edited) : 1,
  };
  if (metadata.deletionTimestamp && !metadata.finalizers) return undefined;
  const stored = { ...object, metadata };
  if (sameJson(stored, current)) return current;
  metadata.resourceVersion = `planned-${++versions}`;
  return stored;
}
