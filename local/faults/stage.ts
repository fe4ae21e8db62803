import type { LocalHub } from "../hub.ts";
import type { CrashPoint, Plan } from "./injector.ts";
import { buildRig } from "./rig.ts";
import type { Story } from "./story.ts";
import { type Outcome, Trial } from "./trial.ts";

const TRACE_LINES = 25;

/** A run broke a guarantee. The message has its seed or crash point, and a short trace. */
export class Violation extends Error {
  override name = "Violation";
  readonly problem: string;

  constructor(story: Story, { seed, crash }: Plan, { problem = "", trace }: Outcome) {
    const which = [story.name, seed !== undefined && `seed ${seed}`, crash && `crash ${crash.when} ${crash.write}`];
    const shown = trace.filter((line, index) => line.includes("FAULT") || index >= trace.length - TRACE_LINES);
    super([`${which.filter(Boolean).join(", ")}: ${problem}`, ...shown].join("\n"));
    this.problem = problem;
  }
}

export interface StageOptions {
  /** How long, in real time, the hub may stay unchanged before a run gives up on it. 20 s by default. */
  patienceMs?: number;
}

export interface Stage {
  /** Before and after each write of the clean run. */
  crashPoints: CrashPoint[];
  /** Plays the story again, and throws a `Violation` if it goes wrong. Await one run before starting the next. */
  run(plan: Plan, options?: StageOptions): Promise<Outcome>;
  /** Deletes the story's objects, and ends its watcher and queues. */
  stop(): Promise<void>;
}

/** Plays a story once without faults, which gives its crash points and the state that every other run must reach. */
export async function stage(hub: LocalHub, story: Story, defaults: StageOptions = {}): Promise<Stage> {
  const rig = await buildRig(hub, story);
  let clean: Outcome | undefined;
  async function run(plan: Plan, { patienceMs = 20_000 } = defaults): Promise<Outcome> {
    const outcome = await new Trial(rig, plan, patienceMs).judge(clean?.state);
    if (outcome.problem) throw new Violation(story, plan, outcome);
    return outcome;
  }
  try {
    clean = await run({});
  } catch (error) {
    await rig.stop();
    throw error;
  }
  const crashPoints = clean.writes.flatMap((write): CrashPoint[] => [
    { write, when: "before" },
    { write, when: "after" },
  ]);
  return { crashPoints, run, stop: rig.stop };
}
