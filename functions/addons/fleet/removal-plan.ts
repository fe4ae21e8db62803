import { nextTick, sha256 } from "../../../shared/index.ts";
import type { Addon, Management } from "../api/addon.ts";
import { usesPlacements } from "../configs.ts";
import type { Doubt } from "../decisions.ts";
import { nextLook } from "../patience.ts";
import type { Settings } from "../settings.ts";
import { absence, type Removals, removals } from "../stored.ts";
import type { Fleet } from "./fleet.ts";

/** While clusters are leaving, a step confirms this often that it has the decisions in view. */
const HEARTBEAT_MS = 10_000;
/** After a longer gap, changed decisions may have taken a cluster back and dropped it again unseen. */
const BLIND_MS = 2.5 * HEARTBEAT_MS;
/** After this gap, grace periods restart whatever the decisions look like. */
export const LONG_OVERDUE_MS = 240_000;
/** A hold that lasts this long raises the alarm, and is then looked at only every few minutes. */
export const HELD_TOO_LONG_MS = 900_000;

export interface RemovalPlan {
  /** In no decision. */
  leaving: Addon[];
  mark: Addon[];
  unmark: Addon[];
  remove: Addon[];
  /** What keeps leaving add-ons in place beyond their grace period. */
  hold: Doubt | undefined;
  /** To be stored before any of the above is done. */
  state: Removals | undefined;
  recheckAt: number;
}

interface Context {
  management: Management;
  fleet: Fleet;
  settings: Settings;
  now: number;
}

function observe(previous: Removals, { fleet, now }: Context): Removals & { watchedSince: number } {
  const versions = fleet.sets.map(({ decisions }) => decisions.map(({ metadata }) => metadata.resourceVersion));
  const decisions = sha256(JSON.stringify(versions)).slice(0, 16);
  const { seenAt = 0, watchedSince = now } = previous;
  const gap = now - seenAt;
  if (gap > LONG_OVERDUE_MS || (gap > BLIND_MS && decisions !== previous.decisions)) {
    return { ...previous, watchedSince: now, seenAt: now, decisions };
  }
  return gap < HEARTBEAT_MS / 2 ? { ...previous, watchedSince } : { ...previous, watchedSince, seenAt: now, decisions };
}

/** Lets through all of `due`, or one batch of them when many are leaving. */
function pace(
  due: Addon[],
  leaving: number,
  previous: Removals["brake"],
  context: Context,
): Pick<Removals, "brake"> & { remove: Addon[] } {
  const { clusters, percent, batchPercent, pauseSeconds } = context.settings.brake;
  const many = leaving > clusters && leaving * 100 > percent * context.fleet.addons.size;
  // Once a batch has gone, the brake stays on until the last one.
  const applied = previous?.nextAt && (leaving > previous.batch || context.now < previous.nextAt);
  const fresh = many ? { batch: Math.ceil((leaving * batchPercent) / 100), nextAt: 0 } : undefined;
  const brake = applied ? previous : fresh;
  if (!brake) return { remove: due };
  if (due.length === 0 || context.now < brake.nextAt) return { brake, remove: [] };
  return { brake: { ...brake, nextAt: context.now + pauseSeconds * 1000 }, remove: due.slice(0, brake.batch) };
}

/** Decides what becomes of add-ons whose clusters are in no decision. It deletes only on a finished input (G5). */
export function planRemoval(context: Context): RemovalPlan {
  const { management, fleet, settings, now } = context;
  const live = [...fleet.addons.values()].filter(({ metadata }) => !metadata.deletionTimestamp);
  const { leaving = [], staying = [] } = Object.groupBy(live, ({ metadata: { namespace = "" } }) =>
    usesPlacements(management) && !fleet.seats.has(namespace) ? "leaving" : "staying",
  );
  const unmark = staying.filter(({ metadata }) => metadata.annotations?.[absence.key] !== undefined);
  const idle = { leaving, unmark, mark: [], remove: [], hold: undefined };
  if (leaving.length === 0) return { ...idle, state: undefined, recheckAt: Number.POSITIVE_INFINITY };

  const previous = removals.read(management) ?? {};
  const doubts = fleet.sets.flatMap(({ doubt }) => doubt ?? []);
  const doubt = doubts.find(({ kind }) => kind === "broken") ?? doubts[0];
  const heldSince = previous.heldSince ?? now;
  if (doubt && (doubt.kind === "broken" || now - heldSince > HELD_TOO_LONG_MS)) {
    // Nothing is being watched, so every grace period will start afresh.
    return { ...idle, hold: doubt, state: { heldSince }, recheckAt: nextLook(now) };
  }

  const seen = observe(previous, context);
  const mark = leaving.filter((addon) => !absence.read(addon));
  const expiry = (addon: Addon): number =>
    Math.max(absence.read(addon)?.since ?? now, seen.watchedSince) + settings.graceSeconds * 1000;
  const due = leaving.filter((addon) => expiry(addon) <= now);
  const nextExpiry = leaving
    .map(expiry)
    .reduce((first, time) => (time > now && time < first ? time : first), nextTick(now, HEARTBEAT_MS));
  if (doubt && due.length > 0) {
    // Under churn, a moment when the decisions are finished may have passed by the time its event arrives.
    const recheckAt = now - heldSince < 30_000 ? nextTick(now, 1000) : nextExpiry;
    return { ...idle, mark, hold: doubt, state: { ...seen, heldSince }, recheckAt };
  }
  const { brake, remove } = pace(due, leaving.length, previous.brake, context);
  const recheckAt = brake && brake.nextAt > now ? Math.min(brake.nextAt, nextExpiry) : nextExpiry;
  return { ...idle, mark, remove, state: { ...seen, heldSince: undefined, brake }, recheckAt };
}
