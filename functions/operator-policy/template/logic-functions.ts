import satisfies from "semver/functions/satisfies.js";
import validRange from "semver/ranges/valid.js";
import { byBytes, isRecord, sameJson } from "../../../shared/index.ts";
import { TemplateError } from "./limits.ts";
import {
  type Functions,
  integer,
  isNil,
  isTrueText,
  isTruthy,
  kindOf,
  type TemplateFunction,
  text,
  toInteger,
  toNumber,
  variadic,
  wrongType,
} from "./values.ts";

function equal(a: unknown, b: unknown): boolean {
  if (isNil(a) || isNil(b)) return isNil(a) && isNil(b);
  if (typeof a !== typeof b || Array.isArray(a) || isRecord(a)) {
    throw new TemplateError(`cannot compare ${kindOf(a)} with ${kindOf(b)}`);
  }
  return sameJson(a, b);
}

function order(a: unknown, b: unknown): number {
  if (typeof a === "number" && typeof b === "number") return a - b;
  if (typeof a === "string" && typeof b === "string") return byBytes(a, b);
  throw new TemplateError(`cannot order ${kindOf(a)} and ${kindOf(b)}`);
}

function fold(combine: (a: number, b: number) => number): TemplateFunction {
  return variadic((first, ...rest) => rest.map(toInteger).reduce((a, b) => integer(combine(a, b)), toInteger(first)));
}

function divisor(value: unknown): number {
  const number = toInteger(value);
  if (number === 0) throw new TemplateError("division by zero");
  return number;
}

function parseVersion(value: unknown): { Major: number; Minor: number; Patch: number; Prerelease: string } {
  const found = /^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:-([\w.-]+))?(?:\+[\w.-]+)?$/.exec(text(value));
  if (!found) throw new TemplateError("not a semantic version", text(value));
  const [, major, minor = 0, patch = 0, Prerelease = ""] = found;
  return { Major: Number(major), Minor: Number(minor), Patch: Number(patch), Prerelease };
}

const LONGEST_CONSTRAINT = 256;

/** Go's constraints are npm's, plus commas, `!=`, and pre-releases that count wherever the constraint names one. */
function semverCompare(constraint: unknown, version: unknown): boolean {
  if (text(constraint).length > LONGEST_CONSTRAINT) {
    throw new TemplateError(`a constraint is over ${LONGEST_CONSTRAINT} characters long`);
  }
  const { Major, Minor, Patch, Prerelease } = parseVersion(version);
  const full = `${Major}.${Minor}.${Patch}${Prerelease && `-${Prerelease}`}`;
  const holds = (alternative: string): boolean => {
    const terms = alternative.replaceAll(",", " ").replace(/(?<![\d.])(\d+\.\d+)-(?=\w)/g, "$1.0-");
    const excluded = [...terms.matchAll(/!=\s*(\S+)/g)].map(([, each]) => each ?? "");
    const range = terms.replace(/!=\s*\S+/g, "");
    if ([range, ...excluded].some((each) => validRange(each) === null)) {
      throw new TemplateError("not a version constraint", text(constraint));
    }
    const options = { includePrerelease: /\d-\w/.test(terms) };
    return satisfies(full, range, options) && !excluded.some((each) => satisfies(full, each, options));
  };
  return text(constraint).split("||").map(holds).includes(true);
}

/** Conditions, numbers and versions. */
export const LOGIC_FUNCTIONS: Functions = {
  // The evaluator stops at the argument that decides these two, so they run only when none did.
  and: variadic((first, ...rest) => [first, ...rest].at(-1)),
  or: variadic((first, ...rest) => [first, ...rest].at(-1)),
  not: (value) => !isTruthy(value),
  eq: variadic((a, b, ...more) => [b, ...more].some((each) => equal(a, each))),
  ne: (a, b) => !equal(a, b),
  lt: (a, b) => order(a, b) < 0,
  le: (a, b) => order(a, b) <= 0,
  gt: (a, b) => order(a, b) > 0,
  ge: (a, b) => order(a, b) >= 0,
  deepEqual: (a, b) => sameJson(a, b),
  default: variadic((fallback, ...[value]) => (isTruthy(value) ? value : fallback)),
  empty: (value) => !isTruthy(value),
  coalesce: variadic((...values) => values.find(isTruthy)),
  all: variadic((...values) => values.every(isTruthy)),
  any: variadic((...values) => values.some(isTruthy)),
  ternary(yes, no, condition) {
    if (typeof condition !== "boolean") throw wrongType("a bool", condition);
    return condition ? yes : no;
  },
  fail(message) {
    throw new TemplateError("the template gave up", text(message));
  },
  kindOf,
  kindIs: (kind, value) => kindOf(value) === text(kind),
  toBool: (value) => isTrueText(text(value)),
  toInt: toInteger,
  int: toInteger,
  int64: toInteger,
  float64: toNumber,
  atoi: (value) => (/^[+-]?\d+$/.test(text(value)) ? integer(Number(value)) : 0),
  add: fold((a, b) => a + b),
  mul: fold((a, b) => a * b),
  max: fold(Math.max),
  min: fold(Math.min),
  add1: (value) => integer(toInteger(value) + 1),
  sub: (a, b) => integer(toInteger(a) - toInteger(b)),
  div: (a, b) => Math.trunc(toInteger(a) / divisor(b)),
  mod: (a, b) => toInteger(a) % divisor(b),
  floor: (value) => Math.floor(toNumber(value)),
  ceil: (value) => Math.ceil(toNumber(value)),
  semver: parseVersion,
  semverCompare(constraint, version) {
    this.spend("steps", 20 + text(constraint).length);
    return semverCompare(constraint, version);
  },
};
