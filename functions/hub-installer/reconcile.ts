import {
  describeObject,
  HubError,
  InputError,
  isRefusal,
  type KubeObject,
  nextTick,
  type Result,
  type Step,
  sameJson,
} from "../../shared/index.ts";
import { activeHub, hasFinalizer, refusalOf, secondHub } from "./admission.ts";
import { isPaused } from "./annotations.ts";
import { type Availability, availabilities, expectedDeployments } from "./availability.ts";
import { type Catalog, loadCatalog } from "./catalog.ts";
import { persistDefaults } from "./defaults.ts";
import { publishImages } from "./image-manifest.ts";
import { install } from "./install.ts";
import { Inventory, isInventoryOf, listInventories, release } from "./inventory.ts";
import { Live } from "./live.ts";
import { labelsOf } from "./ownership.ts";
import { Outcome, type Pass } from "./pass.ts";
import { locate } from "./prepare.ts";
import { KEY, type MultiClusterHub, MultiClusterHubs } from "./resources.ts";
import type { Settings } from "./settings.ts";
import { sourcesOf } from "./sources.ts";
import { isFleeting, nextStatus } from "./status.ts";
import { readSurroundings } from "./surroundings.ts";
import { takeBack } from "./take-back.ts";
import { uninstall } from "./uninstall.ts";

const WAITING_MS = 20_000;
const MISSING_API_MS = 60_000;
const RESYNC_MS = 300_000;
const STUCK_MS = 600_000;

/** What every hub's pass in one step shares. */
interface Scene {
  step: Step<Settings>;
  catalog: Catalog;
  active: MultiClusterHub | undefined;
  inventories: readonly KubeObject[];
}

/** How far a pass came. */
type End = "installed" | "stopped" | "released";

async function run(pass: Pass, { catalog, active }: Scene): Promise<End> {
  const { step, inventory, outcome } = pass;
  if (pass.hub.metadata.deletionTimestamp) return (await uninstall(pass)) ? "released" : "stopped";
  outcome.refusal =
    active && active !== pass.hub ? secondHub(active) : refusalOf(pass.hub, catalog, [...inventory.records.keys()]);
  if (outcome.refusal) return "stopped";
  const hub = await persistDefaults(step, pass.hub, catalog);
  pass.hub = hub;
  const surroundings = await readSurroundings(step, hub, catalog.version);
  await publishImages(pass, surroundings);
  if (isPaused(hub)) return "stopped";
  const { helm } = locate(step.assets);
  await install(pass, catalog, await sourcesOf({ reader: step.hub, hub, catalog, helm, surroundings }));
  return "installed";
}

/** Turns what an operator must put right into the outcome's problem. */
async function guarded<T>(outcome: Outcome, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    const taken =
      error instanceof HubError && error.reason === "AlreadyExists" && /hubstep-inventory-/.test(error.message);
    if (!(error instanceof InputError) && !isRefusal(error) && !taken) throw error;
    outcome.problem = { reason: "RequirementsNotMet", message: error.message };
    return undefined;
  }
}

async function deploymentsOf({ hub, inventory, live }: Pass, end: End | undefined): Promise<Map<string, Availability>> {
  if (isPaused(hub) || hub.metadata.deletionTimestamp) return new Map();
  if (end !== "installed") await live.read(expectedDeployments(inventory));
  return availabilities(inventory, live);
}

function emitMetrics(step: Step, { skips, failures, problem, refusal, blockers }: Outcome): void {
  const counts = {
    SkippedObjects: skips.size,
    InstallFailures: failures.length + (problem || refusal ? 1 : 0),
    StuckRemovals: blockers.filter(({ since = 0 }) => step.now() - since > STUCK_MS).length,
  };
  for (const [name, count] of Object.entries(counts)) if (count > 0) step.metric(name, count);
}

/** How soon to look again. Events usually come sooner. */
function periodOf({ failures, problem, blockers, waiting, missingApi }: Outcome): number {
  if (problem || waiting || failures.length + blockers.length > 0) return WAITING_MS;
  return missingApi ? MISSING_API_MS : RESYNC_MS;
}

/** One hub's pass and status. Returns how long until the next, which is 0 to go on at once. */
async function reconcileHub(given: MultiClusterHub, scene: Scene): Promise<number> {
  const { step, catalog, active, inventories } = scene;
  const outcome = new Outcome();
  const inventory = await guarded(outcome, async () => new Inventory(given, inventories));
  const pass = inventory && { step, hub: given, inventory, live: new Live(step.hub, labelsOf(given)), outcome };
  const end = pass && (await guarded(outcome, () => run(pass, scene).finally(() => takeBack(pass))));
  emitMetrics(step, outcome);
  if (end === "released") return 0;

  const hub = pass?.hub ?? given;
  const deployments = pass ? await deploymentsOf(pass, end) : new Map<string, Availability>();
  const version = given === active ? catalog.version : undefined;
  const status = nextStatus({ hub, outcome, deployments, version, now: step.now() });
  for (const [name, { available, status: shown }] of deployments) {
    if (!available) step.note(`Deployment ${name} is not available: ${shown.message || shown.reason}`);
  }
  const why = outcome.refusal?.message ?? outcome.problem?.message;
  step.note(`${describeObject(hub)} is in phase ${status.phase}.${why ? ` ${why}` : ""}`);
  const changed = !sameJson(status, hub.status);
  if (changed) await step.hub.updateStatus(MultiClusterHubs, { ...hub, status });
  return outcome.outOfTime || (changed && isFleeting(status)) ? 0 : periodOf(outcome);
}

export async function reconcile(step: Step<Settings>): Promise<Result | undefined> {
  const [hubs, inventories, catalog] = await Promise.all([
    step.hub.list(MultiClusterHubs),
    listInventories(step.hub),
    loadCatalog(locate(step.assets).root, step.settings.catalogDigest),
  ]);
  for (const orphan of inventories.filter((each) => !hubs.some((hub) => isInventoryOf(hub, each)))) {
    step.note(
      `${describeObject(orphan)} lists what a hub left when its finalizer was removed by hand. Nothing is deleted.`,
    );
    await release(step, orphan);
  }
  const scene = { step, catalog, active: activeHub(hubs), inventories };
  const periods: number[] = [];
  for (const hub of hubs.filter((each) => hasFinalizer(each) || !each.metadata.deletionTimestamp)) {
    periods.push(await reconcileHub(hub, scene));
  }
  if (periods.length === 0) return void step.note("There is no MultiClusterHub, so there is nothing to install.");
  const period = Math.min(...periods);
  return period === 0 ? { next: [KEY] } : { requeueAt: nextTick(step.now(), period) };
}
