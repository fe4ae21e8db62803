import pMap from "p-map";
import { FAULTS, type LocalHub, type Plan, type Story, stage, Violation } from "../local/index.ts";
import { Counts } from "../shared/telemetry.ts";
import type { Context } from "./scenarios/scenario.ts";

const SIDE_BY_SIDE = 6;
/** Steps that merge can leave a write out, so a crash point gets this many runs to come up in. */
const TRIES = 4;

export interface Sweep {
  stories: readonly Story[];
  crashes: boolean;
  seedsOf(story: Story): number[];
}

/** Runs `visit` for every story: side by side, but in turn where they share a scope. */
export async function eachStory(stories: readonly Story[], visit: (story: Story) => Promise<void>): Promise<void> {
  const inTurn = async (lane: Story[]): Promise<void> => {
    for (const story of lane) await visit(story);
  };
  await pMap(Map.groupBy(stories, ({ scope }) => scope).values(), inTurn, { concurrency: SIDE_BY_SIDE });
}

/** Reports a violation, so that the other runs go on. */
export function reporting(report: Context["report"]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof Violation)) throw error;
    report(error.message, false);
    return undefined;
  };
}

/** Plays each story clean, then once for each crash point and each seed. */
export async function sweep(hub: LocalHub, options: Sweep, report: Context["report"]): Promise<void> {
  const struck = new Counts();
  const passed = new Counts();
  await eachStory(options.stories, async (story) => {
    const started = performance.now();
    const staged = await stage(hub, story).catch(reporting(report));
    if (!staged) return;
    const run = (plan: Plan): Promise<ReadonlyMap<string, number> | undefined> =>
      staged.run(plan).then(({ faults }) => faults, reporting(report));
    const points = options.crashes ? staged.crashPoints : [];
    const seeds = options.seedsOf(story);
    report(`${story.name}: the clean run passed, with ${staged.crashPoints.length / 2} writes.`);
    const counts = { points: 0, seeds: 0 };
    for (const crash of points) {
      let faults = await run({ crash });
      for (let tries = 1; faults?.size === 0 && tries < TRIES; tries++) faults = await run({ crash });
      if (faults?.size === 0) report(`${story.name}: ${crash.write} did not come up again, to crash ${crash.when} it.`);
      if (faults?.size) counts.points++;
    }
    for (const seed of seeds) {
      const faults = await run({ seed });
      for (const [fault, count] of faults ?? []) struck.add(fault, count);
      if (faults) counts.seeds++;
    }
    await staged.stop();
    for (const [name, count] of Object.entries(counts)) passed.add(name, count);
    const seconds = ((performance.now() - started) / 1000).toFixed(0);
    const summary = `${counts.points} of ${points.length} crash points and ${counts.seeds} of ${seeds.length} schedules`;
    report(`${story.name}: ${summary} passed in ${seconds} s.`);
  });
  report(`In all, ${passed.get("points") ?? 0} crash points and ${passed.get("seeds") ?? 0} schedules passed.`);
  if (struck.size > 0) report(`Faults: ${FAULTS.map((fault) => `${fault} ×${struck.get(fault) ?? 0}`).join(", ")}.`);
}
