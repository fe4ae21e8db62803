import type { Command } from "commander";
import { type ConfigFlags, configFrom, withConfig } from "./config.ts";
import { interrupted, tell } from "./terminal.ts";

interface RunFlags extends ConfigFlags {
  kubeconfig: string;
}

async function run(flags: RunFlags): Promise<void> {
  const [{ controllers, tuning, file }, { kubeconfigConnection }, { checkHub }] = await Promise.all([
    configFrom(flags),
    import("../shared/hub/kubeconfig.ts"),
    import("../shared/hub/check.ts"),
  ]);
  const names = controllers.map(({ controller }) => controller.name);
  const connection = kubeconfigConnection(flags.kubeconfig);
  await checkHub(connection);
  const [{ startStack }, { jsonLog }, { announceRun }] = await Promise.all([
    import("../local/stack.ts"),
    import("../shared/telemetry.ts"),
    import("./local-runs.ts"),
  ]);
  const stopped = interrupted();
  const stack = await startStack({
    controllers,
    tuning,
    connect: () => connection,
    telemetry: { log: jsonLog(), publish: () => undefined },
    onMissing: (resources) => tell(`waiting for CRDs that the hub lacks: ${resources.join(", ")}`),
  });
  const withdraw = announceRun({ ...flags, config: file, controllers: names, endpoint: stack.emulator.endpoint });
  tell(`running ${names.join(", ")} against ${connection.server}, with queues at ${stack.emulator.endpoint}`);
  await stopped;
  withdraw();
  await stack.stop();
  process.exit(0);
}

export function declareRun(program: Command): void {
  withConfig(program.command("run"))
    .description("run the watcher, queues and handlers on this machine, until stopped")
    .requiredOption("--kubeconfig <file>", "the hub, and the identity to act as")
    .addHelpText(
      "after",
      "\nExamples:\n  hubstep run --kubeconfig hub.kubeconfig --controllers addons\n  hubstep run --kubeconfig hub.kubeconfig --config hubstep.yaml",
    )
    .action(run);
}
