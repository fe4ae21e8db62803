import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { ManagedClusterAddOns } from "../../functions/addons/api/addon.ts";
import controller from "../../functions/addons/controller.ts";
import { addClusters, applyManagement, applyTemplate, clusterNames, isReady, schedule } from "../../local/fleet.ts";
import { LocalHub } from "../../local/hub.ts";
import { observe } from "../../local/observe.ts";
import { waitFor } from "../../local/wait.ts";
import { startWorkAgent } from "../../local/work-agent.ts";
import { crdsFor } from "../crds.ts";
import { type BenchOptions, cpuSeconds, Report, runHubstep, type Sample } from "../harness.ts";

/** Set `HUBSTEP_CLI` to dist/cli/main.js to time the package, which need not strip types as it starts. */
const CLI = process.env.HUBSTEP_CLI || join(import.meta.dirname, "../../cli/main.ts");
const ADDON = "agent";
/** Loaded before the command, to say what it used as it exits. */
const USAGE = `data:text/javascript,import{writeSync}from"node:fs";process.on("exit",()=>writeSync(3,JSON.stringify(process.resourceUsage())))`;

/** Runs a command from start to exit, as a user would, and checks that it did its job. */
async function command(args: readonly string[], expected: RegExp, hub?: LocalHub): Promise<Sample> {
  const [started, hubCpu] = [performance.now(), cpuSeconds(hub?.pids ?? [])];
  const child = spawn(process.execPath, ["--import", USAGE, CLI, ...args], {
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  const outputs = child.stdio.slice(1).map((stream) => text(stream as NodeJS.ReadableStream));
  await once(child, "close");
  const seconds = (performance.now() - started) / 1000;
  const [stdout = "", stderr, usage = ""] = await Promise.all(outputs);
  if (!expected.test(stdout)) throw new Error(`hubstep ${args.join(" ")} printed: ${stdout.slice(-2000)}${stderr}`);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(usage) as NodeJS.ResourceUsage;
  return {
    seconds,
    "own CPU s": (userCPUTime + systemCPUTime) / 1e6,
    ...(hub && { "hub CPU s": cpuSeconds(hub.pids) - hubCpu }),
    "peak MiB": maxRSS / 1024,
  };
}

async function install(hub: LocalHub, clusters: readonly string[]): Promise<void> {
  const ready = new Set<string | undefined>();
  const agent = await startWorkAgent(hub);
  const observer = await observe(hub, ManagedClusterAddOns, (addon) => {
    if (addon && isReady(addon)) ready.add(addon.metadata.namespace);
  });
  await applyTemplate(hub.admin, ADDON);
  await applyManagement(hub.admin, ADDON, { placements: [{ name: "fleet" }] });
  await waitFor("every add-on", () => ready.size === clusters.length, { timeoutMs: 1_800_000 });
  observer.stop();
  agent.stop();
}

async function onFleet(report: Report, size: number, runs: number): Promise<void> {
  const hub = await LocalHub.start({ crds: crdsFor(controller.resources), audit: false });
  const stops: (() => unknown)[] = [() => hub.stop()];
  try {
    const clusters = clusterNames(size);
    await addClusters(hub.admin, clusters);
    await schedule(hub.admin, "fleet", clusters);
    const run = await runHubstep(hub, ["--controllers", "addons"]);
    stops.unshift(() => run.stop());
    await install(hub, clusters);
    const here = ["--kubeconfig", hub.kubeconfig];
    const local = ["--local", /queues at (\S+)/.exec(await readFile(run.logFile, "utf8"))?.[1] ?? ""];
    const settled = (): Promise<unknown> =>
      command(["status", ...here], /addons +no +0 +0 [\s\S]* (\d+)\/\1 /).catch(() => undefined);
    await waitFor("the queues to drain", settled, { timeoutMs: 600_000, intervalMs: 1000 });
    const time = async (row: string, args: string[], expected: RegExp, repeats = runs): Promise<void> => {
      for (let turn = 0; turn < repeats; turn++) {
        report.add(`${size} clusters, ${row}`, await command(args, expected, hub));
      }
    };
    const reads = async (state: string, plan: RegExp): Promise<void> => {
      const addon = ["explain", `managedclusteraddon/${ADDON}`, "-n", clusters.at(-1) ?? "", ...here];
      await time(`${state}, explain one add-on`, addon, /next step/);
      await time(`${state}, explain the fleet`, ["explain", `clustermanagementaddon/${ADDON}`, ...here], /next step/);
      await time(`${state}, status`, ["status", ...here], /rollouts/);
      await time(`${state}, plan`, ["plan", ...here], plan);
    };
    await reads("converged", /No changes/);
    await time("doctor", ["doctor", ...local], /ok +round trip/, 1);
    await time("retry", ["retry", "addons", `addon/${ADDON}`, ...local], /^Sent/, 1);
    await time("pause", ["pause", "addons", ...here], /^Paused/, 1);
    await applyTemplate(hub.admin, ADDON, { image: "example.com/agent:2" });
    await reads("before an upgrade", new RegExp(`ManifestWork +0 +${size} +0`));
    await time("resume", ["resume", "addons", ...here], /^Resumed/, 1);
  } finally {
    for (const stop of stops) await stop();
  }
}

/** Each command from start to exit, with one add-on on every cluster. */
export default async function run({ sizes = [100, 3500], runs }: BenchOptions): Promise<void> {
  const report = new Report();
  for (let turn = 0; turn < Math.max(5, runs); turn++) report.add("--help", await command(["--help"], /^Usage/));
  report.add("rbac", await command(["rbac"], /kind: ClusterRole/));
  for (const size of sizes) await onFleet(report, size, runs);
  report.print("Commands");
}
