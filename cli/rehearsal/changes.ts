import { describeObject, type KubeObject } from "../../shared/hub/resource.ts";
import { byBytes, isRecord, sameJson } from "../../shared/json.ts";
import { Hidden, type Mask } from "./mask.ts";
import type { Effect, Stage } from "./stage.ts";

export interface FieldChange {
  path: string;
  before?: unknown;
  after?: unknown;
}

/** What would happen to one object. Secret values are masked. */
export interface Change {
  controller: string;
  /** `replace` deletes it and creates another of its name. */
  action: "create" | "change" | "replace" | "delete";
  kind: string;
  /** `Kind namespace/name`. */
  object: string;
  /** The requests, in order. */
  writes: string[];
  /** Of `create`. */
  manifest?: unknown;
  /** Of `change` and `replace`. */
  fields?: FieldChange[];
}

export interface PlannedEvent {
  controller: string;
  object: string;
  reason: string;
  message: string;
}

/** Without what the API server keeps for itself. */
function authored({ metadata, ...rest }: KubeObject, mask: Mask): unknown {
  const { uid, resourceVersion, generation, creationTimestamp, managedFields, ...kept } = metadata;
  const { apiVersion, kind, ...content } = rest;
  return mask.object({ apiVersion, kind, metadata: kept, ...content });
}

function label(item: unknown): string | undefined {
  const field = isRecord(item) ? ["type", "name"].find((key) => typeof item[key] === "string") : undefined;
  return field && `${field}=${(item as Record<string, string>)[field]}`;
}

/** Items go by their `type` or `name` where that tells them apart, so that an insertion is one change. */
function byLabel(list: readonly unknown[]): Map<string, unknown> | undefined {
  const labelled = new Map(list.map((item) => [label(item) ?? "", item]));
  return labelled.size === list.length && !labelled.has("") ? labelled : undefined;
}

function childrenOf(before: unknown, after: unknown): Map<string, unknown>[] | undefined {
  if (before instanceof Hidden || after instanceof Hidden) return undefined;
  if (isRecord(before) && isRecord(after)) {
    const step = (key: string): string => (/^[\w-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`);
    return [before, after].map((each) => new Map(Object.entries(each).map(([key, value]) => [step(key), value])));
  }
  if (!Array.isArray(before) || !Array.isArray(after)) return undefined;
  const [old, next] = [byLabel(before), byLabel(after)];
  const shared = (one: Map<string, unknown>, other: Map<string, unknown>): string[] =>
    [...one.keys()].filter((key) => other.has(key));
  const keyed = old && next && sameJson(shared(old, next), shared(next, old));
  return (keyed ? [old, next] : [before, after]).map(
    (each) => new Map([...each.entries()].map(([key, value]) => [`[${key}]`, value])),
  );
}

export function fieldChanges(before: unknown, after: unknown, path = ""): FieldChange[] {
  const [old, next] = childrenOf(before, after) ?? [];
  if (old && next) {
    const steps = [...new Set([...old.keys(), ...next.keys()])];
    return steps.flatMap((step) => fieldChanges(old.get(step), next.get(step), path + step));
  }
  const hidden = before instanceof Hidden || after instanceof Hidden;
  const same = hidden ? before instanceof Hidden && before.equals(after) : sameJson(before, after);
  return same ? [] : [{ path: path.replace(/^\./, ""), before, after }];
}

function changeOf({ controller, before, after, writes }: Effect, mask: Mask): Change[] {
  const subject = after ?? before;
  if (!subject) return [];
  const common = { controller, kind: subject.kind, object: describeObject(subject), writes };
  if (!before) return [{ action: "create", ...common, manifest: authored(subject, mask) }];
  if (!after || (after.metadata.deletionTimestamp && !before.metadata.deletionTimestamp)) {
    return [{ action: "delete", ...common }];
  }
  const fields = fieldChanges(authored(before, mask), authored(after, mask));
  if (before.metadata.uid !== after.metadata.uid) return [{ action: "replace", ...common, fields }];
  return fields.length > 0 ? [{ action: "change", ...common, fields }] : [];
}

function eventOf({ controller, after }: Effect, mask: Mask): PlannedEvent[] {
  if (!after || !isRecord(after.involvedObject)) return [];
  const { kind, name, namespace } = after.involvedObject as Record<string, string>;
  const object = describeObject({ kind: String(kind), metadata: { name: String(name), namespace } });
  return [{ controller, object, reason: String(after.reason), message: mask.text(String(after.message)) }];
}

/** What a rehearsal would have done to the hub. Events are apart, because they change nothing and expire. */
export function changesOf({ effects, mask }: Stage): { changes: Change[]; events: PlannedEvent[] } {
  const { events = [], others = [] } = Object.groupBy(effects.values(), ({ after }) =>
    after?.kind === "Event" && after.apiVersion === "v1" ? "events" : "others",
  );
  const changes = others.flatMap((effect) => changeOf(effect, mask));
  return {
    changes: changes.sort((a, b) => byBytes(a.controller, b.controller) || byBytes(a.object, b.object)),
    events: events.flatMap((effect) => eventOf(effect, mask)),
  };
}
