import { Argument, Command, Option } from "commander";
import * as z from "zod";
import type { Story } from "../local/index.ts";
import { checkGuards } from "./guards.ts";
import { hubFor } from "./hub.ts";
import type { Context, Scenario } from "./scenarios/scenario.ts";
import { STORIES } from "./stories/index.ts";
import { sweep } from "./sweep.ts";
import { reinstallCrds, restartApiServer } from "./upheavals.ts";

const PARTS = ["crashes", "schedules", "guards", "restart", "crds"];
const SCENARIOS = ["outage", "failing-addon", "join", "churn"];

function count(text: string): number {
  const parsed = z.coerce.number().int().positive().safeParse(text);
  return parsed.data ?? program.error(`error: expected a positive whole number, not "${text}"`);
}

const program: Command = new Command("npm run chaos --")
  .description(`Runs ${PARTS.join(", ")}. The long scenarios run only when named: ${SCENARIOS.join(", ")}.`)
  .addArgument(new Argument("[parts...]").choices([...PARTS, ...SCENARIOS]))
  .addOption(new Option("--story <names...>", "only these stories").choices(STORIES.map(({ name }) => name)))
  .option("--seed <number>", "only this schedule, such as one that failed", count)
  .option("--schedules <count>", "how many schedules the stories share", count, 500)
  .option("--from <number>", "their first seed", count, 1)
  .option("--size <count>", "a scenario's clusters, or the minutes of churn", count);
program.parse();
const options = program.opts<{ story?: string[]; seed?: number; schedules: number; from: number; size?: number }>();
const { seed, schedules, from, size } = options;
const defaults = seed ? ["schedules"] : PARTS;
const parts = new Set(program.args.length > 0 ? program.args : defaults);
const stories = STORIES.filter(({ name }) => options.story?.includes(name) ?? true);

let failures = 0;

function report(line: string, holds = true): void {
  if (!holds) failures++;
  console.log(holds ? line : `FAILED: ${line}`);
}

/** Seeds are dealt round the controllers, and each one's round its stories. */
function seedsOf(story: Story): number[] {
  const hands = [...Map.groupBy(stories, ({ controller }) => controller).values()];
  const isDealt = (each: number): boolean => {
    const hand = hands[each % hands.length] ?? [];
    return hand[Math.floor(each / hands.length) % hand.length] === story;
  };
  const all = Array.from({ length: parts.has("schedules") ? schedules : 0 }, (_, index) => from + index);
  return seed ? [seed] : all.filter(isDealt);
}

if (PARTS.some((part) => parts.has(part))) {
  const hub = await hubFor(stories);
  const crashes = parts.has("crashes");
  if (crashes || parts.has("schedules")) await sweep(hub, { stories, crashes, seedsOf }, report);
  if (parts.has("guards")) await checkGuards(hub, stories, report);
  if (parts.has("restart")) await restartApiServer(hub, stories, report);
  if (parts.has("crds")) await reinstallCrds(hub, stories, report);
  await hub.stop();
}

for (const name of SCENARIOS.filter((each) => parts.has(each))) {
  const stops: (() => unknown)[] = [];
  const context: Context = { size, report, defer: (stop) => stops.unshift(stop) };
  const scenario: { default: Scenario } = await import(`./scenarios/${name}.ts`);
  await scenario.default(context);
  for (const stop of stops) await stop();
}

console.log(failures > 0 ? `${failures} failed.` : "All passed.");
if (failures > 0 && parts.has("schedules")) console.log("To repeat one: npm run chaos -- --story NAME --seed NUMBER");
process.exit(failures > 0 ? 1 : 0);
