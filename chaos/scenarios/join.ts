import { setTimeout as sleep } from "node:timers/promises";
import { addClusters, clusterNames, schedule } from "../../local/fleet.ts";
import { type Context, PLACEMENT, startFleet } from "./scenario.ts";

const ADDON = "agent";
const JOINS = 3;
const LONGEST_SECONDS = 3;

/** Times clusters that join while the watcher is sending every key of a settled fleet. */
export default async function join(context: Context): Promise<void> {
  const { size = 3500, report } = context;
  const { hub, stack, clusters, install, reach } = await startFleet(context, size);
  const newcomers = clusterNames(JOINS, "newcomer");
  await addClusters(hub.admin, newcomers);
  await install(ADDON);
  await reach(ADDON, size);
  await stack.idle(300_000);
  for (const newcomer of newcomers) {
    stack.watcher.resync();
    await sleep(size);
    clusters.push(newcomer);
    const during = !stack.watcher.idle;
    const [seconds] = await Promise.all([reach(ADDON, clusters.length), schedule(hub.admin, PLACEMENT, clusters)]);
    const when = `${during ? "during" : "after"} a resync of ${size} clusters`;
    report(`A join ${when} took ${seconds.toFixed(1)} s.`, during && seconds <= LONGEST_SECONDS);
    await stack.idle(300_000);
  }
}
