import { SendMessageCommand } from "@aws-sdk/client-sqs";
import { describe, expect, test } from "vitest";
import { ClusterManagementAddOns, ManagedClusterAddOns } from "../../../functions/addons/api/addon.ts";
import { AddOnDeploymentConfigs } from "../../../functions/addons/api/config.ts";
import { ManifestWorks } from "../../../functions/addons/api/work.ts";
import { specHash } from "../../../functions/addons/spec-hash.ts";
import { tally } from "../../../functions/addons/stored.ts";
import { applyManagement, applyTemplate, schedule, templateConfig } from "../../../local/fleet.ts";
import { observe } from "../../../local/observe.ts";
import { BETA, movableClock, useFleet } from "./support.ts";

const fleet = useFleet({ clusters: 40, versions: BETA, shared: false });
const { clusters } = fleet;
const V2 = "example.com/agent:2";
const ONE_AT_A_TIME = { type: "Progressive", progressive: { maxConcurrency: 1 } };
const progression = async (name, index = 0) => (await fleet.management(name)).status.installProgressions[index];
const deploymentConfig = (name, namespace = "default") => ({
  group: AddOnDeploymentConfigs.group,
  resource: AddOnDeploymentConfigs.plural,
  namespace,
  name,
});

/** A converged add-on whose placement then gets this strategy, and whose agents then fall silent. */
async function converged(name, members, rolloutStrategy, { groups = {}, ...intercept } = {}) {
  const clock = movableClock();
  for (const each of await fleet.admin.list(ClusterManagementAddOns))
    await fleet.admin.delete(ClusterManagementAddOns, each);
  await schedule(fleet.admin, name, members, { groups });
  await applyTemplate(fleet.admin, name);
  await applyManagement(fleet.admin, name, { placements: [{ name }] });
  const stack = await fleet.start({ clock, intercept });
  await expect.poll(() => fleet.ready(name)).toBe(members.length);
  await applyManagement(fleet.admin, name, { placements: [{ name, rolloutStrategy }] });
  const online = new Set();
  fleet.answers.set(name, ({ metadata }) => (online.has(metadata.namespace) ? "succeed" : "silent"));
  await stack.idle();
  const upgraded = async (expected, running = stack) => {
    await expect.poll(() => fleet.running(name, V2)).toEqual(expected);
    await running.idle();
    expect(await fleet.running(name, V2)).toEqual(expected);
  };
  return {
    stack,
    upgraded,
    upgrade: async () => specHash(await applyTemplate(fleet.admin, name, { image: V2 })),
    answer(...names) {
      for (const cluster of names) online.add(cluster);
      fleet.agent.revisit();
    },
    async pass(seconds) {
      clock.advance(seconds);
      await stack.retry("addons", `rollout/${name}`);
    },
  };
}

