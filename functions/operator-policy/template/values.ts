import { byBytes, isRecord } from "../../../shared/index.ts";
import { type Budget, TemplateError } from "./limits.ts";

export type Dictionary = Record<string, unknown>;

/** Its declared parameters are required. Further arguments are allowed only if it is `variadic`. */
export type TemplateFunction = ((this: Budget, ...args: unknown[]) => unknown) & { variadic?: true };
export type Functions = Readonly<Record<string, TemplateFunction>>;

export function variadic(run: TemplateFunction): TemplateFunction {
  return Object.assign(run, { variadic: true as const });
}

export function isNil(value: unknown): value is null | undefined {
  return value === undefined || value === null;
}

/** Go's truth: everything but nil, false, zero and whatever has no elements. */
export function isTruthy(value: unknown): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return isRecord(value) ? Object.keys(value).length > 0 : Boolean(value);
}

export function sortedKeys(map: Dictionary): string[] {
  return Object.keys(map).sort(byBytes);
}

/** Never reaches a JavaScript prototype. */
export function entry(map: Dictionary, key: string): unknown {
  return Object.hasOwn(map, key) ? map[key] : undefined;
}

export function setEntry(map: Dictionary, key: string, value: unknown): Dictionary {
  return Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

/** A value as Go's `%v` prints it. */
export function show(value: unknown): string {
  if (isNil(value)) return "<nil>";
  if (Array.isArray(value)) return `[${value.map(show).join(" ")}]`;
  if (JSON.isRawJSON(value)) return value.rawJSON;
  if (!isRecord(value)) return String(value);
  const entries = sortedKeys(value).map((key) => `${key}:${show(value[key])}`);
  return `map[${entries.join(" ")}]`;
}

/** A number in Go's syntax, if JavaScript can hold it exactly enough. */
export function parseNumber(text: string): number | undefined {
  const digits = text.replace(/^[+-]/, "").replaceAll("_", "");
  const value = /^\.?\d/.test(digits) ? Number(/^0\d+$/.test(digits) ? `0o${digits}` : digits) : Number.NaN;
  if (!(value <= Number.MAX_SAFE_INTEGER)) return undefined;
  return text.startsWith("-") ? 0 - value : value;
}

export function kindOf(value: unknown): string {
  if (isNil(value)) return "invalid";
  if (Array.isArray(value)) return "slice";
  if (isRecord(value)) return "map";
  if (typeof value === "string") return "string";
  if (typeof value === "boolean") return "bool";
  return typeof value === "number" && !Number.isInteger(value) ? "float64" : "int";
}

export function wrongType(wanted: string, value: unknown): TemplateError {
  return new TemplateError(`expected ${wanted}, got ${isNil(value) ? "no value" : kindOf(value)}`);
}

export function text(value: unknown): string {
  if (typeof value !== "string") throw wrongType("a string", value);
  return value;
}

export function integer(value: unknown): number {
  if (typeof value !== "number" || !Number.isSafeInteger(value)) throw wrongType("an integer below 2^53", value);
  return value;
}

export function list(value: unknown): unknown[] {
  if (!Array.isArray(value)) throw wrongType("a list", value);
  return value;
}

/** Nil counts as an empty map, as in Go. */
export function dictionary(value: unknown): Dictionary {
  if (isNil(value)) return {};
  if (!isRecord(value)) throw wrongType("a map", value);
  return value;
}

/** Sprig's lenient conversion: what is no number gives 0. */
export function toNumber(value: unknown): number {
  if (JSON.isRawJSON(value)) throw wrongType("an integer below 2^53", value);
  if (typeof value === "string") return parseNumber(value) ?? 0;
  return typeof value === "number" || typeof value === "boolean" ? Number(value) : 0;
}

export function toInteger(value: unknown): number {
  return Math.trunc(toNumber(value));
}

/** The spellings that Go's `strconv.ParseBool` takes for true. */
export function isTrueText(value: string | undefined): boolean {
  return /^(1|t|T|true|True|TRUE)$/.test(value ?? "");
}
