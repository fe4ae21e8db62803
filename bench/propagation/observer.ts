import { statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { type Binding, Bindings } from "../../functions/propagation/resources.ts";
import type { LocalHub } from "../../local/hub.ts";
import { observe } from "../../local/observe.ts";
import { waitFor } from "../../local/wait.ts";
import { Counts } from "../../shared/telemetry.ts";

const specSchema = z.object({
  placement: z.object({ clusterAffinity: z.object({ clusterNames: z.array(z.string()) }) }),
});

/** Follows the bindings with one watch, at the same cost to every subject. Gives their number on a cluster. */
export async function observeBindings(hub: LocalHub): Promise<{ placed(cluster: string): number; stop(): void }> {
  const counts = new Counts();
  const clusterOf = (binding: Binding | undefined): string =>
    specSchema.safeParse(binding?.spec).data?.placement.clusterAffinity.clusterNames.join() ?? "";
  const { stop } = await observe(hub, Bindings, (binding, before) => {
    counts.add(clusterOf(before), -1);
    counts.add(clusterOf(binding));
  });
  return { placed: (cluster) => counts.get(cluster) ?? 0, stop };
}

/** Longer than the watcher holds any event, so that nothing is still on its way. */
const QUIET_MS = 2500;

/** Waits until the hub gets no more requests, and returns when the last one came. */
export function untilQuiet(hub: LocalHub): Promise<number> {
  const from = Date.now();
  const last = (): number => Math.max(from, statSync(join(hub.directory, "audit.log")).mtimeMs);
  return waitFor("the hub to fall quiet", () => Date.now() - last() > QUIET_MS && last(), { timeoutMs: 900_000 });
}
