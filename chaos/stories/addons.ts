import { ClusterManagementAddOns, ManagedClusterAddOns } from "../../functions/addons/api/addon.ts";
import { ManagedClusters, PlacementDecisions, Placements } from "../../functions/addons/api/cluster.ts";
import { AddOnTemplates } from "../../functions/addons/api/config.ts";
import { ManifestWorks } from "../../functions/addons/api/work.ts";
import controller from "../../functions/addons/controller.ts";
import { specHash } from "../../functions/addons/spec-hash.ts";
import { destroy } from "../../local/faults/objects.ts";
import { applyManagement, applyTemplate, isReady, schedule } from "../../local/fleet.ts";
import type { Run, Story } from "../../local/index.ts";
import { agentStatus } from "../../local/work-agent.ts";
import { type Hub, isConflict, Namespaces } from "../../shared/index.ts";
import { foreignWorksStay, hooksRun, isAnswered, rolloutLimit, wantedAddonsStay } from "./addon-invariants.ts";

const [A, B, C] = ["edge-a", "edge-b", "edge-c"] as const;

async function setUp(admin: Hub): Promise<void> {
  for (const name of [A, B, C]) {
    await admin.apply(Namespaces, { metadata: { name } });
    await admin.apply(ManagedClusters, { metadata: { name }, spec: { hubAcceptsClient: true } });
  }
}

/** The agents answer only when the steps have paused, so all that a rollout admits is under way at once. */
function answerWorks(run: Run): Promise<unknown> {
  const waiting = run.list(ManifestWorks).filter((work) => !isAnswered(work) && !work.metadata.deletionTimestamp);
  const options = { subresource: "status", manager: "work-agent" };
  return Promise.all(
    waiting.map((work) =>
      run.admin
        .patch(ManifestWorks, work, { status: agentStatus(work) }, options)
        .catch((error: unknown) => isConflict(error) || Promise.reject(error)),
    ),
  );
}

function readyOn(run: Run, clusters: readonly string[], hash?: string): Promise<void> {
  return run.until(`the add-on is ready on ${clusters.join(" and ")} alone`, () => {
    const addons = run.list(ManagedClusterAddOns);
    const ready = addons.filter((addon) => isReady(addon, hash) && clusters.includes(addon.metadata.namespace ?? ""));
    return ready.length === clusters.length && addons.length === clusters.length;
  });
}

/** The add-on, its template and its placement all bear the story's name. */
function story(name: string, play: (run: Run, name: string) => Promise<void>, more: Story["invariants"] = []): Story {
  return {
    name,
    controller,
    scope: name,
    resources: [
      ClusterManagementAddOns,
      AddOnTemplates,
      Placements,
      PlacementDecisions,
      ManagedClusterAddOns,
      ManifestWorks,
    ],
    recreatable: [AddOnTemplates],
    setUp,
    play: (run) => play(run, name),
    react: answerWorks,
    invariants: [wantedAddonsStay, foreignWorksStay, ...more],
  };
}

const install = story("addons-install", async (run, name) => {
  const { admin } = run;
  await admin.create(ManifestWorks, { metadata: { namespace: A, name: `hand-made-${name}` }, spec: {} });
  await schedule(admin, name, [A]);
  run.begin();
  await applyTemplate(admin, name, { hook: true });
  await applyManagement(admin, name, { placements: [{ name }] });
  await readyOn(run, [A]);
  await schedule(admin, name, [A, B]);
  await readyOn(run, [A, B]);
});

const upgrade = story(
  "addons-upgrade",
  async (run, name) => {
    const { admin } = run;
    const rolloutStrategy = { type: "Progressive", progressive: { maxConcurrency: 1 } };
    await schedule(admin, name, [A, B, C]);
    await applyTemplate(admin, name);
    await applyManagement(admin, name, { placements: [{ name, rolloutStrategy }] });
    await readyOn(run, [A, B, C]);
    run.begin();
    await readyOn(run, [A, B, C], specHash(await applyTemplate(admin, name, { image: "example.com/agent:2" })));
  },
  [rolloutLimit(1)],
);

const shuffle = story("addons-shuffle", async (run, name) => {
  const { admin } = run;
  const decide = (first: string, second: string, stopAfter?: number): Promise<void> =>
    schedule(admin, name, [first, second], { groups: { first: [first] }, stopAfter });
  await decide(B, C);
  await applyTemplate(admin, name);
  await applyManagement(admin, name, { placements: [{ name }] });
  await readyOn(run, [B, C]);
  run.begin();
  // Half rewritten, the decisions lack B, and yet agree with the Placement's status.
  await decide(A, B, 1);
  await run.pass(8);
  await decide(A, B);
  // An add-on that someone makes anew at the last moment is another object, with a grace period of its own.
  run.race(new RegExp(`^DELETE ${C}/managedclusteraddons`), async () => {
    const metadata = { namespace: C, name };
    await destroy(admin, ManagedClusterAddOns, metadata);
    await admin.create(ManagedClusterAddOns, { metadata, spec: {} });
  });
  await readyOn(run, [A, B]);
});

const teardown = story(
  "addons-teardown",
  async (run, name) => {
    const { admin } = run;
    await admin.create(ManifestWorks, { metadata: { namespace: A, name: `hand-made-${name}` }, spec: {} });
    await schedule(admin, name, [A]);
    await applyTemplate(admin, name, { hook: true });
    await applyManagement(admin, name, { placements: [{ name }] });
    await readyOn(run, [A]);
    run.begin();
    await destroy(admin, ClusterManagementAddOns, { name });
    await destroy(admin, AddOnTemplates, { name });
    await run.until("the add-on is gone", () => run.list(ManagedClusterAddOns).length === 0);
    await run.until("its Works are gone", () => run.list(ManifestWorks).length === 1);
  },
  [hooksRun],
);

export default [install, upgrade, shuffle, teardown];
