import controller from "../../functions/propagation/controller.ts";
import { LocalHub } from "../../local/hub.ts";
import type { Daemon } from "../../local/process.ts";
import { waitFor } from "../../local/wait.ts";
import { Hub } from "../../shared/hub/client.ts";
import { httpTransport } from "../../shared/hub/transport.ts";
import { crdsFor } from "../crds.ts";
import { type BenchOptions, measure, peakMiB, Report, runHubstep, runPeer, subjectToken } from "../harness.ts";
import { floorProbe } from "../propagation/floor.ts";
import { observeBindings, untilQuiet } from "../propagation/observer.ts";
import { applyPolicies, createTemplates, type Shape, type Stage } from "../propagation/workload.ts";

/** A shell command that runs Karmada's controller manager. docs/propagation.md gives one. */
const PEER = process.env.HUBSTEP_PEER_PROPAGATION;
/** Runs only the cases whose name matches, such as `1 policy, (floor|hubstep)`. */
const ONLY = new RegExp(process.env.HUBSTEP_BENCH_ONLY ?? "");

type Subject = "floor" | "hubstep" | "peer";

async function runCase(hub: LocalHub, shape: Shape, subject: Subject, record: Report["add"]): Promise<void> {
  const templates = await createTemplates(hub, shape);
  const client = new Hub(httpTransport(hub.connect(await subjectToken(hub))));
  const floor = subject === "floor" ? floorProbe(client, templates) : undefined;
  const { placed, stop } = await observeBindings(hub);
  let daemon: Daemon | undefined;
  const start = async (): Promise<Daemon> =>
    subject === "peer" ? runPeer(hub, PEER ?? "") : runHubstep(hub, ["--controllers", "propagation"]);

  /** The time runs until `cluster` has every binding, or else to the last request. The rest counts all requests. */
  async function phase(name: string, act: () => Promise<unknown>, cluster?: string): Promise<void> {
    let seconds = 0;
    const pids = daemon ? [daemon.pid] : [];
    const sample = await measure({ hub, pids, objects: shape.size }, async () => {
      const from = Date.now();
      await act();
      const done = (): boolean => {
        daemon?.check();
        return !cluster || placed(cluster) === shape.size;
      };
      await waitFor(name, done, { timeoutMs: 3_600_000, intervalMs: 10 });
      const arrived = Date.now();
      const quiet = floor ? arrived : await untilQuiet(hub);
      seconds = ((cluster ? arrived : quiet) - from) / 1000;
    });
    record(name, { ...sample, seconds, ...(daemon && { "peak MiB": peakMiB(daemon.pid) }) });
  }

  const change = (stage: Stage) => (): Promise<void> => floor?.(stage.cluster) ?? applyPolicies(hub, shape, stage);
  try {
    daemon = floor ? undefined : await start();
    await untilQuiet(hub);
    await phase("bind", change({ cluster: "a" }), "a");
    await phase("refresh", change({ cluster: "b" }), "b");
    if (subject !== "hubstep") return;
    await phase("lazy change", change({ cluster: "c", lazy: true }));
    await daemon?.stop();
    daemon = undefined;
    await phase("restart and resync", async () => {
      daemon = await start();
    });
    if (placed("b") !== shape.size) throw new Error("a lazy change was activated");
  } finally {
    stop();
    await daemon?.stop();
  }
}

export default async function propagation({ sizes = [1000, 3000, 10_000], runs }: BenchOptions): Promise<void> {
  const report = new Report();
  const subjects: Subject[] = PEER ? ["floor", "hubstep", "peer"] : ["floor", "hubstep"];
  for (const shape of sizes.flatMap((size) => [1, 100].map((policies) => ({ size, policies })))) {
    for (const subject of Array.from({ length: runs }, () => subjects).flat()) {
      const name = `${shape.size} Deployments, ${shape.policies} ${shape.policies > 1 ? "policies" : "policy"}, ${subject}`;
      // The floor reads no policy, so one figure serves both shapes.
      if (!ONLY.test(name) || (subject === "floor" && shape.policies > 1)) continue;
      const hub = await LocalHub.start({ crds: crdsFor(controller.resources) });
      try {
        await runCase(hub, shape, subject, (phase, sample) => report.add(`${name}: ${phase}`, sample));
      } finally {
        await hub.stop();
      }
    }
  }
  report.print("Propagation");
}
