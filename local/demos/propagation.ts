import { setTimeout as sleep } from "node:timers/promises";
import controller from "../../functions/propagation/controller.ts";
import { report } from "../../functions/propagation/report.ts";
import { Bindings, Policies } from "../../functions/propagation/resources.ts";
import { Deployments, type Draft, sameJson } from "../../shared/index.ts";
import { type Deployed, deploy } from "../deploy.ts";
import { waitFor } from "../wait.ts";
import type { Demo, DemoContext } from "./demo.ts";

const namespace = "default";
const WORKLOADS = 20;

const placementOn = (cluster: string): object => ({ clusterAffinity: { clusterNames: [cluster] } });

function policy(cluster: string): Draft {
  const resourceSelectors = [{ apiVersion: "apps/v1", kind: "Deployment" }];
  const spec = { resourceSelectors, activationPreference: "Lazy", placement: placementOn(cluster) };
  return { metadata: { namespace, name: "shops" }, spec };
}

function workload(number: number, image: string): Draft {
  const labels = { app: `shop-${String(number).padStart(2, "0")}` };
  const template = { metadata: { labels }, spec: { containers: [{ name: "shop", image }] } };
  return {
    metadata: { namespace, name: labels.app },
    spec: { replicas: 2, selector: { matchLabels: labels }, template },
  };
}

async function run({ hub, say, defer }: DemoContext): Promise<void> {
  const { admin } = hub;
  const settings = controller.settings.parse({});
  let stack: Deployed | undefined;
  const start = async (): Promise<void> => {
    stack = await deploy(hub, { controllers: [controller] });
  };
  const stop = async (): Promise<void> => {
    await stack?.stop();
    stack = undefined;
  };
  defer(stop);

  async function on(cluster: string): Promise<number> {
    const bindings = await admin.list(Bindings, { namespace });
    return bindings.filter(({ spec }) => sameJson(spec?.placement, placementOn(cluster))).length;
  }

  async function show(moved: number): Promise<void> {
    const reached = async (): Promise<boolean> =>
      (await on("west")) === moved && (await on("east")) === WORKLOADS - moved;
    await waitFor(`${moved} workloads on west`, reached);
    await stack?.idle();
    if (!(await reached())) throw new Error(`${await on("west")} workloads moved, where ${moved} were edited`);
    const summary = (await report({ hub: admin, settings })).find(({ topic }) => topic === "lazy policies");
    const bar = "#".repeat(moved).padEnd(WORKLOADS, ".");
    say(`   [${bar}] east ${WORKLOADS - moved}, west ${moved}; ${summary?.message}\n`);
  }

  await start();
  say(`1. A lazy policy places ${WORKLOADS} new Deployments on the cluster east.`);
  await admin.apply(Policies, policy("east"));
  for (let number = 1; number <= WORKLOADS; number++) await admin.apply(Deployments, workload(number, "shop:1"));
  await show(0);

  say("2. The policy now says west. Nothing moves.");
  await admin.apply(Policies, policy("west"));
  // The watcher must have seen the change before its queues can be taken for drained.
  await sleep(500);
  await show(0);

  say("3. shop-01 gets a new image. It alone moves.");
  await admin.apply(Deployments, workload(1, "shop:2"));
  await show(1);

  say("4. hubstep stops and loses its queues. shop-02 is edited meanwhile. hubstep starts again.");
  await stop();
  await admin.apply(Deployments, workload(2, "shop:2"));
  await start();
  await show(2);

  say("Two workloads were edited, and two moved.");
}

const demo: Demo = {
  controller,
  inspect:
    "get resourcebindings -o custom-columns=NAME:.metadata.name,CLUSTERS:.spec.placement.clusterAffinity.clusterNames",
  run,
};
export default demo;
