/** The size and initialisation of each deployed bundle, and the watcher's memory. `--sizes` counts add-ons. */
import { statSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pMap from "p-map";
import { ManagedClusterAddOns } from "../../functions/addons/api/addon.ts";
import { ManifestWorks } from "../../functions/addons/api/work.ts";
import addons from "../../functions/addons/controller.ts";
import { BUNDLE_FILE } from "../../infra/bundle.ts";
import { withBootstrapped } from "../../infra/emulation/bootstrapped.ts";
import { functionsOf, watcherOf } from "../../infra/emulation/resources.ts";
import { awsEnvironment, synthesize } from "../../infra/emulation/synth.ts";
import { Template } from "../../infra/emulation/template.ts";
import { Instance } from "../../infra/emulation/unit.ts";
import { addClusters, applyManagement, applyTemplate, clusterNames, schedule } from "../../local/fleet.ts";
import { LocalHub, waitFor } from "../../local/index.ts";
import type { Hub, Resource } from "../../shared/index.ts";
import { crdsFor } from "../crds.ts";
import { type BenchOptions, peakMiB, Report } from "../harness.ts";

const STARTS = 7;
const ADDONS_PER_CLUSTER = 10;

export async function measureBundles(): Promise<void> {
  const directory = await mkdtemp(join(tmpdir(), "hubstep-bench-"));
  const report = new Report();
  try {
    await synthesize(undefined, join(directory, "cdk.out"));
    const template = new Template(join(directory, "cdk.out"), "hubstep-example");
    for (const { name, directory, environment } of functionsOf(template)) {
      const bundle = join(directory, BUNDLE_FILE);
      for (let start = 0; start < STARTS; start++) {
        const instance = new Instance(bundle, { env: { ...environment, ...awsEnvironment() }, onLine: console.error });
        const ms = await instance.start().finally(() => instance.stop());
        report.add(name, { seconds: ms / 1000, "init ms": ms, kB: statSync(bundle).size / 1000 });
      }
    }
    report.print("Bundle");
    console.log(
      `\nThe watcher's bundle, with every controller: ${Math.round(statSync(watcherOf(template).bundle).size / 1000)} kB`,
    );
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}

/** Copies the first cluster's objects to the others, which is quicker than installing them. */
async function copyToAll(hub: Hub, resource: Resource, [first, ...others]: readonly string[]): Promise<void> {
  const originals = await hub.list(resource, { namespace: first });
  const drafts = others.flatMap((namespace) =>
    originals.map(({ spec, metadata: { name, labels, annotations } }) => ({
      spec,
      metadata: { name, namespace, labels, annotations },
    })),
  );
  await pMap(drafts, async (draft) => void (await hub.create(resource, draft)), { concurrency: 16 });
}

export async function measureWatcher(size: number, report: Report): Promise<void> {
  const hub = await LocalHub.start({ crds: crdsFor(addons.resources), audit: false });
  const { admin } = hub;
  const clusters = clusterNames(Math.ceil(size / ADDONS_PER_CLUSTER));
  await withBootstrapped(hub, async (cloud) => {
    await addClusters(admin, clusters);
    await schedule(admin, "all", clusters.slice(0, 1));
    for (const name of clusterNames(ADDONS_PER_CLUSTER, "addon")) {
      await applyTemplate(admin, name);
      await applyManagement(admin, name, { placements: [{ name: "all" }] });
    }
    await waitFor(
      "the first cluster's Works",
      async () => (await admin.list(ManifestWorks)).length >= ADDONS_PER_CLUSTER,
    );
    await cloud.stopUnits();
    await schedule(admin, "all", clusters);
    for (const resource of [ManagedClusterAddOns, ManifestWorks]) await copyToAll(admin, resource, clusters);
    const started = performance.now();
    await cloud.restartWatcher();
    const seconds = (performance.now() - started) / 1000;
    await cloud.idle();
    const { visible } = await cloud.emulator.depth("hubstep_addons.fifo");
    report.add(`${size} add-ons, each with a Work`, {
      seconds,
      "keys sent": visible,
      "peak resident MiB": peakMiB(cloud.watcher?.pid ?? 0),
    });
  }).finally(() => hub.stop());
}

export default async function bundles({ sizes = [10_000], runs }: BenchOptions): Promise<void> {
  await measureBundles();
  const report = new Report();
  for (const size of sizes) for (let run = 0; run < runs; run++) await measureWatcher(size, report);
  report.print("Watcher bundle: its first list, and a whole resync");
}
