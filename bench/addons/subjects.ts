import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import type { Management } from "../../functions/addons/api/addon.ts";
import type { Template } from "../../functions/addons/api/config.ts";
import type { Work } from "../../functions/addons/api/work.ts";
import type { LocalHub } from "../../local/hub.ts";
import { type Daemon, startDaemon } from "../../local/process.ts";
import { waitFor } from "../../local/wait.ts";
import { Hub } from "../../shared/hub/client.ts";
import { httpTransport } from "../../shared/hub/transport.ts";
import { peakMiB, runHubstep, runPeer, type Sample, subjectToken } from "../harness.ts";
import { Floor } from "./floor.ts";
import type { Shape } from "./workload.ts";

export type SubjectName = "floor" | "reading floor" | "hubstep" | "peer";

/** The shell command that starts upstream's add-on manager against `$KUBECONFIG`. */
export const PEER = process.env.HUBSTEP_PEER_ADDONS;

/** Whatever is doing the add-on manager's job. */
export interface Subject {
  pids: number[];
  /** Only the floor must be told what to do, and what the agents answer. */
  deploy?(addons: readonly [Management, Template][], clusters: readonly string[]): Promise<unknown>;
  seen?(work: Work): void;
  /** Begins a phase. The result gives the subject's own figures at its end. */
  usage?(objects: number): Promise<() => Promise<Sample>>;
  stop(): unknown;
}

function ofDaemon({ pid, stop }: Daemon): Subject {
  return { pids: [pid], stop, usage: async () => async () => ({ "peak MiB": peakMiB(pid) }) };
}

async function startFloor(hub: LocalHub, reads: boolean): Promise<Subject> {
  const floor = new Floor(new Hub(httpTransport(hub.connect(await subjectToken(hub)))), { reads });
  return {
    pids: [],
    deploy: (addons, clusters) =>
      Promise.all(
        addons.flatMap(([management, template]) => clusters.map((each) => floor.deploy(management, template, each))),
      ),
    seen: (work) => floor.seen(work),
    stop: () => undefined,
  };
}

async function startInstrumented(hub: LocalHub, { instrument = "counted", tuning = {} }: Shape): Promise<Subject> {
  const kubeconfig = await hub.writeKubeconfig("subject", await subjectToken(hub));
  const file = join(hub.directory, "meters.json");
  const args = [join(import.meta.dirname, "instrumented.ts"), kubeconfig, file, instrument, JSON.stringify(tuning)];
  const daemon = await startDaemon(process.execPath, args, { logFile: `${file}.log` });
  const written = (): Promise<boolean> => waitFor("the meters", () => daemon.check() ?? existsSync(file));
  const read = async (): Promise<Record<string, number>> => {
    rmSync(file);
    process.kill(daemon.pid, "SIGUSR2");
    await written();
    return z.record(z.string(), z.number()).parse(JSON.parse(readFileSync(file, "utf8")));
  };
  await written();
  return {
    ...ofDaemon(daemon),
    async usage(objects) {
      await read();
      return async () => {
        const { longest = 0, ...totals } = await read();
        const each = Object.entries(totals).map(([name, total]) => [`${name} each`, total / objects]);
        return { "peak MiB": peakMiB(daemon.pid), ...Object.fromEntries(each), "longest invocation s": longest };
      };
    },
  };
}

export async function startSubject(name: SubjectName, hub: LocalHub, shape: Shape): Promise<Subject> {
  if (name === "floor" || name === "reading floor") return startFloor(hub, name !== "floor");
  if (name === "peer") return ofDaemon(await runPeer(hub, PEER ?? ""));
  if (shape.instrument) return startInstrumented(hub, shape);
  const config = join(hub.directory, "hubstep.yaml");
  writeFileSync(config, JSON.stringify({ controllers: { addons: {} }, tuning: shape.tuning ?? {} }));
  return ofDaemon(await runHubstep(hub, ["--config", config]));
}
