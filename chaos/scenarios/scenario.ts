import { crdsFor } from "../../bench/crds.ts";
import { ManagedClusterAddOns } from "../../functions/addons/api/addon.ts";
import addons from "../../functions/addons/controller.ts";
import { specHash } from "../../functions/addons/spec-hash.ts";
import { addClusters, applyManagement, applyTemplate, clusterNames, isReady, schedule } from "../../local/fleet.ts";
import { type Deployed, deploy, LocalHub, waitFor } from "../../local/index.ts";
import { observe } from "../../local/observe.ts";
import { startWorkAgent } from "../../local/work-agent.ts";

export interface Context {
  /** In place of the scenario's own number of clusters, or of minutes. */
  size: number | undefined;
  /** Prints a measurement. The command fails unless it `holds`. */
  report(measurement: string, holds?: boolean): void;
  /** Registers something to stop at the end, in reverse order. */
  defer(stop: () => unknown): void;
}

/** A long run in real time, on a hub of its own. */
export type Scenario = (context: Context) => Promise<void>;

export const PLACEMENT = "fleet";

export interface Fleet {
  hub: LocalHub;
  stack: Deployed;
  clusters: string[];
  install(addon: string, rolloutStrategy?: object): Promise<void>;
  /** Gives an add-on's template another image. */
  upgrade(addon: string): Promise<void>;
  /** On how many clusters an add-on has become ready with its latest template. */
  ready(addon: string): number;
  /** Resolves to the seconds that it took, from now. */
  reach(addon: string, count: number): Promise<number>;
}

/** A hub with selected clusters and their agents, and the add-on controller on the local stack at its default tuning. */
export async function startFleet({ defer }: Context, size: number): Promise<Fleet> {
  const hub = await LocalHub.start({ crds: crdsFor(addons.resources), audit: false });
  defer(() => hub.stop());
  const clusters = clusterNames(size);
  await addClusters(hub.admin, clusters);
  await schedule(hub.admin, PLACEMENT, clusters);
  const finished = new Map<string, { hash: string; clusters: Set<string | undefined> }>();
  const observer = await observe(hub, ManagedClusterAddOns, (addon) => {
    const latest = addon && finished.get(addon.metadata.name);
    if (latest && isReady(addon, latest.hash)) latest.clusters.add(addon.metadata.namespace);
  });
  const stack = await deploy(hub, { controllers: [addons] });
  for (const running of [observer, await startWorkAgent(hub), stack]) defer(() => running.stop());
  const ready = (addon: string): number => finished.get(addon)?.clusters.size ?? 0;
  let version = 0;
  const upgrade = async (addon: string): Promise<void> => {
    const template = await applyTemplate(hub.admin, addon, { image: `example.com/agent:${++version}` });
    finished.set(addon, { hash: specHash(template), clusters: new Set() });
  };
  return {
    ...{ hub, stack, clusters, ready, upgrade },
    async install(addon, rolloutStrategy) {
      await upgrade(addon);
      await applyManagement(hub.admin, addon, { placements: [{ name: PLACEMENT, rolloutStrategy }] });
    },
    async reach(addon, count) {
      const started = performance.now();
      await waitFor(`${addon} on ${count} clusters`, () => ready(addon) >= count, {
        timeoutMs: 900_000,
        intervalMs: 10,
      });
      return (performance.now() - started) / 1000;
    },
  };
}
