import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import controller from "../../functions/operator-policy/controller.ts";
import {
  MANAGED,
  OperatorDeployments,
  OperatorGroups,
  Policies,
  Subscriptions,
} from "../../functions/operator-policy/resources.ts";
import { LocalHub, waitFor } from "../../local/index.ts";
import { installBundle } from "../../local/olm/bundle.ts";
import { CATALOG } from "../../local/olm/catalog.ts";
import { Olm } from "../../local/olm/olm.ts";
import { type Hub, Namespaces, type ObjectName, timestamp } from "../../shared/index.ts";
import { crdsFor } from "../crds.ts";
import { type BenchOptions, peakMiB, Report, runHubstep, type Sample, SUBJECT } from "../harness.ts";

const name = "operator";
const CSV = "operator.v1";
const PACKAGE = { name, channels: { stable: [CSV] } };
const CHANGES = 5;
const REST_MS = 8000;

/** A healthy operator and its policy, in a namespace of their own. Every second policy is enforced. */
async function seed(admin: Hub, index: number): Promise<ObjectName> {
  const namespace = `team-${index}`;
  const metadata = { name, namespace };
  await admin.create(Namespaces, { metadata: { name: namespace } });
  await admin.create(OperatorGroups, { metadata });
  const subscription = await admin.create(Subscriptions, {
    metadata: { ...metadata, labels: { [MANAGED]: "" }, annotations: { [MANAGED]: `${namespace}.${name}` } },
    spec: {
      name,
      channel: "stable",
      source: CATALOG.name,
      sourceNamespace: CATALOG.namespace,
      installPlanApproval: "Manual",
    },
  });
  await admin.updateStatus(Subscriptions, {
    ...subscription,
    status: { currentCSV: CSV, installedCSV: CSV, lastUpdated: timestamp(Date.now()) },
  });
  await installBundle(admin, { csv: CSV, of: PACKAGE }, namespace);
  const remediationAction = index % 2 ? "enforce" : "inform";
  await admin.create(Policies, {
    metadata,
    spec: { remediationAction, complianceType: "musthave", upgradeApproval: "None", subscription: metadata },
  });
  return metadata;
}

/** Times `work` and counts hubstep's requests meanwhile. A step begins by getting its policy, or listing them all. */
async function observe(hub: LocalHub, work: () => Promise<unknown>): Promise<Sample> {
  const from = Date.now();
  await work();
  const to = Date.now();
  const requests = (await hub.audit()).filter(
    ({ user, verb, time }) => user === SUBJECT && verb !== "watch" && time >= from && time <= to,
  );
  const reads = requests.filter(({ write }) => !write);
  const begun = (verb: string): number =>
    reads.filter((each) => each.resource === Policies.plural && each.verb === verb).length;
  return {
    seconds: (to - from) / 1000,
    writes: requests.length - reads.length,
    "reads per step": reads.length / Math.max(1, begun("get") + begun("list")),
    "lists of policies": begun("list"),
  };
}

async function measureSize(report: Report, size: number): Promise<void> {
  const hub = await LocalHub.start({ crds: crdsFor(controller.resources) });
  const { admin } = hub;
  const start = (): ReturnType<typeof runHubstep> => runHubstep(hub, ["--controllers", controller.name]);
  let daemon: Awaited<ReturnType<typeof start>> | undefined;
  const add = async (row: string, work: () => Promise<unknown>): Promise<void> =>
    report.add(`${size} policies, ${row}`, {
      ...(await observe(hub, work)),
      "peak MiB": peakMiB(daemon?.pid ?? process.pid),
    });
  const verdict = (id: ObjectName, wanted: string): Promise<unknown> =>
    waitFor(`a verdict in ${id.namespace}`, async () => (await admin.get(Policies, id))?.status?.compliant === wanted, {
      intervalMs: 25,
    });
  const quiet = (): Promise<unknown> =>
    waitFor("a lull", async () => {
      const since = Date.now();
      await sleep(1000);
      // Routine rechecks never stop, but stay far below this rate.
      return (await hub.audit()).filter(({ user, time }) => user === SUBJECT && time >= since).length < 100;
    });
  try {
    await new Olm(admin).publish(PACKAGE);
    const ids = await pMap(Array.from({ length: size }).keys(), (index) => seed(admin, index), { concurrency: 16 });
    await add("start to all verdicts", async () => {
      daemon = await start();
      for (const id of ids) await verdict(id, "Compliant");
    });
    await quiet();
    for (const id of ids.slice(0, CHANGES)) {
      const policy = await admin.get(Policies, id);
      await add("policy changed", async () => {
        if (policy) await admin.patch(Policies, policy, { spec: { versions: ["operator.v2"] } });
        await verdict(id, "NonCompliant");
      });
    }
    for (const id of ids.slice(-CHANGES)) {
      const deployment = await admin.get(OperatorDeployments, id);
      await add("Deployment failed", async () => {
        if (deployment)
          await admin.updateStatus(OperatorDeployments, { ...deployment, status: { unavailableReplicas: 1 } });
        await verdict(id, "NonCompliant");
      });
    }
    await daemon?.stop();
    await add("restart and rest", async () => {
      daemon = await start();
      await Promise.all([sleep(REST_MS), quiet()]);
    });
  } finally {
    await daemon?.stop();
    await hub.stop();
  }
}

export default async function run({ sizes = [50, 500], runs }: BenchOptions): Promise<void> {
  const report = new Report();
  for (const size of sizes) for (let count = 0; count < runs; count++) await measureSize(report, size);
  report.print("OperatorPolicy");
}
