/** The monthly cost of an idle hub with one add-on, from what the deployed bundles are seen to do. */
import { randomUUID } from "node:crypto";
import { SendMessageCommand } from "@aws-sdk/client-sqs";
import * as z from "zod";
import addons from "../../functions/addons/controller.ts";
import { withBootstrapped } from "../../infra/emulation/bootstrapped.ts";
import type { Cloud } from "../../infra/emulation/cloud.ts";
import { mappingsOf } from "../../infra/emulation/resources.ts";
import {
  addClusters,
  applyManagement,
  applyTemplate,
  clusterNames,
  isReady,
  listAddons,
  schedule,
} from "../../local/fleet.ts";
import { LocalHub, waitFor } from "../../local/index.ts";
import { startWorkAgent } from "../../local/work-agent.ts";
import { HEARTBEAT_KEY } from "../../shared/runtime/probes.ts";
import { crdsFor } from "../crds.ts";
import { type BenchOptions, Report, type Sample } from "../harness.ts";

/** US dollars in us-east-1, in January 2027, with no free tier. */
const PRICE = {
  fifoRequest: 0.5e-6,
  standardRequest: 0.4e-6,
  invocation: 0.2e-6,
  gbSecond: 0.0000133334,
  vcpuHour: 0.03238,
  gbHour: 0.00356,
  secret: 0.4,
  secretCall: 0.05e-4,
  metric: 0.3,
  alarm: 0.1,
  logByte: 0.5e-9,
};
const HOURS = 730;
/** Not measured: the network time of an invocation, the lines that Lambda logs for it, and Lambda's idle long polls. */
const ASSUMED = { networkMs: 100, platformLogBytes: 400, pollsPerHour: 5 * 180 };

interface Usage {
  dollars: number;
  messages: number;
  invocations: number;
  requests: number;
}

const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);

function priceOfCall({ action, resource }: { action: string; resource: string }): number {
  if (!action.startsWith("sqs:")) return PRICE.secretCall;
  return resource.endsWith(".fifo") ? PRICE.fifoRequest : PRICE.standardRequest;
}

/** What the stack uses from the start of `work` until it is quiet again. */
async function usageOf(cloud: Cloud, work: () => Promise<unknown>): Promise<Usage> {
  const from = { calls: cloud.gateway.calls.length, invocations: cloud.invocations.length, lines: cloud.lines.length };
  await work();
  await cloud.idle();
  const calls = cloud.gateway.calls.slice(from.calls);
  const invocations = cloud.invocations.slice(from.invocations);
  const gbSeconds = sum(invocations.map(({ ms, memoryMiB }) => ((ms + ASSUMED.networkMs) / 1000) * (memoryMiB / 1024)));
  const logBytes =
    sum(cloud.lines.slice(from.lines).map(({ length }) => length)) + invocations.length * ASSUMED.platformLogBytes;
  return {
    dollars:
      sum(calls.map(priceOfCall)) +
      invocations.length * PRICE.invocation +
      gbSeconds * PRICE.gbSecond +
      logBytes * PRICE.logByte,
    messages: sum(invocations.map(({ messages }) => messages)),
    invocations: invocations.length,
    requests: calls.length,
  };
}

/** What the template costs whatever the fleet, given the metrics that an idle stack emits. */
function standingCosts({ template }: Cloud, metrics: number): Sample {
  const count = (type: string): number => template.all(type, z.object({})).length;
  const tasks = template.all(
    "AWS::ECS::TaskDefinition",
    z.object({ Cpu: z.coerce.number(), Memory: z.coerce.number() }),
  );
  const polls = mappingsOf(template).map(({ queue }) => priceOfCall({ action: "sqs:ReceiveMessage", resource: queue }));
  return {
    "watcher $": (HOURS * sum(tasks.map(({ Cpu, Memory }) => Cpu * PRICE.vcpuHour + Memory * PRICE.gbHour))) / 1024,
    "secrets $": count("AWS::SecretsManager::Secret") * PRICE.secret,
    "alarms $": count("AWS::CloudWatch::Alarm") * PRICE.alarm,
    "metrics $": metrics * PRICE.metric,
    "idle polls $": HOURS * ASSUMED.pollsPerHour * sum(polls),
  };
}

async function measure(size: number, report: Report): Promise<void> {
  const hub = await LocalHub.start({ crds: crdsFor(addons.resources), audit: false });
  const agent = await startWorkAgent(hub);
  const clusters = clusterNames(size);
  await withBootstrapped(hub, async (cloud) => {
    await addClusters(hub.admin, clusters);
    await schedule(hub.admin, "all", clusters);
    await applyTemplate(hub.admin, "shipper");
    await cloud.idle();
    const started = performance.now();
    const install = await usageOf(cloud, async () => {
      await applyManagement(hub.admin, "shipper", { placements: [{ name: "all" }] });
      await cloud.idle();
      await waitFor(
        "the add-ons",
        async () => (await listAddons(hub.admin, "shipper")).filter((addon) => isReady(addon)).length === size,
        { intervalMs: 2000 },
      );
    });
    const seconds = (performance.now() - started) / 1000;
    const idleFrom = cloud.metrics.length;
    // A new watcher sends what the hourly resync sends.
    const resync = await usageOf(cloud, () => cloud.restartWatcher());
    const beat = new SendMessageCommand({
      QueueUrl: cloud.emulator.queueUrl("hubstep_batch.fifo"),
      MessageBody: JSON.stringify({ controller: "addons", key: HEARTBEAT_KEY }),
      MessageGroupId: HEARTBEAT_KEY,
      MessageDeduplicationId: randomUUID(),
    });
    const tick = await usageOf(cloud, () =>
      Promise.all([cloud.emulator.sqs.send(beat), cloud.invoke("rotate-tokens", {})]),
    );
    const metrics = new Set(
      cloud.metrics.slice(idleFrom).map(({ name, dimensions }) => JSON.stringify([name, dimensions])),
    );
    const costs = {
      ...standingCosts(cloud, metrics.size),
      "heartbeat and rotation $": HOURS * 12 * tick.dollars,
      "resyncs $": HOURS * resync.dollars,
    };
    report.add(`${size} clusters`, {
      seconds,
      "resync messages": resync.messages,
      "resync invocations": resync.invocations,
      "resync requests": resync.requests,
      ...costs,
      "month $": sum(Object.values(costs)),
      "install messages": install.messages,
      "install invocations": install.invocations,
      "install ¢": install.dollars * 100,
    });
  }).finally(() => {
    agent.stop();
    return hub.stop();
  });
}

export default async function cost({ sizes = [100, 1000, 3500], runs }: BenchOptions): Promise<void> {
  const report = new Report();
  for (const size of sizes) for (let run = 0; run < runs; run++) await measure(size, report);
  report.print("Monthly cost before networking, and one install");
}
