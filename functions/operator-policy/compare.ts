import { byBytes, canonicalJson, isRecord, sameJson } from "../../shared/index.ts";

/** Maps in which an empty value means something. */
const LITERAL_MAPS = new Set(["nodeSelector", "annotations", "matchLabels"]);
const QUANTITIES = new Set(["limits", "requests"]);
const SCALES: Readonly<Record<string, number>> = {
  n: -3,
  u: -2,
  m: -1,
  "": 0,
  k: 1,
  K: 1,
  M: 2,
  G: 3,
  T: 4,
  P: 5,
  E: 6,
};

function quantity(value: unknown): unknown {
  const [, digits, prefix = "", binary] = /^([\d.]+(?:e[+-]?\d+)?)([numkKMGTPE]?)(i?)$/.exec(String(value)) ?? [];
  return digits ? (Number(digits) * (binary ? 1024 : 1000) ** (SCALES[prefix] ?? 0)).toPrecision(15) : value;
}

/**
 * A field by its meaning. Server defaults and OLM's own rewrites add and drop empty values and respell quantities;
 * neither that nor the order of a list is a difference. What is wholly empty gives undefined.
 */
function meaning(value: unknown, field: string): unknown {
  if (Array.isArray(value)) {
    const items = value.map((item) => canonicalJson(meaning(item, ""))).sort(byBytes);
    return items.length > 0 ? items.map((item) => JSON.parse(item)) : undefined;
  }
  if (!isRecord(value)) return value === "" || value === false || value === null ? undefined : value;
  const entries = Object.entries(value)
    .map(([key, item]) => [
      key,
      LITERAL_MAPS.has(field) ? item : QUANTITIES.has(field) ? quantity(item) : meaning(item, key),
    ])
    .filter(([, item]) => item !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The wanted fields that differ from the live ones. An empty list or map asks for nothing; others replace whole. */
export function differences(
  wanted: Record<string, unknown>,
  live: Record<string, unknown> = {},
): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(wanted).filter(([field, value]) => {
      const meant = meaning(value, field);
      return (meant !== undefined || value === false) && !sameJson(meant, meaning(live[field], field));
    }),
  );
}

/** Whether everything in `wanted` is in `live`, which may hold more. */
export function isSubset(wanted: unknown, live: unknown): boolean {
  if (Array.isArray(wanted)) {
    return Array.isArray(live) && wanted.length === live.length && wanted.every((item, at) => isSubset(item, live[at]));
  }
  if (!isRecord(wanted)) return wanted === undefined || sameJson(wanted, live);
  return isRecord(live) && Object.entries(wanted).every(([key, value]) => isSubset(value, live[key]));
}
