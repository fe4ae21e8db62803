import { sha256 } from "../../../shared/index.ts";
import { checkSize, ITEM_SIZE, TemplateError } from "./limits.ts";
import { type Functions, integer, isNil, show, text, variadic, wrongType } from "./values.ts";

function count(value: unknown): number {
  if (integer(value) < 0) throw new TemplateError("a count is negative");
  return integer(value);
}

function repeat(times: unknown, value: unknown): string {
  checkSize(count(times) * text(value).length);
  return text(value).repeat(count(times));
}

export function join(separator: string, parts: readonly string[]): string {
  checkSize(separator.length * parts.length);
  return parts.join(separator);
}

function split(separator: unknown, value: unknown): string[] {
  const parts = separator === "" ? [...text(value)] : text(value).split(text(separator));
  checkSize(parts.length * ITEM_SIZE);
  return parts;
}

function indent(spaces: unknown, value: unknown): string {
  const pad = repeat(spaces, " ");
  return pad + join(`\n${pad}`, split("\n", value));
}

function format(verb: string, precision: number | undefined, value: unknown): string {
  if (verb === "v") return show(value);
  if (verb === "s" && !isNil(value)) return show(value).slice(0, precision);
  if (verb === "q") return JSON.stringify(text(value));
  if (verb === "d") return JSON.isRawJSON(value) ? value.rawJSON : String(integer(value));
  if (verb === "x") return typeof value === "string" ? Buffer.from(value).toString("hex") : integer(value).toString(16);
  if (verb === "t" && typeof value === "boolean") return String(value);
  if (verb === "f" && typeof value === "number") return value.toFixed(precision ?? 6);
  if ("stf".includes(verb)) throw wrongType(`a value that %${verb} can print`, value);
  throw new TemplateError("unsupported verb", `%${verb}`);
}

function printf(layout: unknown, ...values: unknown[]): string {
  let used = 0;
  const result = text(layout).replace(/%([-0]?)(\d{0,3})(?:\.(\d{1,2}))?([\s\S]?)/g, (_, flag, width, digits, verb) => {
    if (verb === "%") return "%";
    if (used === values.length) throw new TemplateError("the format has more verbs than arguments");
    const shown = format(verb || "!", digits === undefined ? undefined : Number(digits), values[used++]);
    if (flag === "-") return shown.padEnd(Number(width));
    if (flag === "0" && shown.startsWith("-")) return `-${shown.slice(1).padStart(Number(width) - 1, "0")}`;
    return shown.padStart(Number(width), flag || " ");
  });
  if (used < values.length) throw new TemplateError("the format has fewer verbs than arguments");
  return result;
}

/** Go puts a space only between two operands that are not strings. */
function print(...values: unknown[]): string {
  const spaced = (index: number): boolean => typeof values[index] !== "string" && typeof values[index - 1] !== "string";
  return values.map((value, index) => (index > 0 && spaced(index) ? " " : "") + show(value)).join("");
}

function words(values: readonly unknown[], each: (word: string) => string): string {
  return values.flatMap((value) => (isNil(value) ? [] : each(show(value)))).join(" ");
}

function encode(value: unknown): string {
  return Buffer.from(text(value)).toString("base64");
}

function decode(value: unknown): string {
  const encoded = text(value).replace(/[\r\n]/g, "");
  if (encoded.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(encoded)) throw new TemplateError("not base64");
  return Buffer.from(encoded, "base64").toString();
}

export const TEXT_FUNCTIONS: Functions = {
  print: variadic(print),
  println: variadic((...values) => `${values.map(show).join(" ")}\n`),
  printf: variadic(printf),
  toString: show,
  cat: variadic((...values) => words(values, String)),
  quote: variadic((...values) => words(values, (word) => JSON.stringify(word))),
  squote: variadic((...values) => words(values, (word) => `'${word}'`)),
  upper: (value) => text(value).toUpperCase(),
  lower: (value) => text(value).toLowerCase(),
  title: (value) => text(value).replace(/(?<![\p{L}\p{N}_])\p{L}/gu, (letter) => letter.toUpperCase()),
  trim: (value) => text(value).trim(),
  trimAll(characters, value) {
    const cut = new Set(text(characters));
    const all = [...text(value)];
    const kept = (character: string): boolean => !cut.has(character);
    return all.slice(all.findIndex(kept), all.findLastIndex(kept) + 1).join("");
  },
  trimPrefix: (prefix, value) => text(value).slice(text(value).startsWith(text(prefix)) ? text(prefix).length : 0),
  trimSuffix: (suffix, value) =>
    text(value).endsWith(text(suffix)) ? text(value).slice(0, text(value).length - text(suffix).length) : value,
  nospace: (value) => text(value).replace(/\s/g, ""),
  contains: (part, value) => text(value).includes(text(part)),
  hasPrefix: (prefix, value) => text(value).startsWith(text(prefix)),
  hasSuffix: (suffix, value) => text(value).endsWith(text(suffix)),
  replace: (old, next, value) => join(text(next), old === "" ? ["", ...split(old, value), ""] : split(old, value)),
  repeat,
  substr: (start, end, value) =>
    text(value).slice(Math.max(0, integer(start)), integer(end) < 0 ? undefined : integer(end)),
  trunc: (length, value) =>
    integer(length) < 0 ? text(value).slice(integer(length)) : text(value).slice(0, integer(length)),
  splitList: split,
  split: (separator, value) => Object.fromEntries(split(separator, value).map((part, index) => [`_${index}`, part])),
  indent,
  nindent: (spaces, value) => `\n${indent(spaces, value)}`,
  // Each field is rendered by itself, so there is no surrounding YAML to line up with.
  autoindent: text,
  base64enc: encode,
  b64enc: encode,
  base64dec: decode,
  b64dec: decode,
  sha256sum: (value) => sha256(text(value)),
  toLiteral(value) {
    if (text(value).includes("\n")) throw new TemplateError("the value has a line break");
    return value;
  },
};