describe("progressive rollout", () => {
  test("changes exactly maxConcurrency Works, whatever is restarted or repeated, and then finishes", async () => {
    const strategy = { type: "Progressive", progressive: { maxConcurrency: 5 } };
    const { stack, upgrade, upgraded, answer } = await converged("limit", clusters, strategy);
    const hash = await upgrade();
    await upgraded(clusters.slice(0, 5));
    expect(await fleet.condition("limit", "Configured", clusters[5])).toMatchObject({
      status: "False",
      reason: "ConfigurationsNotConfigured",
    });
    await stack.stop();
    const twins = [await fleet.start(), await fleet.start()];
    for (const twin of twins) await twin.retry("addons");
    for (const twin of twins) await upgraded(clusters.slice(0, 5), twin);
    answer(clusters[1], clusters[3]);
    await upgraded(clusters.slice(0, 7), twins[0]);

    let most = 0;
    const works = await observe(fleet.hub, ManifestWorks, () => {
      const inFlight = [...fleet.agent.objects.values()].filter(
        ({ metadata, status }) => status?.conditions[0].observedGeneration !== metadata.generation,
      );
      most = Math.max(most, inFlight.length);
    });
    answer(...clusters);
    await expect.poll(() => fleet.ready("limit", hash)).toBe(40);
    works.stop();
    expect(most).toBe(5);
    await expect
      .poll(() => progression("limit"))
      .toMatchObject({
        conditions: [{ status: "False", reason: "Completed" }],
        configReferences: [{ lastAppliedConfig: { specHash: hash }, lastKnownGoodConfig: { specHash: hash } }],
      });
    expect((await fleet.management("limit")).metadata.annotations).toBeUndefined();
  });

  test("soaks each cluster, frees a slot at the deadline, and stops past maxFailures", async () => {
    const progressive = { maxConcurrency: 1, minSuccessTime: "10m", progressDeadline: "1h", maxFailures: 1 };
    const { upgrade, upgraded, answer, pass } = await converged("soak", clusters.slice(0, 5), {
      type: "Progressive",
      progressive,
    });
    await upgrade();
    answer(clusters[0]);
    await upgraded(clusters.slice(0, 1));
    await pass(570);
    await upgraded(clusters.slice(0, 1));
    await pass(32);
    await upgraded(clusters.slice(0, 2));
    await pass(3602);
    await upgraded(clusters.slice(0, 3));
    await pass(3602);
    await upgraded(clusters.slice(0, 3));
    expect((await progression("soak")).conditions[0].message).toBe(
      "1 of 5 clusters completed, 2 waiting, 2 timed out. Admission has stopped: failures exceed maxFailures.",
    );
  });

  test("ends a soak by its timer after a restart", async () => {
    const progressive = { maxConcurrency: 1, minSuccessTime: "2s" };
    const { stack, upgrade, answer } = await converged("timer", clusters.slice(0, 2), {
      type: "Progressive",
      progressive,
    });
    const hash = await upgrade();
    answer(...clusters);
    await expect.poll(() => fleet.ready("timer", hash)).toBe(1);
    await stack.stop();
    await fleet.start();
    await expect.poll(() => fleet.ready("timer", hash)).toBe(2);
  });

  test("takes mandatory groups first, then whole groups in order", async () => {
    const [a, b, c, d, e] = clusters;
    const strategy = {
      type: "ProgressivePerGroup",
      progressivePerGroup: { mandatoryDecisionGroups: [{ groupName: "canary" }] },
    };
    const { upgrade, upgraded, answer } = await converged("groups", [a, b, c, d, e], strategy, {
      groups: { early: [c, d], canary: [e] },
    });
    await upgrade();
    await upgraded([e]);
    answer(e, c);
    await upgraded([c, d, e]);
    answer(d);
    await upgraded([a, b, c, d, e]);
  });

  test("keeps its limit when a config is removed", async () => {
    const members = clusters.slice(0, 3);
    const { stack, answer } = await converged("removed", members, undefined);
    answer(...members);
    await fleet.admin.apply(AddOnDeploymentConfigs, {
      metadata: { namespace: "default", name: "removed" },
      spec: { agentInstallNamespace: "elsewhere" },
    });
    const moved = async () =>
      (await fleet.works("removed")).filter(({ spec }) => JSON.stringify(spec).includes("elsewhere")).length;
    await applyManagement(fleet.admin, "removed", {
      placements: [{ name: "removed" }],
      configs: [templateConfig("removed"), deploymentConfig("removed")],
    });
    await expect.poll(moved).toBe(3);
    await stack.idle();
    fleet.answers.set("removed", () => "silent");
    await applyManagement(fleet.admin, "removed", {
      placements: [{ name: "removed", rolloutStrategy: ONE_AT_A_TIME }],
    });
    await expect.poll(moved).toBeLessThan(3);
    await stack.idle();
    expect(await moved()).toBe(2);
  });

  test("is not escaped by a waiting cluster that is in no decision, or only in an earlier placement", async () => {
    const [a, b, c] = clusters;
    const { stack } = await converged("wide", [c], undefined);
    fleet.answers.set("escape", () => "silent");
    await applyTemplate(fleet.admin, "escape", { image: V2 });
    await schedule(fleet.admin, "narrow", [a, b, c]);
    await applyManagement(fleet.admin, "escape", {
      placements: [{ name: "wide" }, { name: "narrow", rolloutStrategy: ONE_AT_A_TIME }],
    });
    await expect.poll(() => fleet.running("escape", V2)).toEqual([a]);
    await stack.idle();
    await schedule(fleet.admin, "narrow", [], { misconfigured: "typo" });
    await stack.retry("addons");
    await stack.idle();
    expect(await fleet.running("escape", V2)).toEqual([a]);
  });

  test("times out a cluster whose add-on cannot be created", async () => {
    const progressive = { maxConcurrency: 1, progressDeadline: "10m", maxFailures: 1 };
    const { upgrade, upgraded, pass } = await converged("lost", clusters.slice(0, 1), {
      type: "Progressive",
      progressive,
    });
    await schedule(fleet.admin, "lost", ["absent", clusters[0]]);
    await upgrade();
    await upgraded([]);
    await pass(700);
    await upgraded(clusters.slice(0, 1));
  });

  test("admits nobody under a strategy that it cannot read, and says why", async () => {
    const strategy = { type: "Progressive", progressive: { minSuccessTime: "soon" } };
    const { upgrade, upgraded } = await converged("typo", clusters.slice(0, 2), strategy);
    await upgrade();
    await upgraded([]);
    expect((await progression("typo")).conditions[0].message).toContain('minSuccessTime "soon" is not a duration');
  });
});

