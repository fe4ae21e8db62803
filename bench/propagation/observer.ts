import { statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { Bindings } from "../../functions/propagation/resources.ts";
import { Stream } from "../../functions/watcher/stream.ts";
import type { LocalHub } from "../../local/hub.ts";
import { Recorder } from "../../local/recorder.ts";
import { waitFor } from "../../local/wait.ts";
import { Counts } from "../../shared/telemetry.ts";
import { NAMESPACE } from "./workload.ts";

const specSchema = z.object({
  placement: z.object({ clusterAffinity: z.object({ clusterNames: z.array(z.string()) }) }),
});

/** Follows the bindings with one watch, at the same cost to every subject. Gives their number on a cluster. */
export function observeBindings(hub: LocalHub, signal: AbortSignal): (cluster: string) => number {
  const clusters = new Map<string, string>();
  const counts = new Counts();
  const stream = new Stream({
    resource: Bindings,
    selection: { namespace: NAMESPACE },
    reader: hub.admin,
    connection: hub.connection,
    log: new Recorder().log,
    signal,
    watchSeconds: 3600,
    room: async () => undefined,
    upsert(id, { spec }) {
      const cluster = specSchema.safeParse(spec).data?.placement.clusterAffinity.clusterNames.join() ?? "";
      counts.add(clusters.get(id) ?? "", -1);
      counts.add(cluster);
      clusters.set(id, cluster);
    },
    remove: () => undefined,
    listed: () => undefined,
    onState: () => undefined,
  });
  void stream.run();
  return (cluster) => counts.get(cluster) ?? 0;
}

/** Longer than the watcher holds any event, so that nothing is still on its way. */
const QUIET_MS = 2500;

/** Waits until the hub gets no more requests, and returns when the last one came. */
export function untilQuiet(hub: LocalHub): Promise<number> {
  const from = Date.now();
  const last = (): number => Math.max(from, statSync(join(hub.directory, "audit.log")).mtimeMs);
  return waitFor("the hub to fall quiet", () => Date.now() - last() > QUIET_MS && last(), { timeoutMs: 900_000 });
}
