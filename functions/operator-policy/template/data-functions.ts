import { parse, stringify } from "yaml";
import { byBytes, canonicalJson, clone, isRecord, messageOf, parseJson, sameJson } from "../../../shared/index.ts";
import { type Budget, checkSize, ITEM_SIZE, overLimit, TemplateError } from "./limits.ts";
import { join } from "./text-functions.ts";
import {
  type Dictionary,
  dictionary,
  entry,
  type Functions,
  integer,
  isNil,
  isTruthy,
  list,
  setEntry,
  show,
  sortedKeys,
  type TemplateFunction,
  text,
  variadic,
} from "./values.ts";

/** YAML is far slower to read and write than any other function, so each character costs this much. */
const YAML_COST = 256;
const LONGEST_YAML = 65_536;

export function parseYaml(budget: Budget, source: string): unknown {
  if (source.length > LONGEST_YAML) throw overLimit(LONGEST_YAML, "characters of YAML");
  budget.spend("characters", YAML_COST * (source.length + 16));
  let value: unknown;
  try {
    value = parse(source, { logLevel: "error", prettyErrors: false, uniqueKeys: false, resolveKnownTags: false });
  } catch (error) {
    throw new TemplateError("not valid YAML", messageOf(error));
  }
  budget.weigh(value);
  return value;
}

function mustFromJson(value: unknown): unknown {
  const source = text(value);
  try {
    return parseJson(source);
  } catch {
    throw new TemplateError("not valid JSON");
  }
}

/** As in Sprig, malformed JSON gives nil, which `default` can replace. */
function fromJson(value: unknown): unknown {
  const source = text(value);
  try {
    return parseJson(source);
  } catch {
    return undefined;
  }
}

const fromYaml: TemplateFunction = function (value) {
  return parseYaml(this, text(value));
};

const toYaml: TemplateFunction = function (value) {
  this.spend("characters", YAML_COST * (canonicalJson(value).length + 16));
  const plain = (_: unknown, each: unknown): unknown => (JSON.isRawJSON(each) ? BigInt(each.rawJSON) : each);
  return stringify(value ?? null, plain, { sortMapEntries: true, aliasDuplicateObjects: false }).trimEnd();
};

function index(value: unknown, key: unknown): unknown {
  if (!Array.isArray(value)) return entry(dictionary(value), text(key));
  if (integer(key) < 0 || integer(key) >= value.length) throw new TemplateError("the index is out of range");
  return value[integer(key)];
}

function merge(target: Dictionary, source: Dictionary, overwrite: boolean): Dictionary {
  for (const [key, value] of Object.entries(source)) {
    const present = entry(target, key);
    if (isRecord(present) && isRecord(value)) merge(present, value, overwrite);
    else if (overwrite || !isTruthy(present)) setEntry(target, key, value);
  }
  return target;
}

function merger(overwrite: boolean): TemplateFunction {
  return variadic((target, ...sources) =>
    clone(sources).reduce<Dictionary>((all, each) => merge(all, dictionary(each), overwrite), dictionary(target)),
  );
}

function filterKeys(keep: boolean): TemplateFunction {
  return variadic((map, ...keys) => {
    const named = new Set(keys.map(text));
    return Object.fromEntries(Object.entries(dictionary(map)).filter(([key]) => named.has(key) === keep));
  });
}

function strings(value: unknown): string[] {
  return (Array.isArray(value) ? value : [value]).filter((item) => !isNil(item)).map(show);
}

const toJson: TemplateFunction = (value) => canonicalJson(value);

/** Lists, maps, JSON and YAML. */
export const DATA_FUNCTIONS: Functions = {
  index: variadic((value, ...keys) => keys.reduce(index, value)),
  len(value) {
    if (Array.isArray(value)) return value.length;
    return typeof value === "string" ? Buffer.byteLength(value) : Object.keys(dictionary(value)).length;
  },
  slice: variadic((value, ...bounds) => {
    const whole = typeof value === "string" ? value : list(value);
    const [start = 0, end = whole.length] = bounds.map(integer);
    if (start < 0 || start > end || end > whole.length) throw new TemplateError("the bounds are out of range");
    return whole.slice(start, end);
  }),
  list: variadic((...items) => items),
  first: (items) => list(items)[0],
  last: (items) => list(items).at(-1),
  rest: (items) => list(items).slice(1),
  initial: (items) => list(items).slice(0, -1),
  append: (items, item) => [...list(items), item],
  prepend: (items, item) => [item, ...list(items)],
  concat: variadic((...lists) => lists.flatMap(list)),
  reverse: (items) => list(items).toReversed(),
  compact: (items) => list(items).filter(isTruthy),
  uniq: (items) => [...new Map(list(items).map((item) => [canonicalJson(item), item])).values()],
  has: (item, items) => list(items ?? []).some((each) => sameJson(each, item)),
  without: variadic((items, ...unwanted) => {
    const dropped = new Set(unwanted.map(canonicalJson));
    return list(items).filter((item) => !dropped.has(canonicalJson(item)));
  }),
  sortAlpha: (items) => strings(items).sort(byBytes),
  toStrings: strings,
  join: (separator, items) => join(text(separator), strings(items)),
  until(end) {
    const length = Math.abs(integer(end));
    checkSize(length * ITEM_SIZE);
    return Array.from({ length }, (_, at) => at * Math.sign(integer(end)));
  },
  dict: variadic((...pairs) =>
    Object.fromEntries(
      pairs.flatMap((key, at) => (at % 2 ? [] : [[show(key), at + 1 < pairs.length ? pairs[at + 1] : ""]])),
    ),
  ),
  get: (map, key) => entry(dictionary(map), text(key)) ?? "",
  set: (map, key, value) => setEntry(dictionary(map), text(key), value),
  unset(map, key) {
    delete dictionary(map)[text(key)];
    return map;
  },
  hasKey: (map, key) => Object.hasOwn(dictionary(map), text(key)),
  keys: variadic((...maps) => maps.map(dictionary).flatMap(sortedKeys)),
  values: (map) => sortedKeys(dictionary(map)).map((key) => dictionary(map)[key]),
  pick: filterKeys(true),
  omit: filterKeys(false),
  dig: variadic((key, second, third, ...more) => {
    const keys = [key, second, third, ...more];
    const [fallback, map] = keys.splice(-2);
    return keys.reduce((value, each) => entry(dictionary(value), text(each)), map) ?? fallback;
  }),
  merge: merger(false),
  mergeOverwrite: merger(true),
  deepCopy: clone,
  toJson,
  toJSON: toJson,
  toRawJson: toJson,
  toRawJSON: toJson,
  fromJson,
  fromJSON: fromJson,
  mustFromJson,
  mustFromJSON: mustFromJson,
  toYaml,
  toYAML: toYaml,
  fromYaml,
  fromYAML: fromYaml,
};