describe("the tally", () => {
  const progressed = ({ emulator: { sqs, queueUrl } }, name) => {
    const MessageBody = JSON.stringify({ controller: "addons", key: `rollout/${name}`, part: "progress" });
    return sqs.send(new SendMessageCommand({ QueueUrl: queueUrl("timers"), MessageBody }));
  };
  /** Makes the stored tally say other things of the same clusters. */
  async function falsify(name, runs) {
    const management = await fleet.management(name);
    const annotations = { [tally.key]: tally.write({ ...tally.read(management), runs }) };
    await fleet.admin.patch(ClusterManagementAddOns, management, { metadata: { annotations } });
  }
  const isFleetList = ({ method, path }) => method === "GET" && path.includes("v1beta1/managedclusteraddons?");

  test("lets slots be handed on without a list of the fleet, until the last wave", async () => {
    let lists = 0;
    const transport = (inner) => (request) => {
      lists += isFleetList(request);
      return inner(request);
    };
    const strategy = { type: "Progressive", progressive: { maxConcurrency: 5 } };
    const { upgrade, upgraded, answer } = await converged("tally", clusters, strategy, { transport });
    await upgrade();
    await upgraded(clusters.slice(0, 5));
    lists = 0;
    answer(...clusters.slice(0, 25));
    await upgraded(clusters.slice(0, 30));
    expect(lists).toBe(0);
    expect((await progression("tally")).conditions[0].message).toBe(
      "25 of 40 clusters completed, 5 progressing, 10 waiting.",
    );
    answer(...clusters);
    await expect.poll(() => progression("tally")).toMatchObject({ conditions: [{ reason: "Completed" }] });
    expect(lists).toBeGreaterThan(0);
  });

  test("does not hide a cluster that fails after it has succeeded", async () => {
    const [a, b] = clusters;
    const { stack, upgrade, upgraded, answer } = await converged("relapse", clusters.slice(0, 6), ONE_AT_A_TIME);
    await upgrade();
    answer(a);
    await upgraded([a, b]);
    const [work] = await fleet.works("relapse");
    const conditions = work.status.conditions.map((each) => ({ ...each, status: "False" }));
    await fleet.admin.patch(ManifestWorks, work, { status: { conditions } }, { subresource: "status" });
    await expect.poll(() => fleet.condition("relapse", "Progressing", a)).toMatchObject({ status: "True" });
    await stack.idle();
    answer(b);
    await expect.poll(() => fleet.condition("relapse", "Progressing", b)).toMatchObject({ reason: "Completed" });
    await upgraded([a, b]);
  });

  test("is not applied to other clusters than it was made for", async () => {
    const members = clusters.slice(1, 7);
    let surveying = true;
    const transport = (inner) => (request) =>
      !surveying && isFleetList(request) ? { status: 429, body: "" } : inner(request);
    const { stack, upgrade, upgraded } = await converged("shift", members, ONE_AT_A_TIME, { transport });
    await upgrade();
    await upgraded(members.slice(0, 1));
    surveying = false;
    const before = await fleet.management("shift");
    await schedule(fleet.admin, "shift", clusters.slice(0, 6));
    await progressed(stack, "shift");
    await expect.poll(() => stack.recorder.problems.some(({ key }) => key === "rollout/shift")).toBe(true);
    expect(await fleet.management("shift")).toEqual(before);
  });

  test("is checked against a list once after it was last used, and then left alone", async () => {
    const timers = [];
    const send = (inner) => (envelope) => {
      if (envelope.queue === "timers") timers.push(JSON.parse(envelope.body));
      return inner(envelope);
    };
    const members = clusters.slice(0, 6);
    const { stack, upgrade, upgraded, pass } = await converged("recount", members, ONE_AT_A_TIME, { send });
    await upgrade();
    await upgraded(members.slice(0, 1));
    const truth = await fleet.management("recount").then(tally.read);
    await falsify("recount", "rs4w");
    timers.length = 0;
    await progressed(stack, "recount");
    await stack.idle();
    expect(timers).toMatchObject([
      { key: "rollout/recount", due: expect.toSatisfy((due) => due < Date.now() + 120_000) },
    ]);
    await pass(120);
    await stack.idle();
    expect(await fleet.management("recount").then(tally.read)).toEqual(truth);
    timers.length = 0;
    await pass(120);
    await stack.idle();
    expect(timers).toEqual([]);
  });

  test("declares no placement complete", async () => {
    const members = clusters.slice(0, 6);
    const { stack, upgrade, upgraded } = await converged("doubt", members.slice(0, 2), ONE_AT_A_TIME);
    await schedule(fleet.admin, "doubt-more", members.slice(2));
    await upgrade();
    const placements = ["doubt", "doubt-more"].map((name) => ({ name, rolloutStrategy: ONE_AT_A_TIME }));
    await applyManagement(fleet.admin, "doubt", { placements });
    await upgraded([members[0], members[2]]);
    await falsify("doubt", "2sr3w");
    await progressed(stack, "doubt");
    await stack.idle();
    expect((await progression("doubt")).conditions[0].reason).toBe("Progressing");
  });

  test("is dropped by a survey that loses a race to the steps that use it", async () => {
    let racing = false;
    const transport = (inner) => async (request) => {
      const management = racing && isFleetList(request) ? await fleet.management("race") : undefined;
      if (management?.metadata.annotations?.["hubstep.io/tally"]) {
        const annotations = { raced: management.metadata.resourceVersion };
        await fleet.admin.patch(ClusterManagementAddOns, management, { metadata: { annotations } });
      }
      return inner(request);
    };
    const members = clusters.slice(0, 6);
    const { stack, upgrade, upgraded } = await converged("race", members, ONE_AT_A_TIME, { transport });
    await upgrade();
    await upgraded(members.slice(0, 1));
    const truth = await fleet.management("race").then(tally.read);
    await falsify("race", "rs4w");
    racing = true;
    await stack.retry("addons", "addon/race");
    await expect.poll(() => fleet.management("race").then(tally.read)).toEqual(truth);
    expect(stack.recorder.problems).toEqual([]);
  });
});

