import { setTimeout as sleep } from "node:timers/promises";
import { ManagedClusterAddOns, type Management } from "../../functions/addons/api/addon.ts";
import type { Template } from "../../functions/addons/api/config.ts";
import controller from "../../functions/addons/controller.ts";
import { specHash } from "../../functions/addons/spec-hash.ts";
import {
  addClusters,
  applyManagement,
  applyTemplate,
  clusterNames,
  isReady,
  type ManagementOptions,
  schedule,
  type TemplateOptions,
} from "../../local/fleet.ts";
import { LocalHub } from "../../local/hub.ts";
import { observe } from "../../local/observe.ts";
import { waitFor } from "../../local/wait.ts";
import { startWorkAgent } from "../../local/work-agent.ts";
import { qualifiedName } from "../../shared/index.ts";
import { crdsFor } from "../crds.ts";
import { cpuSeconds, measure, type Report } from "../harness.ts";
import type { Subject, SubjectName } from "./subjects.ts";
import { startSubject } from "./subjects.ts";

export interface Shape {
  label: string;
  clusters: number;
  addons?: number;
  template?: TemplateOptions;
  /** How many clusters each placement selects. By default one selects all. */
  placementSize?: number;
  /** Runs between install and upgrade, and is timed until every add-on is ready again. */
  reconfigure?(hub: LocalHub, addon: string, clusters: readonly string[]): Promise<void>;
  /** Also time a join, and an upgrade of 50 at a time. */
  join?: boolean;
  progressive?: boolean;
  /** Whether the floor differs from the main workload's, and is measured too. */
  floor?: boolean;
  /** The config file's `tuning`. */
  tuning?: object;
  /** Count bytes, SQS calls and invocations. `delayed` also adds a network's delays and cold starts. */
  instrument?: "counted" | "delayed";
}

/** Upstream's manager reads add-ons at v1beta1 and templates at v1alpha1. */
const VERSIONS = {
  ClusterManagementAddOn: "v1beta1",
  ManagedClusterAddOn: "v1beta1",
  AddOnDeploymentConfig: "v1beta1",
};

/** Waits until the hub and the subject have stopped working, so that one phase does not pay for the last. */
async function calm(hub: LocalHub, pids: readonly number[]): Promise<void> {
  const quiet = async (): Promise<boolean> => {
    const before = cpuSeconds([...hub.pids, ...pids]);
    await sleep(1500);
    return cpuSeconds([...hub.pids, ...pids]) - before < 0.2;
  };
  await waitFor("the hub to calm down", quiet, { timeoutMs: 600_000 });
}

async function phases(
  hub: LocalHub,
  subject: Subject,
  shape: Shape,
  record: (phase: string, objects: number, work: () => Promise<unknown>) => Promise<void>,
): Promise<void> {
  const { admin } = hub;
  const { placementSize = shape.clusters } = shape;
  const clusters = clusterNames(shape.clusters);
  const names = Array.from({ length: shape.addons ?? 1 }, (_, index) => `agent-${index + 1}`);
  const placements = [...Map.groupBy(clusters, (_, index) => `fleet-${Math.floor(index / placementSize)}`)];
  const hashes = new Map<string, string>();
  const ready = new Set<string>();
  const observer = await observe(hub, ManagedClusterAddOns, (addon) => {
    if (!addon) return;
    const id = qualifiedName(addon.metadata);
    const own = addon.spec?.configs?.length ?? 0;
    const configured = own === 0 || addon.status?.configReferences?.length === own + 1;
    if (configured && isReady(addon, hashes.get(addon.metadata.name))) ready.add(id);
    else ready.delete(id);
  });
  const total = (): number => clusters.length * names.length;
  const allReady = (): Promise<boolean> =>
    waitFor("every add-on", () => ready.size === total(), { timeoutMs: 1_800_000, intervalMs: 5 });
  const deployed: [Management, Template][] = [];
  const manage = (name: string, rolloutStrategy?: object): Promise<Management> => {
    const options: ManagementOptions = {
      placements: placements.map(([placement]) => ({ name: placement, rolloutStrategy })),
    };
    return applyManagement(admin, name, options);
  };
  const roll = async (version: number): Promise<void> => {
    ready.clear();
    for (const [index, name] of names.entries()) {
      const template = await applyTemplate(admin, name, { ...shape.template, image: `example.com/agent:${version}` });
      hashes.set(name, specHash(template));
      deployed[index] = [deployed[index]?.[0] ?? (await manage(name)), template];
    }
    await Promise.all([subject.deploy?.(deployed, clusters), allReady()]);
  };

  await record("install", total(), () => roll(1));
  if (shape.reconfigure) {
    await record("reconfigure", total(), async () => {
      for (const name of names) await shape.reconfigure?.(hub, name, clusters);
      await allReady();
    });
  }
  await record("upgrade", total(), () => roll(2));
  for (const newcomer of shape.join ? clusterNames(3, "joiner") : []) {
    await addClusters(admin, [newcomer]);
    const [placement = "", members = []] = placements.at(-1) ?? [];
    clusters.push(newcomer);
    members.push(newcomer);
    await record("join", names.length, async () => {
      await schedule(admin, placement, members);
      await Promise.all([subject.deploy?.(deployed, [newcomer]), allReady()]);
    });
  }
  if (shape.progressive && !subject.deploy) {
    for (const name of names) await manage(name, { type: "Progressive", progressive: { maxConcurrency: 50 } });
    await record("progressive", total(), () => roll(3));
  }
  observer.stop();
}

/** Runs one subject through one shape on a hub of its own. */
export async function runWorkload(report: Report, shape: Shape, name: SubjectName): Promise<void> {
  const hub = await LocalHub.start({ crds: crdsFor(controller.resources, VERSIONS) });
  const stops: (() => unknown)[] = [() => hub.stop()];
  try {
    const clusters = clusterNames(shape.clusters);
    await addClusters(hub.admin, clusters);
    for (const [placement, members] of Map.groupBy(
      clusters,
      (_, index) => `fleet-${Math.floor(index / (shape.placementSize ?? shape.clusters))}`,
    )) {
      await schedule(hub.admin, placement, members);
    }
    const subject = await startSubject(name, hub, shape);
    const agent = await startWorkAgent(hub, undefined, subject.seen);
    stops.unshift(agent.stop, subject.stop);
    await phases(hub, subject, shape, async (phase, objects, work) => {
      await calm(hub, subject.pids);
      const usage = await subject.usage?.(objects);
      const sample = await measure({ hub, pids: subject.pids, objects }, work);
      report.add(`${shape.label}, ${phase}, ${name}`, { ...sample, ...(await usage?.()) });
    });
  } finally {
    for (const stop of stops) await stop();
  }
}
