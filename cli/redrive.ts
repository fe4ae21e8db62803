import { type Command, Option } from "commander";
import type { RedriveOptions } from "./dead-letters.ts";
import { findStack, type StackFlags, withStack } from "./stack.ts";
import { type OutputFlags, printJson, table, tell, withOutput } from "./terminal.ts";

async function run(controller: string | undefined, flags: StackFlags & OutputFlags & RedriveOptions): Promise<void> {
  const [stack, { requireController }, { redrive }, { withProgress }] = await Promise.all([
    findStack(flags),
    import("./stack-queues.ts"),
    import("./dead-letters.ts"),
    import("../local/progress.ts"),
  ]);
  if (controller !== undefined) requireController(stack, controller);
  const letters = await withProgress(`Reading the dead letters of ${stack.description}`, () =>
    redrive(stack, { ...flags, controller }),
  );
  const kept = letters.filter(({ action }) => action === "kept").length;
  process.exitCode = kept > 0 ? 1 : 0;
  if (flags.output === "json") printJson(letters);
  else if (letters.length === 0) console.log("There are no dead letters.");
  else {
    const rows = letters.map((each) => [
      each.controller ?? "-",
      each.key ?? each.body.slice(0, 60),
      each.action,
      each.reason,
    ]);
    table([["CONTROLLER", "KEY", "ACTION", "CAUSE"], ...rows]);
  }
  if (kept > 0 && !flags.dryRun) tell(`${kept} malformed messages were kept: --discard-malformed deletes them`);
}

export function declareRedrive(program: Command): void {
  withOutput(withStack(program.command("redrive")))
    .description("list dead letters with their causes, and resend them with their attempts reset")
    .argument("[controller]", "only this controller's")
    .option("--dry-run", "only list them")
    .addOption(new Option("--discard-malformed", "delete the messages that cannot be resent").conflicts("dryRun"))
    .addHelpText(
      "after",
      "\nExamples:\n  hubstep redrive --dry-run\n  hubstep redrive addons\n\nExit codes: 0 none is left, 1 some are left, 2 an error.",
    )
    .action(run);
}
