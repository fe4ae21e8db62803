import { type Addon, ClusterManagementAddOns, ManagedClusterAddOns } from "../../functions/addons/api/addon.ts";
import { hookWorkName } from "../../functions/addons/api/names.ts";
import { ManifestWorks } from "../../functions/addons/api/work.ts";
import controller from "../../functions/addons/controller.ts";
import { specHash } from "../../functions/addons/spec-hash.ts";
import { findCondition, isTrue } from "../../shared/index.ts";
import { deploy } from "../deploy.ts";
import { addClusters, applyManagement, applyTemplate, clusterNames, isReady, listAddons, schedule } from "../fleet.ts";
import { observe } from "../observe.ts";
import { withProgress } from "../progress.ts";
import { waitFor } from "../wait.ts";
import { startWorkAgent } from "../work-agent.ts";
import type { Demo, DemoContext } from "./demo.ts";

const ADDON = "log-shipper";
const CLUSTERS = 250;
const AT_ONCE = 50;

/** Does something, then waits until `count` reaches `total`. Resolves to the time taken. */
async function phase(
  text: string,
  act: () => Promise<unknown>,
  count: () => number,
  total = CLUSTERS,
): Promise<string> {
  const started = performance.now();
  await withProgress(text, async (update) => {
    await act();
    const done = (): boolean => {
      update(`${count()}/${total}`);
      return count() === total;
    };
    await waitFor(text.toLowerCase(), done, { timeoutMs: 300_000 });
  });
  return `${((performance.now() - started) / 1000).toFixed(1)} s`;
}

async function run({ hub, say, defer }: DemoContext): Promise<void> {
  const { admin } = hub;
  const all = clusterNames(CLUSTERS);
  const [newcomer, members] = [all.slice(0, 1), all.slice(1)];
  await withProgress(`Registering ${CLUSTERS} clusters`, () => addClusters(admin, all));
  const hooks = new Set<string | undefined>();
  let busiest = 0;
  const addons = await observe(hub, ManagedClusterAddOns, () => {
    const progressing = ({ status }: Addon): boolean =>
      findCondition(status?.conditions, "Progressing")?.status === "True";
    busiest = Math.max(busiest, addons.objects.values().filter(progressing).toArray().length);
  });
  const works = await observe(hub, ManifestWorks, (work) => {
    if (work?.metadata.name === hookWorkName(ADDON) && isTrue(work.status?.conditions, "Available"))
      hooks.add(work.metadata.namespace);
  });
  const stack = await deploy(hub, { controllers: [controller] });
  for (const running of [addons, works, await startWorkAgent(hub), stack]) defer(() => running.stop());
  let hash: string | undefined;
  const ready = (): number =>
    addons.objects
      .values()
      .filter((addon) => isReady(addon, hash))
      .toArray().length;

  const install = async (): Promise<void> => {
    await schedule(admin, "fleet", all);
    hash = specHash(await applyTemplate(admin, ADDON, { hook: true }));
    await applyManagement(admin, ADDON, { placements: [{ name: "fleet" }] });
  };
  const installTime = await phase(`Installing ${ADDON}`, install, ready);
  const before = await listAddons(admin, ADDON);
  say(`Installed:  ${before.length} add-ons on ${CLUSTERS} clusters in ${installTime}`);

  // The first cluster leaves and returns. Each time every decision shifts by one, and others are briefly in none.
  await withProgress("Reshuffling the placement", async () => {
    for (const selected of [members, [...newcomer, ...members]])
      await schedule(admin, "fleet", selected, { gapMs: 1200 });
    await stack.idle();
  });
  const kept = new Set((await listAddons(admin, ADDON)).map(({ metadata }) => metadata.uid));
  const recreated = before.filter(({ metadata }) => !kept.has(metadata.uid)).length;
  say(`Reshuffled: ${recreated} add-ons recreated`);

  const upgrade = async (): Promise<void> => {
    const rolloutStrategy = { type: "Progressive", progressive: { maxConcurrency: AT_ONCE } };
    await applyManagement(admin, ADDON, { placements: [{ name: "fleet", rolloutStrategy }] });
    busiest = 0;
    hash = specHash(await applyTemplate(admin, ADDON, { hook: true, image: "example.com/agent:2" }));
  };
  const upgradeTime = await phase("Upgrading progressively", upgrade, ready);
  say(`Upgraded:   ${ready()} add-ons in ${upgradeTime}, at most ${busiest} at once (limit ${AT_ONCE})`);

  const tearDown = async (): Promise<void> => {
    await stack.idle();
    for (const management of await admin.list(ClusterManagementAddOns))
      await admin.delete(ClusterManagementAddOns, management);
  };
  const left = (): number =>
    new Set([...addons.objects.values(), ...works.objects.values()].map(({ metadata }) => metadata.namespace)).size;
  const teardownTime = await phase("Tearing down", tearDown, () => CLUSTERS - left());
  say(`Torn down:  ${hooks.size} cleanup hooks ran in ${teardownTime}, ${addons.objects.size} add-ons left`);
  if (recreated > 0 || busiest > AT_ONCE || hooks.size < CLUSTERS)
    throw new Error("the hub does not show what it should");
}

export default { controller, inspect: "get managedclusters,placementdecisions -A", run } satisfies Demo;