describe("configuration", () => {
  test("that is edited and reverted within one batch has its new generation recorded", async () => {
    const { stack } = await converged("undone", clusters.slice(0, 1), undefined);
    await stack.stop();
    const batching = await fleet.start({ tuning: { batchSeconds: 600 } });
    await batching.idle();
    await applyTemplate(fleet.admin, "undone", { image: V2 });
    await applyTemplate(fleet.admin, "undone");
    await batching.retry("addons", "addon/undone");
    await expect
      .poll(async () => (await fleet.addon("undone")).status.configReferences)
      .toMatchObject([{ lastObservedGeneration: 3 }]);
  });

  test("that was reverted and surveyed while a slow step published it is replaced", async () => {
    const members = clusters.slice(0, 1);
    const [slow, gate] = [Promise.withResolvers(), Promise.withResolvers()];
    let armed = false;
    const transport = (inner) => async (request) => {
      if (armed && request.method === "PUT" && request.path.includes(`/${members[0]}/managedclusteraddons/`)) {
        slow.resolve();
        await gate.promise;
      }
      return inner(request);
    };
    const { stack, upgrade } = await converged("revert", members, undefined, { transport });
    armed = true;
    await upgrade();
    await slow.promise;
    const hash = specHash(await applyTemplate(fleet.admin, "revert"));
    await expect
      .poll(() => progression("revert"))
      .toMatchObject({
        conditions: [{ reason: "Completed" }],
        configReferences: [{ desiredConfig: { specHash: hash } }],
      });
    gate.resolve();
    await stack.idle();
    expect(await fleet.running("revert", V2)).toEqual([]);
  });

  test("comes from the last placement, and falls back only when the cluster has surely left it", async () => {
    const [a, b, c] = clusters;
    const { stack, upgraded, answer, pass } = await converged("base", [a, b], undefined);
    answer(a, b);
    await applyTemplate(fleet.admin, "base-2", { image: V2 });
    await schedule(fleet.admin, "canary", [], { groups: { one: [a], two: [b, c] } });
    const placements = [
      { name: "base" },
      { name: "canary", configs: [templateConfig("base-2")] },
      { name: "absent", configs: [templateConfig("other")] },
    ];
    await applyManagement(fleet.admin, "base", { placements });
    await upgraded([a, b, c]);
    await schedule(fleet.admin, "canary", [], { groups: { one: [a], two: [c] }, stopAfter: 1 });
    await upgraded([a, b, c]);
    await schedule(fleet.admin, "canary", [], { groups: { one: [a], two: [c] } });
    await upgraded([a, b, c]);
    await pass(31);
    await stack.retry("addons", `addon/base/${b}`);
    await upgraded([a, c]);
    expect((await fleet.addon("base", b)).metadata.annotations).toBeUndefined();
  });

  test.each([
    ["with no look at the decisions", undefined, 2],
    ["in turn, where the placement has slots", ONE_AT_A_TIME, 1],
  ])("of the add-on's own is taken up %s", async (_, strategy, started) => {
    const name = `own-${started}`;
    const members = clusters.slice(0, 2);
    const requests = [];
    const transport = (inner) => (request) => {
      requests.push(request.path);
      return inner(request);
    };
    const { stack } = await converged(name, members, strategy, { transport });
    await schedule(fleet.admin, "nobody", []);
    await applyManagement(fleet.admin, name, { placements: [{ name, rolloutStrategy: strategy }, { name: "nobody" }] });
    await applyTemplate(fleet.admin, `${name}-next`, { image: V2 });
    await stack.idle();
    requests.length = 0;
    for (const namespace of members) {
      const spec = { configs: [templateConfig(`${name}-next`)] };
      await fleet.admin.apply(ManagedClusterAddOns, { metadata: { name, namespace }, spec });
    }
    await expect.poll(() => fleet.running(name, V2)).toHaveLength(started);
    const beforeWork = requests.slice(
      0,
      requests.findIndex((path) => /manifestworks.*fieldManager/.test(path)),
    );
    expect(beforeWork.some((path) => path.includes("/placementdecisions"))).toBe(strategy !== undefined);
    await stack.idle();
    expect(await fleet.running(name, V2)).toHaveLength(started);
  });

  test("of the add-on's own is followed when edited in place, without a slot", async () => {
    const [a, b] = clusters;
    const { answer } = await converged("own", [a, b], { type: "Progressive", progressive: { maxConcurrency: 1 } });
    answer(a, b);
    const configure = (agentInstallNamespace) =>
      fleet.admin.apply(AddOnDeploymentConfigs, {
        metadata: { namespace: "default", name: "own" },
        spec: { agentInstallNamespace },
      });
    const namespaces = async () =>
      (await fleet.works("own")).map(({ spec }) => spec.workload.manifests[0].metadata.namespace);
    await configure("one");
    for (const cluster of [a, b]) {
      await fleet.admin.apply(ManagedClusterAddOns, {
        metadata: { name: "own", namespace: cluster },
        spec: { configs: [deploymentConfig("own")] },
      });
    }
    await expect.poll(namespaces).toEqual(["one", "one"]);
    fleet.answers.set("own", () => "silent");
    const edited = await configure("two");
    await expect.poll(namespaces).toEqual(["two", "two"]);
    expect((await fleet.addon("own")).status.configReferences[0]).toMatchObject({
      desiredConfig: { specHash: specHash(edited) },
      lastObservedGeneration: 2,
    });
  });

  test("of an add-on that another controller deploys keeps that controller's hashes and order, and tracks its Works", async () => {
    const [cluster] = clusters;
    const { stack } = await converged("unused", [cluster], undefined);
    const configs = [deploymentConfig("z"), deploymentConfig("a"), deploymentConfig("z")];
    await applyManagement(fleet.admin, "foreign", {
      configs: [deploymentConfig("default")],
      placements: [{ name: "unused", configs }],
    });
    const progressing = () => fleet.condition("foreign", "Progressing");
    await expect.poll(progressing).toMatchObject({ reason: "WaitingForManifestApplied" });
    await stack.idle();

    const management = await fleet.management("foreign");
    for (const { desiredConfig } of management.status.installProgressions[0].configReferences)
      desiredConfig.specHash = `hash-${desiredConfig.name}`;
    await fleet.admin.updateStatus(ClusterManagementAddOns, management);
    const desired = async () =>
      (await fleet.addon("foreign")).status.configReferences.map(({ desiredConfig }) => desiredConfig.specHash);
    await expect.poll(desired).toEqual(["hash-z", "hash-a"]);
    await stack.idle();

    const addon = await fleet.addon("foreign");
    const applied = {
      type: "ManifestApplied",
      status: "True",
      reason: "Theirs",
      message: "",
      lastTransitionTime: "2027-01-01T00:00:00Z",
    };
    await fleet.admin.updateStatus(ManagedClusterAddOns, {
      ...addon,
      status: { ...addon.status, namespace: "theirs", conditions: [...addon.status.conditions, applied] },
    });
    await expect.poll(progressing).toMatchObject({ status: "True" });
    const id = "addondeploymentconfigs.addon.open-cluster-management.io/default";
    await fleet.admin.create(ManifestWorks, {
      metadata: {
        namespace: cluster,
        name: "theirs",
        labels: { "open-cluster-management.io/addon-name": "foreign" },
        annotations: {
          "open-cluster-management.io/config-spec-hash": JSON.stringify({
            [`${id}/z`]: "hash-z",
            [`${id}/a`]: "hash-a",
          }),
        },
      },
      spec: {},
    });
    await expect.poll(progressing).toMatchObject({ reason: "Completed" });
    expect((await fleet.addon("foreign")).status).toMatchObject({
      namespace: "theirs",
      conditions: expect.arrayContaining([applied]),
    });

    const unknown = { group: "example.com", resource: "knobs", name: "k" };
    await fleet.admin.apply(ManagedClusterAddOns, {
      metadata: { name: "foreign", namespace: cluster },
      spec: { configs: [unknown] },
    });
    await expect.poll(progressing).toMatchObject({ reason: "ConfigurationUnsupported" });
  });
});
