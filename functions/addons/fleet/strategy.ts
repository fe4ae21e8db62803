import { InputError } from "../../../shared/index.ts";
import type { PlacementStrategy } from "../api/addon.ts";
import type { Placement } from "../api/cluster.ts";

export type Amount = number | string;

/** A placement's rollout strategy, with its defaults filled in. */
export interface Strategy {
  type: "All" | "Progressive" | "ProgressivePerGroup";
  soakMs: number;
  deadlineMs: number;
  maxFailures: Amount;
  maxConcurrency: Amount;
  mandatory: { groupName?: string | undefined; groupIndex?: number | undefined }[];
}

const UNIT_MS: Readonly<Record<string, number>> = { h: 3.6e6, m: 6e4, s: 1e3, ms: 1, us: 1e-3, µs: 1e-3, ns: 1e-6 };
const TERM = /(\d+(?:\.\d*)?|\.\d+)(ms|us|µs|ns|h|m|s)/gy;

/** A duration in Go's syntax, such as `1h30m`, in milliseconds. */
export function parseDuration(field: string, text: string): number {
  const terms = text.length > 64 ? [] : [...text.matchAll(TERM)];
  if (text !== "0" && (terms.length === 0 || terms.map(([term]) => term).join("") !== text)) {
    throw new InputError(`${field} ${JSON.stringify(text.slice(0, 64))} is not a duration such as 90s or 1h30m`);
  }
  return terms.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit] ?? 0), 0);
}

/** A count, or a percentage of `total` rounded up. */
export function scale(amount: Amount, total: number): number {
  const number = Number.parseInt(String(amount), 10);
  return String(amount).endsWith("%") ? Math.ceil((number * total) / 100) : number;
}

function checkAmount(field: string, amount: Amount): Amount {
  if (/^\d+%?$/.test(String(amount))) return amount;
  throw new InputError(`${field} ${JSON.stringify(amount)} is neither a count nor a percentage`);
}

export function rollsOutAtOnce(placement: PlacementStrategy | undefined): boolean {
  return (placement?.rolloutStrategy?.type || "All") === "All";
}

/** Throws an `InputError` that names the field at fault. */
export function strategyOf({ rolloutStrategy = {} }: PlacementStrategy, placement: Placement | undefined): Strategy {
  const { all, progressive, progressivePerGroup } = rolloutStrategy;
  const sections = { All: all, Progressive: progressive, ProgressivePerGroup: progressivePerGroup };
  const type = (rolloutStrategy.type || "All") as Strategy["type"];
  if (!Object.hasOwn(sections, type)) throw new InputError(`rolloutStrategy.type ${JSON.stringify(type)} is unknown`);
  const {
    minSuccessTime,
    progressDeadline,
    maxFailures = 0,
    maxConcurrency = 0,
    mandatoryDecisionGroups = [],
  } = sections[type] ?? {};
  const groupSize = placement?.spec?.decisionStrategy?.groupStrategy?.clustersPerDecisionGroup || "100%";
  const noDeadline = !progressDeadline || progressDeadline === "None";
  return {
    type,
    soakMs: parseDuration("minSuccessTime", minSuccessTime || "0"),
    deadlineMs: noDeadline ? Number.POSITIVE_INFINITY : parseDuration("progressDeadline", progressDeadline),
    maxFailures: checkAmount("maxFailures", maxFailures),
    maxConcurrency: checkAmount("maxConcurrency", scale(maxConcurrency, 100) === 0 ? groupSize : maxConcurrency),
    mandatory: mandatoryDecisionGroups,
  };
}
