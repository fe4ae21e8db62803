import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { withControllers } from "./config.ts";
import { type HubFlags, KUBECONFIG_HELP } from "./hub.ts";
import { withStack } from "./stack.ts";
import { interrupted, type OutputFlags, plain, printJson, seconds, withOutput } from "./terminal.ts";

interface StatusFlags extends HubFlags, OutputFlags {
  watch?: boolean;
  interval: number;
  all?: boolean;
}

const CLEAR_SCREEN = "\u001b[H\u001b[2J";
/** Reading a large hub is work for it, so a watch rests this many times as long as a reading took. */
const REST_FACTOR = 3;

async function status(flags: StatusFlags): Promise<void> {
  const [{ findSources, survey }, { statusText }] = await Promise.all([
    import("./survey.ts"),
    import("./print-status.ts"),
  ]);
  const sources = await findSources(flags);
  if (!flags.watch) {
    const found = await survey(sources);
    const dead = [...found.controllers, ...found.relay].some(({ queue }) => queue?.deadLetters);
    process.exitCode = found.errors.length > 0 ? 2 : Number(dead);
    if (flags.output === "json") printJson(found);
    else console.log(statusText(found, flags.all));
    return;
  }
  void interrupted().then(() => process.exit(0));
  for (let shown = ""; ; ) {
    const started = performance.now();
    const found = await survey(sources);
    const text = flags.output === "json" ? JSON.stringify({ ...found, time: "" }) : statusText(found, flags.all);
    if (flags.output === "table" && process.stdout.isTTY) console.log(`${CLEAR_SCREEN}${found.time}\n${text}`);
    else if (text !== shown)
      console.log(flags.output === "json" ? plain(JSON.stringify(found)) : `${found.time}\n${text}\n`);
    shown = text;
    await sleep(Math.max(flags.interval * 1000, (performance.now() - started) * REST_FACTOR));
  }
}

export function declareStatus(program: Command): void {
  withOutput(withControllers(withStack(program.command("status").option("--kubeconfig <file>", KUBECONFIG_HELP))))
    .description("show queues, dead letters, pauses, rollouts, and whatever is held or stuck")
    .option("-w, --watch", "keep it up to date, until interrupted")
    .option("--interval <seconds>", "the least time between updates", seconds, 2)
    .option("--all", "cut no list short")
    .addHelpText(
      "after",
      "\nExamples:\n  hubstep status --watch\n  hubstep status --kubeconfig hub.kubeconfig --stack fleet-prod -o json\n\nExit codes: 0 no dead letters, 1 dead letters, 2 something could not be read.",
    )
    .action(status);
}
