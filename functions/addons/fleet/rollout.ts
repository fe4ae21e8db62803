import { findCondition, InputError, qualifiedName } from "../../../shared/index.ts";
import type { Addon, PlacementStrategy } from "../api/addon.ts";
import { formerLevels, hasApplied, isAdmitted, type Level } from "../configs.ts";
import { type Reservation, slots } from "../stored.ts";
import { admit, type Member, type Phase } from "./admission.ts";
import type { Fleet, Subject } from "./fleet.ts";
import { type Strategy, strategyOf } from "./strategy.ts";

/** Keeps the annotation small. Further clusters get their slots as these take up theirs. */
const MAX_RESERVATIONS = 500;
/** Condition times are rounded down to the second, and neither a soak nor a deadline may end early. */
const ROUNDING_MS = 1000;
/** A cluster has this long, beyond its deadline, to take up a slot: the delay may be ours. */
const TAKE_UP_MS = 60_000;

/** Where one placement's rollout stands. */
export interface Rollout {
  level: Level;
  placement: PlacementStrategy;
  counts: Record<Phase, number>;
  total: number;
  /** Why no further cluster is admitted, when it is more than a lack of slots. */
  obstacle: string | undefined;
  /** The clusters that hold a slot and have yet to take it up, and since when. */
  reserved: ReadonlyMap<string, number>;
  /** Of each cluster that it governs, once `reserved` is stored. */
  phases: ReadonlyMap<string, Phase>;
  /** When a soak or deadline next ends. */
  recheckAt: number;
}

interface Context extends Subject {
  fleet: Fleet;
  now: number;
}

/** The phase of an add-on that has been admitted, and when that changes by itself. */
function phaseOf(addon: Addon, { type, soakMs, deadlineMs }: Strategy, now: number): { phase: Phase; until?: number } {
  const progressing = findCondition(addon.status?.conditions, "Progressing");
  const since = Date.parse(progressing?.lastTransitionTime ?? addon.metadata.creationTimestamp ?? "") + ROUNDING_MS;
  // Removing or reverting a config changes the Works, yet leaves every reference applied.
  if (hasApplied(addon) && (type === "All" || progressing?.status !== "True")) {
    return soakMs > 0 && now < since + soakMs ? { phase: "soaking", until: since + soakMs } : { phase: "succeeded" };
  }
  if (now >= since + deadlineMs) return { phase: "timedOut" };
  return { phase: progressing?.reason === "Failed" ? "failed" : "progressing", until: since + deadlineMs };
}

/** The phase of a cluster that has not been admitted. The deadline covers one whose add-on cannot even be created. */
function phaseBefore(
  reservedAt: number | undefined,
  { deadlineMs }: Strategy,
  now: number,
): { phase: Phase; until?: number } {
  if (reservedAt === undefined) return { phase: "waiting" };
  const until = reservedAt + deadlineMs + TAKE_UP_MS;
  return now < until ? { phase: "reserved", until } : { phase: "timedOut" };
}

/** The clusters that a placement governs, without those on their way out or held in another placement's configs. */
function* governed({ levels, fleet }: Context, level: Level, index: number): Iterable<[string, Member["group"]]> {
  for (const [cluster, seat] of fleet.seats) {
    const addon = fleet.addons.get(cluster);
    if (seat.placement !== index || addon?.metadata.deletionTimestamp) continue;
    const former = formerLevels(levels, level, addon).map((other) => fleet.sets[levels.placements.indexOf(other)]);
    if (!former.some((set) => set?.doubt?.kind === "broken")) yield [cluster, seat.group];
  }
}

