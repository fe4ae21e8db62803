import { canonicalJson, isRecord } from "../../shared/json.ts";

type Fields = Record<string, unknown>;

/** A JSON merge patch. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const merged = new Map(isRecord(target) ? Object.entries(target) : []);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

function within(owned: unknown, key: string): Fields | undefined {
  const fields = isRecord(owned) ? owned[key] : undefined;
  return isRecord(fields) ? fields : undefined;
}

/** The `k:` entry that names an item of a list, given another entry of that list. Its defaulted keys may be absent. */
function entryOf(item: unknown, entries: readonly string[]): string | undefined {
  if (!isRecord(item) || !entries[0]) return undefined;
  const sample = Object.entries(JSON.parse(entries[0].slice(2)) as Fields);
  return `k:${canonicalJson(Object.fromEntries(sample.map(([key, usual]) => [key, item[key] ?? usual])))}`;
}

function entriesIn(owned: unknown): string[] {
  return isRecord(owned) ? Object.keys(owned).filter((key) => key.startsWith("k:")) : [];
}

/**
 * A server-side apply, as far as it can be told without the resource's schema. `owned` is the manager's record of its
 * fields: it shows which lists merge by key, and which fields go when the manager stops sending them.
 */
export function mergeApplied(live: unknown, applied: unknown, owned: unknown): unknown {
  if (Array.isArray(live) && Array.isArray(applied)) {
    const recorded = entriesIn(owned);
    const named = [...live, ...applied].every((item) => isRecord(item) && typeof item.name === "string");
    const entries = recorded.length === 0 && named && owned === undefined ? ['k:{"name":""}'] : recorded;
    if (entries.length === 0) return applied;
    const rest = new Map(live.map((item) => [entryOf(item, entries), item]));
    const merged = applied.map((item) => {
      const entry = entryOf(item, entries) ?? "";
      const before = rest.get(entry);
      rest.delete(entry);
      return mergeApplied(before, item, within(owned, entry));
    });
    return [...merged, ...[...rest].flatMap(([entry = "", item]) => (recorded.includes(entry) ? [] : [item]))];
  }
  if (!isRecord(live) || !isRecord(applied)) return applied;
  const fields = [...new Set([...Object.keys(live), ...Object.keys(applied)])].flatMap((key) => {
    const ours = within(owned, `f:${key}`);
    if (applied[key] === undefined || applied[key] === null) {
      if (!ours) return Object.hasOwn(live, key) ? [[key, live[key]]] : [];
      const others = isRecord(live[key]) && Object.keys(ours).length > 0 ? mergeApplied(live[key], {}, ours) : {};
      return Object.keys(others as Fields).length > 0 ? [[key, others]] : [];
    }
    return [[key, mergeApplied(live[key], applied[key], ours)]];
  });
  return Object.fromEntries(fields);
}

/** The manager's record after an apply, in the shape of its earlier one. */
export function appliedFields(applied: unknown, owned: Fields | undefined): Fields {
  if (owned && Object.keys(owned).length === 0) return {};
  if (Array.isArray(applied)) {
    const entries = entriesIn(owned);
    if (entries.length === 0) return owned ?? {};
    return Object.fromEntries(
      applied.map((item) => {
        const entry = entryOf(item, entries) ?? "";
        return [entry, { ".": {}, ...appliedFields(item, within(owned, entry)) }];
      }),
    );
  }
  const fields = Object.entries(isRecord(applied) ? applied : {}).filter(([, value]) => value !== undefined);
  return {
    ...(owned?.["."] !== undefined && { ".": {} }),
    ...Object.fromEntries(fields.map(([key, value]) => [`f:${key}`, appliedFields(value, within(owned, `f:${key}`))])),
  };
}

/** Fills in the defaults of a CRD's schema, as the API server does to what it is sent. */
export function withDefaults(value: unknown, schema: unknown): unknown {
  if (!isRecord(schema)) return value;
  if (Array.isArray(value)) return value.map((item) => withDefaults(item, schema.items));
  if (!isRecord(value) || !(schema.properties || schema.additionalProperties)) return value;
  const properties = isRecord(schema.properties) ? schema.properties : {};
  const keys = new Set([...Object.keys(value), ...Object.keys(properties)]);
  const fields = [...keys].flatMap((key) => {
    const own = within(properties, key) ?? within(schema, "additionalProperties");
    const given = value[key] === null && own && !own.nullable ? undefined : value[key];
    const filled = given === undefined ? own?.default : given;
    return filled === undefined ? [] : [[key, withDefaults(filled, own)]];
  });
  return Object.fromEntries(fields);
}
