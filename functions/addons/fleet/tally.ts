import pMap from "p-map";
import { type HubReader, nextTick, sha256 } from "../../../shared/index.ts";
import { type Addon, ManagedClusterAddOns } from "../api/addon.ts";
import { type Tally, tally } from "../stored.ts";
import type { Phase } from "./admission.ts";
import { type Fleet, readSelection, type Selection, type Subject } from "./fleet.ts";
import type { Rollout } from "./rollout.ts";
import { rollsOutAtOnce } from "./strategy.ts";

/**
 * Between the waves of a progressive rollout, most clusters are still waiting or have succeeded. The tally records
 * which, so that handing on a slot reads only the others. Any other step lists the fleet, and puts it right.
 */

/** The part of a rollout's step that an add-on's ordinary progress calls for. Only it goes by the tally. */
export const PROGRESS = "progress";

const WAITING = "w";
const SUCCEEDED = "s";
const READ = "r";
const LETTERS: Partial<Record<Phase, string>> = { waiting: WAITING, succeeded: SUCCEEDED };
const CONCURRENCY = 16;
/** Longer than any step runs, and for a large fleet long enough that its lists are a small share of the hub's work. */
const RECOUNT_MS = 60_000;
const RECOUNT_MS_PER_CLUSTER = 20;

/** A digest of all that a tally's letters depend on, apart from the add-ons. None while the decisions are in doubt. */
function basisOf({ management, levels }: Subject, { sets, seats }: Selection): string | undefined {
  if (sets.some(({ doubt }) => doubt)) return undefined;
  const { uid, generation } = management.metadata;
  const revisions = levels.placements.map(({ revision }) => revision);
  const order = [...seats].map(([cluster, { placement }]) => [cluster, placement]);
  return sha256(JSON.stringify([uid, generation, revisions, order])).slice(0, 16);
}

/** `sssrww` as `3sr2w`. */
export function pack(letters: string): string {
  return letters.replace(/(.)\1+/g, (run, letter) => `${run.length}${letter}`);
}

/** Undefined unless the runs come to exactly `length` letters. */
export function unpack(runs: string, length: number): string | undefined {
  let letters = "";
  for (const [, count, letter = ""] of runs.matchAll(/(\d*)(\D)/gy)) {
    const times = Number(count || 1);
    if (letters.length + times > length) return undefined;
    letters += letter.repeat(times);
  }
  return letters.length === length ? letters : undefined;
}

/** The tally to store with these rollouts' slots, if clusters are still waiting and it would spare most of a list. */
export function tallyOf(subject: Subject, fleet: Fleet, rollouts: readonly Rollout[]): Tally | undefined {
  const queued = rollouts.some(
    ({ placement, phases }) => !rollsOutAtOnce(placement) && phases.values().some((phase) => phase === "waiting"),
  );
  const basis = queued && fleet.addons.keys().every((cluster) => fleet.seats.has(cluster)) && basisOf(subject, fleet);
  if (!basis) return undefined;
  const letters = [...fleet.seats].map(([cluster, seat]) => {
    const { placement, phases } = rollouts[seat.placement] ?? {};
    const phase = phases?.get(cluster);
    // Such a cluster needs no slot, so it may start at any moment.
    if (!phase || (phase === "waiting" && rollsOutAtOnce(placement))) return READ;
    return LETTERS[phase] ?? READ;
  });
  const reads = letters.filter((letter) => letter === READ).length;
  return reads * 2 <= letters.length ? { basis, runs: pack(letters.join("")) } : undefined;
}

/** When to check a tally that was just made or used. A step that began before it may yet act on older inputs. */
export function nextRecount({ seats }: Selection, now: number): number {
  const period = RECOUNT_MS * Math.ceil((seats.size * RECOUNT_MS_PER_CLUSTER) / RECOUNT_MS);
  return nextTick(now + RECOUNT_MS, period);
}

/** The fleet from its tally and the add-ons that this leaves open. Undefined when no tally applies. */
export async function recallFleet(reader: HubReader, subject: Subject): Promise<Fleet | undefined> {
  const { management } = subject;
  const stored = tally.read(management);
  if (!stored) return undefined;
  const selection = await readSelection(reader, management);
  const letters = stored.basis === basisOf(subject, selection) && unpack(stored.runs, selection.seats.size);
  if (!letters) return undefined;
  const addons = new Map<string, Addon>();
  const tallied = new Map<string, Phase>();
  const recall = async (namespace: string, index: number): Promise<void> => {
    if (letters[index] === WAITING) tallied.set(namespace, "waiting");
    else if (letters[index] === SUCCEEDED) tallied.set(namespace, "succeeded");
    else {
      const addon = await reader.get(ManagedClusterAddOns, { namespace, name: management.metadata.name });
      if (addon) addons.set(namespace, addon);
    }
  };
  await pMap(selection.seats.keys(), recall, { concurrency: CONCURRENCY });
  return { ...selection, addons, tallied };
}