function planPlacement(context: Context, level: Level, index: number, room: number): Rollout {
  const { management, fleet, now } = context;
  const placement = level.placement as PlacementStrategy;
  const set = fleet.sets[index];
  const counts = { waiting: 0, reserved: 0, progressing: 0, failed: 0, timedOut: 0, soaking: 0, succeeded: 0 };
  const rollout = {
    level,
    placement,
    counts,
    total: 0,
    reserved: new Map<string, number>(),
    phases: new Map<string, Phase>(),
    recheckAt: Number.POSITIVE_INFINITY,
  };
  let strategy: Strategy;
  try {
    strategy = strategyOf(placement, set?.placement);
  } catch (error) {
    if (error instanceof InputError) return { ...rollout, obstacle: error.message };
    throw error;
  }
  const reservation = slots.read(management)?.placements[qualifiedName(placement)];
  const promised = new Map(reservation?.revision === level.revision ? Object.entries(reservation.clusters) : []);
  const kept = new Map<string, number>();
  const expiries: number[] = [];
  const member = (cluster: string, group: Member["group"]): Member => {
    const tallied = fleet.tallied?.get(cluster);
    if (tallied) return { cluster, group, phase: tallied };
    const addon = fleet.addons.get(cluster);
    const admitted = addon !== undefined && isAdmitted(level, addon);
    const since = admitted ? undefined : promised.get(cluster);
    if (since !== undefined) kept.set(cluster, since);
    const { phase, until = Number.POSITIVE_INFINITY } = admitted
      ? phaseOf(addon, strategy, now)
      : phaseBefore(since, strategy, now);
    if (Number.isFinite(until)) expiries.push(until);
    return { cluster, group, phase };
  };
  const members = [...governed(context, level, index)].map(([cluster, group]) => member(cluster, group));
  for (const { phase } of members) counts[phase]++;
  // A cluster that is in no decision may be between two of them, so it keeps any slot that it holds.
  const strays = [...fleet.addons]
    .filter(([cluster, addon]) => !fleet.seats.has(cluster) && !addon.metadata.deletionTimestamp)
    .map(([cluster]) => member(cluster, { index: -1, name: "" }))
    .filter(({ phase }) => phase !== "waiting" && phase !== "succeeded");
  const { clusters, halted } = admit(strategy, [...members, ...strays]);
  const added = set?.doubt ? [] : clusters.slice(0, Math.max(0, room - counts.reserved));
  const atOnce = strategy.type === "All";
  for (const { cluster, phase } of members) rollout.phases.set(cluster, phase);
  for (const cluster of atOnce ? [] : added) rollout.phases.set(cluster, "reserved");
  expiries.sort((a, b) => a - b);
  return {
    ...rollout,
    total: members.length,
    obstacle: set?.doubt?.message ?? halted,
    reserved: new Map(atOnce ? [] : [...kept, ...added.map((cluster) => [cluster, now] as const)]),
    // With no slots to hand on, only the end matters.
    recheckAt: expiries.at(atOnce ? -1 : 0) ?? rollout.recheckAt,
  };
}

/** Decides every placement's next admissions. Nothing is admitted until `reservations` of the result is stored. */
export function planRollouts(context: Context): Rollout[] {
  const { placements } = context.levels;
  const room = Math.ceil(MAX_RESERVATIONS / placements.length);
  return placements.map((level, index) => planPlacement(context, level, index, room));
}

export function reservations(rollouts: readonly Rollout[]): { placements: Record<string, Reservation> } | undefined {
  const entries = rollouts
    .filter(({ reserved }) => reserved.size > 0)
    .map(({ placement, level, reserved }): [string, Reservation] => [
      qualifiedName(placement),
      { revision: level.revision, clusters: Object.fromEntries(reserved) },
    ]);
  return entries.length > 0 ? { placements: Object.fromEntries(entries) } : undefined;
}

export function isComplete({ counts, total, obstacle }: Rollout): boolean {
  return total > 0 && counts.succeeded === total && obstacle === undefined;
}

export function describeRollout({ counts, total, obstacle }: Rollout): string {
  const { succeeded, soaking, progressing, reserved, waiting, failed, timedOut } = counts;
  const others = Object.entries({ soaking, progressing, waiting: waiting + reserved, failed, "timed out": timedOut })
    .filter(([, count]) => count > 0)
    .map(([phase, count]) => `, ${count} ${phase}`);
  return `${succeeded} of ${total} clusters completed${others.join("")}.${obstacle ? ` Admission has stopped: ${obstacle}.` : ""}`;
}
