import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { PurgeQueueCommand } from "@aws-sdk/client-sqs";
import { crdsFor } from "../../bench/crds.ts";
import { ClusterManagementAddOns, ManagedClusterAddOns } from "../../functions/addons/api/addon.ts";
import { ManagedClusters, Placements } from "../../functions/addons/api/cluster.ts";
import { AddOnTemplates } from "../../functions/addons/api/config.ts";
import addons from "../../functions/addons/controller.ts";
import propagation from "../../functions/propagation/controller.ts";
import { Policies } from "../../functions/propagation/resources.ts";
import { locateAsset } from "../../local/assets.ts";
import { startEmulator } from "../../local/emulator.ts";
import { destroy } from "../../local/faults/objects.ts";
import { applyManagement, applyTemplate, schedule } from "../../local/fleet.ts";
import { LocalHub } from "../../local/index.ts";
import { configure } from "../../shared/controller.ts";
import { ConfigMaps, type Hub } from "../../shared/index.ts";
import { DEFAULT_TUNING, queueDefinitions } from "../../shared/queues/topology.ts";
import { accountName, accounts, rbacManifests, WATCHER } from "../../shared/rbac.ts";
import type { Context } from "./scenario.ts";
import type { Orders, Sample } from "./watcher-process.ts";

const CONTROLLERS = [addons, propagation];
const KINDS = [
  ClusterManagementAddOns,
  AddOnTemplates,
  Placements,
  ManagedClusters,
  ManagedClusterAddOns,
  Policies,
  ConfigMaps,
];
const namespace = "default";
const SAMPLES = 30;
/** Each second brings objects of a name that was never used, and they live this long. */
const LIFETIME_SECONDS = 30;
const MOST_HEAP_GROWTH_MIB = 1;
const MOST_RESIDENT_GROWTH = 0.1;
const MOST_DESCRIPTOR_GROWTH = 2;

async function create(admin: Hub, name: string): Promise<void> {
  const metadata = { namespace, name };
  await applyTemplate(admin, name);
  await applyManagement(admin, name, { placements: [{ name }] });
  await admin.create(ManagedClusters, { metadata: { name }, spec: { hubAcceptsClient: true } });
  await schedule(admin, name, [name]);
  await admin.create(ManagedClusterAddOns, { metadata, spec: {} });
  await admin.create(ConfigMaps, { metadata });
  const resourceSelectors = [{ apiVersion: "v1", kind: "ConfigMap", name }];
  await admin.create(Policies, { metadata, spec: { resourceSelectors, placement: {} } });
}

/** Creates and deletes watched objects without end, and samples a watcher that runs in a process of its own. */
export default async function churn({ size: minutes = 30, report, defer }: Context): Promise<void> {
  const hub = await LocalHub.start({ crds: crdsFor(CONTROLLERS.flatMap(({ resources }) => resources)), audit: false });
  defer(() => hub.stop());
  const configured = await Promise.all(CONTROLLERS.map((controller) => configure(controller, {}, locateAsset)));
  await hub.apply(...rbacManifests(accounts(configured)));
  const controllers = CONTROLLERS.map(({ name }) => name);
  const queues = queueDefinitions(controllers, DEFAULT_TUNING);
  const { endpoint, queueUrl, sqs, stop } = await startEmulator(queues);
  defer(stop);
  const child = fork(join(import.meta.dirname, "watcher-process.ts"), { execArgv: ["--expose-gc"] });
  defer(() => child.kill());
  const ask = async (message: Orders | "sample"): Promise<Sample> => {
    child.send(message);
    return (await once(child, "message", { signal: AbortSignal.timeout(120_000) }))[0];
  };
  const { server, ca } = hub;
  await ask({
    controllers,
    server,
    ca,
    token: await hub.token(accountName(WATCHER)),
    endpoint,
    queuePrefix: queueUrl(""),
  });

  const samples: Sample[] = [];
  const started = performance.now();
  let round = 0;
  for (; samples.length < SAMPLES; round++) {
    const paced = sleep(1000);
    await create(hub.admin, `churn-${round}`);
    const old = { namespace, name: `churn-${round - LIFETIME_SECONDS}` };
    await Promise.all([paced, ...KINDS.map((resource) => destroy(hub.admin, resource, old))]);
    if (performance.now() - started < ((samples.length + 1) * minutes * 60_000) / SAMPLES) continue;
    const sample = await ask("sample");
    samples.push(sample);
    const { heapMiB, residentMiB, descriptors, sent, healthy } = sample;
    const memory = `heap ${heapMiB.toFixed(1)} MiB, resident ${residentMiB.toFixed(0)} MiB`;
    report(
      `${samples.length}/${SAMPLES}: ${memory}, ${descriptors} descriptors, ${sent} keys sent`,
      healthy && sent > 0,
    );
    for (const { name } of queues) await sqs.send(new PurgeQueueCommand({ QueueUrl: queueUrl(name) }));
  }

  // The first third is left out, since compiled code is still growing then.
  const mean = (field: "heapMiB" | "residentMiB" | "descriptors", from: number): number =>
    samples.slice(from, from + 5).reduce((sum, sample) => sum + sample[field], 0) / 5;
  const growth = (field: Parameters<typeof mean>[0]): number => mean(field, SAMPLES - 5) - mean(field, SAMPLES / 3);
  const [heap, resident, descriptors] = [growth("heapMiB"), growth("residentMiB"), growth("descriptors")];
  report(`${round} sets of ${KINDS.length + 1} objects were created in ${minutes} minutes.`);
  report(`The heap grew by ${heap.toFixed(2)} MiB.`, heap <= MOST_HEAP_GROWTH_MIB);
  report(
    `Resident memory grew by ${resident.toFixed(1)} MiB.`,
    resident <= MOST_RESIDENT_GROWTH * mean("residentMiB", 0),
  );
  report(`Descriptors grew by ${descriptors.toFixed(1)}.`, descriptors <= MOST_DESCRIPTOR_GROWTH);
}
