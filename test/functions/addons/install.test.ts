import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, describe, expect, onTestFinished, test } from "vitest";
import { ClusterManagementAddOns, ManagedClusterAddOns } from "../../../functions/addons/api/addon.ts";
import { ManagedClusters, Placements } from "../../../functions/addons/api/cluster.ts";
import { applyManagement, listAddons, schedule } from "../../../local/fleet.ts";
import { movableClock, useFleet } from "./support.ts";

const fleet = useFleet({ clusters: 103, shared: false });
const few = fleet.clusters.slice(0, 3);
const [first, second, third] = few;
const uids = async (name) =>
  Object.fromEntries((await listAddons(fleet.admin, name)).map(({ metadata }) => [metadata.namespace, metadata.uid]));
const marked = async (name) =>
  (await listAddons(fleet.admin, name))
    .filter(({ metadata }) => metadata.annotations?.["hubstep.io/absent"])
    .map(({ metadata }) => metadata.namespace);

afterEach(async () => {
  for (const each of await fleet.admin.list(ClusterManagementAddOns))
    await fleet.admin.delete(ClusterManagementAddOns, each);
});

/** Installs an add-on without configs through the placement of its own name. */
async function install(name, clusters, { placements = [{ name }], ...options } = {}) {
  const clock = movableClock();
  await schedule(fleet.admin, name, clusters);
  await applyManagement(fleet.admin, name, { placements, configs: [] });
  const stack = await fleet.start({ clock, ...options });
  await expect.poll(() => fleet.installed(name)).toEqual(clusters);
  await stack.idle();
  /** Lets this many seconds pass, with a step every ten as the timers would give. */
  async function pass(seconds, running = stack) {
    await running.idle();
    for (let left = seconds; left > 0; left -= 10) {
      clock.advance(Math.min(10, left));
      await running.retry("addons", `addon/${name}`);
      await running.idle();
    }
  }
  return { stack, clock, pass, before: await uids(name) };
}

describe("a cluster that stays selected keeps its add-on", () => {
  test("as it moves between decisions, written 0 ms or 10 s apart, and across a restart", async () => {
    const { stack, clock, pass, before } = await install("shift", fleet.clusters.slice(2));
    await schedule(fleet.admin, "shift", fleet.clusters.slice(1));
    await pass(10);
    // After one write the decisions agree with the old status, and the hundredth cluster is in none of them.
    await schedule(fleet.admin, "shift", fleet.clusters, { stopAfter: 1 });
    await pass(10);
    expect(await marked("shift")).toEqual([fleet.clusters[100]]);
    await stack.stop();
    const restarted = await fleet.start({ clock });
    await pass(10, restarted);
    await schedule(fleet.admin, "shift", fleet.clusters);
    await pass(30, restarted);
    expect(await uids("shift")).toMatchObject(before);
    expect(await fleet.installed("shift")).toEqual(fleet.clusters);
    expect(await marked("shift")).toEqual([]);
    expect((await fleet.management("shift")).metadata.annotations).toBeUndefined();
  });

  test("as it moves between placements", async () => {
    await schedule(fleet.admin, "move-b", []);
    const { pass, before } = await install("move", few, { placements: [{ name: "move" }, { name: "move-b" }] });
    await schedule(fleet.admin, "move", [first, second]);
    await pass(20);
    await schedule(fleet.admin, "move-b", [third]);
    await pass(20);
    expect(await uids("move")).toEqual(before);
  });

  test("when it came back and went again while hubstep was down", async () => {
    const { stack, clock, pass, before } = await install("blind", few);
    await schedule(fleet.admin, "blind", [first, second]);
    await pass(10);
    await stack.stop();
    await schedule(fleet.admin, "blind", few);
    await schedule(fleet.admin, "blind", [first, second]);
    clock.advance(40);
    const restarted = await fleet.start({ clock });
    await pass(20, restarted);
    expect(await uids("blind")).toEqual(before);
    await pass(11, restarted);
    expect(await fleet.installed("blind")).toEqual([first, second]);
  });
});

