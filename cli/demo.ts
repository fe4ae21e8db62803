import { Argument, type Command } from "commander";
import type { Demo } from "../local/demos/demo.ts";
import { interrupted } from "./terminal.ts";

const DEMOS = {
  addons: () => import("../local/demos/addons.ts"),
  propagation: () => import("../local/demos/propagation.ts"),
  "operator-policy": () => import("../local/demos/operator-policy.ts"),
  "hub-installer": () => import("../local/demos/hub-installer.ts"),
} satisfies Record<string, () => Promise<{ default: Demo }>>;

async function demo(name: keyof typeof DEMOS): Promise<void> {
  const [{ default: story }, { LocalHub, findProgram, generateCrd }, { withProgress }] = await Promise.all([
    DEMOS[name](),
    import("../local/index.ts"),
    import("../local/progress.ts"),
  ]);
  for (const program of ["etcd", "kube-apiserver"] as const) await findProgram(program);
  const kubectl = process.stdin.isTTY && process.stdout.isTTY ? await findProgram("kubectl") : undefined;
  const crds = story.controller.resources.map((resource) => generateCrd(resource));
  const hub = await withProgress("Starting a throwaway hub", () => LocalHub.start({ crds, audit: false }));
  const stopped = interrupted();
  const stops: (() => unknown)[] = [() => hub.stop()];
  const play = async (): Promise<void> => {
    await story.run({ hub, say: console.log, defer: (stop) => stops.unshift(stop) });
    if (!kubectl) return;
    console.log("\nThe hub and hubstep stay up until you press Ctrl-C. From another terminal:\n");
    console.log(`  export KUBECONFIG=${hub.kubeconfig}\n  ${kubectl} ${story.inspect}`);
    await stopped;
  };
  try {
    await Promise.race([play(), stopped]);
  } finally {
    for (const stop of stops) await stop();
  }
  process.exit(0);
}

export function declareDemo(program: Command): void {
  program
    .command("demo")
    .description("watch a controller at work on a throwaway hub")
    .addArgument(new Argument("[controller]").choices(Object.keys(DEMOS)).default("addons"))
    .addHelpText("after", "\nExamples:\n  hubstep demo\n  hubstep demo propagation")
    .action(demo);
}
