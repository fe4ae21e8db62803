import { type Command, Option } from "commander";
import type { BootstrapFlags } from "./bootstrap-hub.ts";
import { withConfigFile } from "./config.ts";

export function declareBootstrap(program: Command): void {
  withConfigFile(program.command("bootstrap"))
    .description("give a deployed stack its accounts on the hub and its first tokens; harmless to repeat")
    .requiredOption("--kubeconfig <file>", "an administrator of the hub")
    .option("--propose", "change nothing: only print the settings that the hub's contents call for")
    .addOption(new Option("--revoke", "replace every token, and revoke the old ones now").conflicts("propose"))
    .option("--tunnel", "the kubeconfig reaches the config file's hub by another address")
    .addHelpText(
      "after",
      "\nExamples:\n  hubstep bootstrap --kubeconfig admin.kubeconfig --propose\n  hubstep bootstrap --kubeconfig admin.kubeconfig\n\nExit codes: 0 done, 1 a role waits for its namespace, 2 an error.",
    )
    .action(async (flags: BootstrapFlags) => (await import("./bootstrap-hub.ts")).bootstrap(flags));
}