describe("removal", () => {
  test("follows the grace period by its own timer, while other clusters keep joining and leaving", async () => {
    await install("churn", few, { settings: { graceSeconds: 3 }, tuning: {} });
    const left = Date.now();
    for (let turn = 0; (await fleet.addon("churn", third)) && turn < 200; turn++) {
      await schedule(fleet.admin, "churn", [first, second, ...fleet.clusters.slice(3, 3 + (turn % 3))], { gapMs: 30 });
      await sleep(100);
    }
    expect(await fleet.addon("churn", third)).toBeUndefined();
    expect(Date.now() - left).toBeGreaterThan(3000);
  });

  test("waits for unfinished decisions however long they take, and then no longer", async () => {
    const { stack, pass } = await install("slow", few);
    await schedule(fleet.admin, "slow", [first, second], { stopAfter: 1 });
    await pass(60);
    expect(await fleet.installed("slow")).toEqual(few);
    expect(await fleet.events("slow")).toMatchObject([
      { reason: "RemovalHeld", message: expect.stringContaining("unfinished") },
    ]);
    await schedule(fleet.admin, "slow", [first, second]);
    await stack.idle();
    expect(await fleet.installed("slow")).toEqual([first, second]);
  });

  test("is held by a misconfigured or missing placement, and not by one that selects nothing", async () => {
    const { stack, clock, pass, before } = await install("hold", few);
    await schedule(fleet.admin, "hold", [], { misconfigured: "bad selector" });
    await pass(40);
    await fleet.admin.delete(Placements, await fleet.admin.get(Placements, { namespace: "default", name: "hold" }));
    clock.advance(900);
    await pass(40);
    expect(await uids("hold")).toEqual(before);
    expect((await fleet.events("hold")).map(({ message }) => message)).toEqual(
      expect.arrayContaining([
        expect.stringContaining("default/hold is misconfigured (bad selector). Correct its spec"),
        expect.stringContaining("default/hold does not exist or is being deleted. Create it, or remove it"),
      ]),
    );
    expect(stack.recorder.metrics.get("addons/RemovalsHeld")).toBeGreaterThan(0);
    await schedule(fleet.admin, "hold", []);
    await pass(31);
    expect(await fleet.installed("hold")).toEqual([]);
  });

  test("from many clusters goes in batches, and reverting saves the rest", async () => {
    const many = fleet.clusters.slice(0, 60);
    const { stack, pass, before } = await install("brake", many);
    await schedule(fleet.admin, "brake", []);
    await pass(40);
    expect(await fleet.installed("brake")).toHaveLength(54);
    await pass(25);
    expect(await fleet.installed("brake")).toHaveLength(48);
    expect(await fleet.events("brake")).toMatchObject([{ reason: "RemovalBraked" }]);
    expect(stack.recorder.metrics.get("addons/RemovalsBraked")).toBeGreaterThan(0);
    await schedule(fleet.admin, "brake", many);
    await pass(40);
    expect(Object.entries(await uids("brake")).filter(([cluster, uid]) => before[cluster] === uid)).toHaveLength(48);
    expect(await fleet.installed("brake")).toEqual(many);
  });

  test("is not braked once most of the clusters have come back", async () => {
    const many = fleet.clusters.slice(0, 60);
    const { pass } = await install("unbrake", many);
    await schedule(fleet.admin, "unbrake", []);
    await pass(10);
    await schedule(fleet.admin, "unbrake", many.slice(10));
    await pass(21);
    expect(await fleet.installed("unbrake")).toEqual(many.slice(10));
  });

  test("that the hub refuses for one cluster is reported, and holds up no other", async () => {
    const transport = (inner) => (request) =>
      request.method === "DELETE" && request.path.includes(second)
        ? { status: 403, body: "protected" }
        : inner(request);
    const { stack, pass } = await install("refused", few, { intercept: { transport } });
    await schedule(fleet.admin, "refused", [first]);
    await pass(31);
    expect(await fleet.installed("refused")).toEqual([first, second]);
    expect(await fleet.events("refused")).toMatchObject([{ reason: "RemovalRefused" }]);
    expect(stack.recorder.problems).toEqual([]);
  });

  test("takes a hand-made add-on outside the placements", async () => {
    const { pass } = await install("stray", [first]);
    await fleet.admin.create(ManagedClusterAddOns, { metadata: { name: "stray", namespace: second }, spec: {} });
    await expect.poll(() => marked("stray")).toEqual([second]);
    await pass(31);
    expect(await fleet.installed("stray")).toEqual([first]);
  });
});

