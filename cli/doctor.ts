import type { Command } from "commander";
import type { DoctorFlags } from "./diagnose.ts";
import { withStack } from "./stack.ts";
import { type OutputFlags, printJson, seconds, table, withOutput } from "./terminal.ts";

async function doctor(flags: DoctorFlags & OutputFlags): Promise<void> {
  const [{ diagnose }, { withProgress }] = await Promise.all([import("./diagnose.ts"), import("../local/progress.ts")]);
  const checks = await withProgress("Checking", () => diagnose(flags));
  process.exitCode = checks.every(({ ok }) => ok) ? 0 : 1;
  if (flags.output === "json") printJson(checks);
  else
    table(
      checks.flatMap(({ check, ok, detail, mend }) => [
        [ok ? "ok" : "FAILED", check, detail],
        ...(mend ? [["", "", mend]] : []),
      ]),
    );
}

export function declareDoctor(program: Command): void {
  withOutput(withStack(program.command("doctor")))
    .description("check the hub, CRDs, permissions, tokens and a message's round trip")
    .option("--kubeconfig <file>", "an administrator of the hub (default for a local run: its own)")
    .option("--timeout <seconds>", "how long a round trip may take", seconds, 30)
    .addHelpText(
      "after",
      "\nExamples:\n  hubstep doctor --kubeconfig admin.kubeconfig\n  hubstep doctor --local\n\nExit codes: 0 all is well, 1 a check failed, 2 an error.",
    )
    .action(doctor);
}
