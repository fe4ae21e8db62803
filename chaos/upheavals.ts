import { PlacementDecisions } from "../functions/addons/api/cluster.ts";
import { InternalHubComponents } from "../functions/hub-installer/resources.ts";
import { OperatorGroups } from "../functions/operator-policy/resources.ts";
import { Bindings } from "../functions/propagation/resources.ts";
import { destroy, restore } from "../local/faults/objects.ts";
import { type LocalHub, type Run, type Story, stage, waitFor } from "../local/index.ts";
import { CustomResourceDefinitions, type Resource, resourceName } from "../shared/index.ts";
import { crdOf } from "./hub.ts";
import type { Context } from "./scenarios/scenario.ts";
import { eachStory, reporting } from "./sweep.ts";

/** Faults that strike the whole hub, so that no other run can go on beside them. */

/** The garbage collector is slow to come back. */
const OPTIONS = { patienceMs: 120_000 };

/** By story, a kind that it depends on. No two are of the same controller. */
const REMOVED: Readonly<Record<string, Resource>> = {
  "addons-shuffle": PlacementDecisions,
  "propagation-handover": Bindings,
  "operator-upgrade": OperatorGroups,
  "installer-pruning": InternalHubComponents,
};

/** Kills the API server once a story of each scope is about to make its first write, and starts it again. */
export async function restartApiServer(hub: LocalHub, all: readonly Story[], report: Context["report"]): Promise<void> {
  const stories = [...new Map(all.map((story) => [story.scope, story])).values()];
  const stages = await Promise.all(stories.map((story) => stage(hub, story, OPTIONS)));
  const arrivals = stages.map(() => Promise.withResolvers<void>());
  const killed = Promise.all(arrivals.map(({ promise }) => promise)).then(() => hub.stopApiServer());
  const runs = stages.map(async (staged, index) => {
    const act = (): Promise<void> => {
      arrivals[index]?.resolve();
      return killed;
    };
    const outcome = await staged.run({ interruption: { write: /./, act } }).catch(reporting(report));
    await act();
    await staged.stop();
    return outcome;
  });
  await killed.then(() => hub.startApiServer());
  const passed = (await Promise.all(runs)).filter(Boolean).length;
  report(`${passed} of ${stories.length} stories passed through a restart of the API server.`);
}

async function reinstall(hub: LocalHub, resource: Resource, run: Run): Promise<void> {
  const backup = run.list(resource);
  const id = { name: resourceName(resource) };
  for (const { metadata } of backup) if (metadata.finalizers) await destroy(run.admin, resource, metadata);
  for (const crd of await hub.admin.list(CustomResourceDefinitions, id)) {
    await hub.admin.delete(CustomResourceDefinitions, crd);
  }
  await waitFor(`CRD ${id.name} to go`, async () => !(await hub.admin.get(CustomResourceDefinitions, id)));
  await run.pass(120);
  await hub.installCrds(crdOf(resource));
  await waitFor(`${id.name} to be served`, () => hub.admin.list(resource).catch(() => false));
  for (const object of backup) await restore(run.admin, resource, object);
}

/** Removes a CRD and its objects for two minutes, then installs it again and restores them. */
export async function reinstallCrds(hub: LocalHub, all: readonly Story[], report: Context["report"]): Promise<void> {
  await eachStory(all, async (story) => {
    const resource = REMOVED[story.name];
    if (!resource) return;
    const staged = await stage(hub, story, OPTIONS);
    const outcome = await staged.run({ aftermath: (run) => reinstall(hub, resource, run) }).catch(reporting(report));
    await staged.stop();
    if (outcome) report(`${story.name} passed through the removal and return of ${resourceName(resource)}.`);
  });
}
