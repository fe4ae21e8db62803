import type { Configured, FollowUp } from "../../shared/controller.ts";
import type { Transport } from "../../shared/hub/transport.ts";
import { timestamp } from "../../shared/time.ts";
import { Actor, type Played } from "./actor.ts";
import { type Change, changesOf, type PlannedEvent } from "./changes.ts";
import { Prompter } from "./prompter.ts";
import { Stage } from "./stage.ts";

/** Steps that share their reads. */
const BATCH = 100;
/** A key that still has work after this many steps in a row never settles. */
export const MAX_STEPS_PER_KEY = 200;

export interface Plan {
  steps: number;
  changes: Change[];
  events: PlannedEvent[];
  /** Steps that write, and then wait for a time that the rehearsal did not reach. */
  later: { controller: string; key: string; at: string; notes: string[] }[];
  /** Anything here makes the plan incomplete. */
  errors: { controller?: string; key?: string; message: string }[];
}

export interface RehearsalOptions {
  /** Also run the timers that are due within this time. */
  aheadMs?: number | undefined;
  progress?(detail: string): void;
}

/** One controller's queue, and the last word of each key that has more to say. */
class Part {
  readonly actor: Actor;
  readonly prompter: Prompter;
  readonly waiting = new Map<string, FollowUp>();
  readonly timers = new Map<string, Played & { wakeAt: number }>();
  readonly failures = new Map<string, string>();
  readonly runs = new Map<string, number>();

  constructor(actor: Actor) {
    this.actor = actor;
    this.prompter = new Prompter(actor);
  }

  add(keys: Iterable<string | FollowUp>): void {
    for (const each of keys) {
      const { key, hint } = typeof each === "string" ? { key: each, hint: undefined } : each;
      if ((this.runs.get(key) ?? 0) < MAX_STEPS_PER_KEY)
        this.waiting.set(key, { key, hint: hint ?? this.waiting.get(key)?.hint });
      else this.failures.set(key, `it has not settled after ${MAX_STEPS_PER_KEY} steps`);
    }
  }

  async runBatch(): Promise<number> {
    const batch = this.waiting.values().take(BATCH).toArray();
    for (const { key } of batch) this.waiting.delete(key);
    for (const played of await this.actor.play(batch)) {
      const { key, error, wakeAt } = played;
      this.runs.set(key, (this.runs.get(key) ?? 0) + 1);
      if (error === undefined) this.failures.delete(key);
      else this.failures.set(key, error);
      if (wakeAt === undefined) this.timers.delete(key);
      else this.timers.set(key, { ...played, wakeAt, wrote: played.wrote || Boolean(this.timers.get(key)?.wrote) });
      this.add(played.next);
    }
    return batch.length;
  }
}

/** Runs every key of these controllers, and all that follows from their writes, without writing to the hub. */
export async function rehearse(
  hub: Transport,
  controllers: readonly Configured[],
  { aheadMs = 0, progress }: RehearsalOptions = {},
): Promise<Plan> {
  let skippedMs = 0;
  const clock = (): number => Date.now() + skippedMs;
  const horizon = clock() + aheadMs;
  const stage = new Stage(hub, clock);
  const parts = controllers.map((each) => new Part(new Actor(each, stage, clock)));
  let steps = 0;

  function wakeTimers(): void {
    const first = parts
      .flatMap(({ timers }) => [...timers.values()])
      .reduce((least, { wakeAt }) => Math.min(least, wakeAt), Number.POSITIVE_INFINITY);
    if (Math.max(first, clock()) >= horizon) return;
    // Timers have whole seconds, and one that is due at once must not stop the clock.
    skippedMs += Math.max(1000, first - clock());
    for (const part of parts) {
      const due = [...part.timers.values()].filter(({ wakeAt }) => wakeAt <= clock()).map(({ key }) => key);
      part.runs.clear();
      part.add(due);
    }
  }

  const busy = (): boolean => parts.some(({ waiting }) => waiting.size > 0);
  for (;;) {
    for (const part of parts) {
      for (const effect of stage.fresh) part.add(part.prompter.keysAfter(effect));
      progress?.(`reading what ${part.actor.name} watches`);
      part.add(await part.prompter.resync(stage));
    }
    stage.fresh.clear();
    if (!busy()) wakeTimers();
    if (!busy()) break;
    for (const part of parts) {
      while (part.waiting.size > 0) {
        steps += await part.runBatch();
        progress?.(`${part.actor.name}: ${steps} steps run, ${part.waiting.size} to go`);
      }
    }
  }

  progress?.("");
  const { mask } = stage;
  const later = parts.flatMap(({ actor: { name: controller }, timers }) =>
    [...timers.values()]
      .filter(({ wrote }) => wrote)
      .map(({ key, wakeAt, notes }) => ({
        controller,
        key,
        at: timestamp(wakeAt),
        notes: notes.map((note) => mask.text(note)),
      })),
  );
  const errors = parts.flatMap(({ actor: { name: controller }, failures, prompter }) => [
    ...[...prompter.skipped].map((message) => ({ controller, message })),
    ...[...failures].map(([key, message]) => ({ controller, key, message: mask.text(message) })),
  ]);
  return {
    steps,
    ...changesOf(stage),
    later,
    errors: [...errors, ...[...stage.forbidden].map((message) => ({ message }))],
  };
}
