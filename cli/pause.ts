import type { Command } from "commander";
import { withConfigFile } from "./config.ts";
import { withHub } from "./hub.ts";
import type { PauseFlags, PauseOutcome } from "./pausing.ts";
import { type OutputFlags, plain, printJson, withOutput } from "./terminal.ts";

async function pause(argument: string, flags: PauseFlags & OutputFlags): Promise<void> {
  const outcome = await (await import("./pausing.ts")).pause(argument, flags);
  const { subject, server, changed } = outcome;
  if (flags.output === "json") printJson(outcome);
  else
    console.log(
      plain(
        `${changed ? "Paused" : "Already paused:"} ${subject} on ${server}. No new write starts until hubstep resume.`,
      ),
    );
}

async function printResumed({ subject, server, changed, pauses }: PauseOutcome): Promise<void> {
  const { describePause } = await import("../shared/runtime/pauses.ts");
  console.log(plain(changed ? `Resumed ${subject} on ${server}.` : `There is no pause of ${subject} on ${server}.`));
  for (const each of pauses) console.log(plain(`  ${describePause(each)}`));
}

async function resume(argument: string | undefined, flags: PauseFlags & OutputFlags): Promise<void> {
  const outcome = await (await import("./pausing.ts")).resume(argument, flags);
  if (flags.output === "json") printJson(outcome);
  else await printResumed(outcome);
}

function declare(program: Command, name: string): Command {
  return withOutput(withConfigFile(withHub(program.command(name)))).option(
    "-n, --namespace <name>",
    "the object's namespace",
  );
}

export function declarePause(program: Command): void {
  declare(program, "pause")
    .description("stop the writes of a controller, or those to an object and what it drives")
    .argument("<controller|KIND/NAME>")
    .option("--reason <text>", "shown by status and explain")
    .addHelpText(
      "after",
      '\nExamples:\n  hubstep pause addons --reason "bad placement edit"\n  hubstep pause clustermanagementaddon/log-shipper\n  hubstep pause managedclusteraddon/log-shipper -n edge-1\n\nExit codes: 0 it is paused, 2 an error.',
    )
    .action(pause);
}

export function declareResume(program: Command): void {
  declare(program, "resume")
    .description("end a pause, and catch up with what changed meanwhile")
    .argument("[controller|KIND/NAME]")
    .option("--all", "end every pause")
    .addHelpText(
      "after",
      "\nExamples:\n  hubstep resume addons\n  hubstep resume managedclusteraddon/log-shipper -n edge-1\n  hubstep resume --all\n\nExit codes: 0 it has no pause of its own, 2 an error.",
    )
    .action(resume);
}