describe("installation", () => {
  test("puts back a deleted add-on without waiting for a batch", async () => {
    const { before } = await install("back", [first], { tuning: { batchSeconds: 600 } });
    await fleet.admin.delete(ManagedClusterAddOns, await fleet.addon("back"));
    await expect.poll(async () => (await uids("back"))[first] ?? before[first]).not.toBe(before[first]);
  });

  test("reaches a new cluster without waiting for a list of the fleet", async () => {
    const gate = Promise.withResolvers();
    let closed = false;
    const transport = (inner) => async (request) => {
      if (closed && request.path.includes("/managedclusteraddons?fieldSelector")) await gate.promise;
      return inner(request);
    };
    await install("join", [first], { intercept: { transport } });
    onTestFinished(gate.resolve);
    closed = true;
    await schedule(fleet.admin, "join", [first, second]);
    await expect.poll(() => fleet.installed("join")).toEqual([first, second]);
  });

  test("of new configs starts each cluster once, without waiting for a list of the fleet", async () => {
    const gate = Promise.withResolvers();
    onTestFinished(gate.resolve);
    const transport = (inner) => async (request) => {
      if (request.path.includes("/managedclusteraddons?fieldSelector")) await gate.promise;
      return inner(request);
    };
    const sent = [];
    const send = (inner) => (envelope) => {
      const { key, cause } = JSON.parse(envelope.body);
      if (cause === "follow-up of addon/ahead") sent.push(key);
      // The last cluster stays out of date, so the survey's list would name it again.
      return key === `addon/ahead/${third}` ? Promise.resolve() : inner(envelope);
    };
    await schedule(fleet.admin, "ahead", few);
    await schedule(fleet.admin, "ahead-slowly", [fleet.clusters[3]]);
    const stack = await fleet.start({ intercept: { transport, send } });
    await stack.idle();
    const placements = [{ name: "ahead" }, { name: "ahead-slowly", rolloutStrategy: { type: "Progressive" } }];
    await applyManagement(fleet.admin, "ahead", { placements, configs: [] });
    await expect.poll(() => fleet.installed("ahead")).toEqual([first, second]);
    const started = few.map((cluster) => `addon/ahead/${cluster}`);
    expect(sent).toEqual(started);
    gate.resolve();
    await stack.idle();
    expect(sent.filter((key) => started.includes(key))).toEqual(started);
    sent.length = 0;
    await stack.retry("addons", "addon/ahead");
    await stack.idle();
    expect(sent).toEqual([`addon/ahead/${third}`]);
  });

  test("mirrors cluster annotations, and erases only those that it copied", async () => {
    const key = (name) => `addon.open-cluster-management.io/${name}`;
    const annotate = (annotations) =>
      fleet.admin.apply(ManagedClusters, { metadata: { name: third, annotations }, spec: { hubAcceptsClient: true } });
    const seen = async () =>
      Object.entries((await fleet.addon("mirror", third)).metadata.annotations).filter(
        ([name]) => !name.startsWith("hubstep"),
      );
    await annotate({ [key("a")]: "1", other: "no" });
    await install("mirror", [third]);
    expect(await seen()).toEqual([[key("a"), "1"]]);
    await fleet.admin.patch(ManagedClusterAddOns, await fleet.addon("mirror", third), {
      metadata: { annotations: { [key("own")]: "x" } },
    });
    await annotate({ [key("b")]: "2" });
    await expect.poll(seen).toEqual([
      [key("b"), "2"],
      [key("own"), "x"],
    ]);
  });

  test("is left to others when manual, self-managed or being deleted", async () => {
    await schedule(fleet.admin, "others", few);
    const placements = [{ name: "others" }];
    const configs = [{ group: "example.com", resource: "knobs", name: "k" }];
    await applyManagement(fleet.admin, "manual", { configs });
    await applyManagement(fleet.admin, "self", {
      placements,
      configs,
      annotations: { "addon.open-cluster-management.io/lifecycle": "self" },
    });
    const dying = await applyManagement(fleet.admin, "dying", { placements, configs });
    await fleet.admin.delete(
      ClusterManagementAddOns,
      await fleet.admin.patch(ClusterManagementAddOns, dying, { metadata: { finalizers: ["example.com/hold"] } }),
    );
    for (const name of ["manual", "self"])
      await fleet.admin.create(ManagedClusterAddOns, { metadata: { name, namespace: first }, spec: {} });
    const stack = await fleet.start();
    await stack.retry("addons", `addon/dying/${first}`);
    await stack.idle();
    expect(await Promise.all(["manual", "self", "dying"].map(fleet.installed))).toEqual([[first], [first], []]);
    expect((await fleet.addon("manual")).metadata.ownerReferences).toMatchObject([
      { name: "manual", controller: true, blockOwnerDeletion: true },
    ]);
    expect((await fleet.addon("self")).metadata.ownerReferences).toBeUndefined();
    expect((await fleet.management("self")).status).toEqual({
      defaultconfigReferences: [
        { group: "example.com", resource: "knobs", desiredConfig: { name: "k", specHash: "" } },
      ],
    });
  });
});

test("the fleet steps of one batch share a list, and each acts on its own add-ons", async () => {
  const names = ["one", "two", "three"];
  const wanted = (index) => few.slice(0, index + 1);
  for (const [index, name] of names.entries()) await (await install(name, wanted(index))).stack.stop();
  const lists = [];
  const transport = (inner) => (request) => {
    if (/v1alpha1\/managedclusteraddons\?/.test(request.path)) lists.push(request.path);
    return inner(request);
  };
  const stack = await fleet.start({ intercept: { transport } });
  await stack.idle();
  expect(lists.filter((path) => !path.includes("continue="))).toHaveLength(1);
  expect(stack.recorder.writes).toEqual([]);
});

test("a list whose pages grow has every object once", async () => {
  const pages = await Array.fromAsync(fleet.admin.pages(ManagedClusters, { firstLimit: 2, limit: 40 }));
  expect(pages.map(({ items }) => items.length)).toEqual([2, 10, 40, 40, 11]);
  expect(pages.flatMap(({ items }) => items.map(({ metadata }) => metadata.name))).toEqual(fleet.clusters);
});
