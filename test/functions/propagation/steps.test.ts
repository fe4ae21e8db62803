import { beforeAll, describe, expect, test } from "vitest";
import controller from "../../../functions/propagation/controller.ts";
import { fingerprintOf } from "../../../functions/propagation/fingerprint.ts";
import * as api from "../../../functions/propagation/resources.ts";
import { Hub } from "../../../shared/hub/client.ts";
import { httpTransport } from "../../../shared/hub/transport.ts";
import { ConfigMaps, Deployments, HubUnavailableError, ownedBy, Secrets } from "../../../shared/index.ts";
import { useHub } from "../../support/hub.ts";
import { driver } from "./driver.ts";
import { described, Gadgets, Globes, RayJobs, SETTINGS, Twins, typeOf } from "./kinds.ts";
import { CONFIG_MAPS, DEPLOYMENTS, ID, IMMEDIATE, nextSecond, placementOn, selecting, space } from "./support.ts";

const { Bindings, Policies } = api;

const context = useHub([...controller.resources, Twins, Gadgets, Globes, RayJobs]);
let run: Awaited<ReturnType<typeof driver>>;
let spaces = 0;
beforeAll(async () => {
  run = await driver(context.hub, SETTINGS);
});

/** A namespace of its own, whose steps run only when the test says so. */
async function manual() {
  const user = await space(context.hub, `manual-${spaces++}`);
  const { namespace } = user;
  return {
    ...user,
    sweep: (options?, kind = "Deployment.apps") => run(`sweep/${kind}/${namespace}`, options),
    step: (options?, name = "app") => run(`template/Deployment.apps/${namespace}/${name}`, options),
    policyStep: (options?, name = "first") => run(`policy/${namespace}/${name}`, options),
  };
}

/** A workload on A, bound in a later second than it was written, and a second ago. */
async function onA(more = {}) {
  const user = await manual();
  await user.policy("A", more);
  await user.deployment("app", { labels: { tier: "web" } });
  await user.policyStep();
  await nextSecond();
  await user.step();
  await nextSecond();
  return user;
}

describe.concurrent("bindings", () => {
  test("a first binding takes two writes, and has everything that Karmada's other components need", async () => {
    const user = await manual();
    const placement = { ...placementOn("A"), spreadConstraints: [{ maxGroups: 2 }], replicaScheduling: {} };
    const policy = await user.policy("A", { placement, failover: { application: { decisionConditions: {} } } });
    const containers = [
      { name: "app", image: "a", resources: { requests: { cpu: "0.25" }, limits: { memory: "1Gi" } } },
    ];
    await user.deployment("app", {}, { containers, nodeSelector: { disk: "ssd" } });
    expect((await user.step()).writes).toEqual(["patch Deployment", "create ResourceBinding"]);
    const template = await user.get(Deployments, "app");
    const { metadata, spec } = await user.binding();
    const { uid, resourceVersion } = template.metadata;
    expect(spec).toEqual({
      resource: { ...DEPLOYMENTS, namespace: user.namespace, name: "app", uid, resourceVersion },
      replicas: 2,
      replicaRequirements: {
        resourceRequest: { cpu: "250m", memory: "1Gi" },
        nodeClaim: { nodeSelector: { disk: "ssd" } },
      },
      placement: {
        ...placementOn("A"),
        spreadConstraints: [{ maxGroups: 2, minGroups: 1, spreadByField: "cluster" }],
        replicaScheduling: { replicaSchedulingType: "Divided", replicaDivisionPreference: "Weighted" },
      },
      failover: {
        application: {
          decisionConditions: { tolerationSeconds: 300 },
          purgeMode: "Gracefully",
          gracePeriodSeconds: 600,
        },
      },
      schedulerName: "default-scheduler",
      conflictResolution: "Abort",
    });
    expect(metadata).toMatchObject({
      labels: { [ID]: policy.metadata.uid, "resourcebinding.karmada.io/permanent-id": expect.stringMatching(/.{36}/) },
      finalizers: ["karmada.io/binding-controller"],
      ownerReferences: [ownedBy(template)],
    });
    await user.policyStep();
    expect((await user.get(Policies, "first")).metadata).toMatchObject({
      generation: 1,
      labels: { [ID]: policy.metadata.uid },
      finalizers: ["karmada.io/propagation-policy-controller"],
    });
    await user.patch(Deployments, "app", { status: { replicas: 1 } }, { subresource: "status" });
    expect([...(await user.step()).writes, ...(await user.policyStep()).writes]).toEqual([]);
  });

  test("a policy that a webhook has admitted is not written to, and its ID is used", async () => {
    const user = await manual();
    const metadata = { labels: { [ID]: "from-webhook" }, finalizers: ["karmada.io/propagation-policy-controller"] };
    await user.create(Policies, "first", { metadata, spec: selecting(DEPLOYMENTS) });
    await user.deployment();
    expect((await user.policyStep()).writes).toEqual([]);
    await user.step();
    expect(await user.binding()).toMatchObject({ metadata: { labels: metadata.labels }, spec: { placement: {} } });
  });

  test("a refresh takes one write, removes what the policy dropped and keeps what others own", async () => {
    const user = await onA({ ...IMMEDIATE, propagateDeps: true, suspension: { dispatching: true } });
    const theirs = { clusters: [{ name: "A", replicas: 2 }], requiredBy: [{ name: "x" }] };
    const before = await user.patch(Bindings, "app-deployment", {
      metadata: { annotations: { "policy.karmada.io/applied-placement": "{}" }, finalizers: ["example.com/keep"] },
      spec: { ...theirs, suspension: { scheduling: true } },
    });
    await user.policy("B", IMMEDIATE);
    expect((await user.step()).writes).toEqual(["update ResourceBinding"]);
    const { metadata, spec } = await user.binding();
    const { propagateDeps: _, ...kept } = before.spec;
    expect(spec).toEqual({ ...kept, placement: placementOn("B"), suspension: { scheduling: true } });
    expect(metadata).toMatchObject({ labels: before.metadata.labels, annotations: before.metadata.annotations });
    expect(metadata.finalizers).toEqual(["example.com/keep", "karmada.io/binding-controller"]);
    const edited = await user.edit();
    await user.step();
    expect((await user.binding()).spec.resource.resourceVersion).toBe(edited.metadata.resourceVersion);
  });

  test("a cluster-scoped template gets a ClusterResourceBinding, which follows propagateDeps", async () => {
    const user = await manual();
    const { admin } = context.hub;
    await admin.create(Globes, { metadata: { name: "earth" } });
    for (const propagateDeps of [undefined, true]) {
      await user.clusterPolicy("A", { ...selecting(typeOf(Globes)), propagateDeps });
      await run("sweep/Globe.example.com/");
      const { metadata, spec } = await admin.get(api.ClusterBindings, { name: "earth-globe" });
      expect([spec.propagateDeps, spec.replicas]).toEqual([propagateDeps, undefined]);
      expect(metadata.finalizers).toEqual(["karmada.io/cluster-resource-binding-controller"]);
      expect(metadata.labels["clusterresourcebinding.karmada.io/permanent-id"]).toHaveLength(36);
    }
  });

  test("the dependencies distributor's binding is extended in place", async () => {
    const user = await manual();
    const ownerReferences = [ownedBy(await user.configMap())];
    const spec = { resource: { ...CONFIG_MAPS, name: "app" }, requiredBy: [{ name: "x" }] };
    const { metadata } = await user.create(Bindings, "app-configmap", { metadata: { ownerReferences }, spec });
    await user.policy("A", selecting(CONFIG_MAPS));
    await user.sweep({}, "ConfigMap");
    expect(await user.binding("app", ConfigMaps)).toMatchObject({
      metadata: { uid: metadata.uid },
      spec: { ...spec, placement: placementOn("A") },
    });
  });

  test("a binding that was orphaned is adopted by the next template of its name", async () => {
    const user = await manual();
    await user.create(Bindings, "app-deployment", { spec: { resource: { ...DEPLOYMENTS, name: "app", uid: "old" } } });
    await user.policy("A", IMMEDIATE);
    const template = await user.deployment();
    await user.step();
    expect((await user.binding()).metadata.ownerReferences).toEqual([ownedBy(template)]);
  });

  test.for([
    ["understands where to start", (path) => path, 0],
    ["refuses the token", (path) => path.replace("continue=", "continue=x"), 8],
  ])("a run is read rightly from a hub that %s", async ([, rewrite, reads]) => {
    const user = await manual();
    await user.policy("A", selecting(CONFIG_MAPS, DEPLOYMENTS));
    // The bindings of these sort in another order than they do, and a Deployment's lies among them.
    const names = ["a", "a-b", "a.b", "ab"];
    await Promise.all([user.configMap("0"), user.deployment("a"), ...names.map((name) => user.configMap(name))]);
    const key = ["template/ConfigMap", user.namespace, ...names].join("/");
    await user.sweep();
    expect((await run(key)).writes).toHaveLength(8);
    const single = [];
    const around = (request, send) => {
      if (/\/(configmaps|resourcebindings)\//.test(request.path)) single.push(request.path);
      return send({ ...request, path: rewrite(request.path) });
    };
    expect(await run(key, { around })).toMatchObject({ writes: [], errors: [] });
    expect(single).toHaveLength(reads);
  });

  test("a run that is out of time gets on a little, and continues under its own key", async ({ expect }) => {
    const user = await manual();
    const names = ["a", "b", "c", "d", "e"];
    await user.policy("A", IMMEDIATE);
    await Promise.all(names.map((name) => user.deployment(name)));
    const key = ["template/Deployment.apps", user.namespace, ...names].join("/");
    const settings = controller.settings.parse({});
    const step = () => {
      const hub = new Hub(httpTransport(context.hub.connection));
      return controller.reconcile({ key, settings, hub, outOfTime: () => true, note: () => {} });
    };
    expect(await step()).toEqual({ next: [key] });
    await expect.poll(step).toEqual({ next: [] });
    expect(await context.hub.admin.list(Bindings, { namespace: user.namespace })).toHaveLength(5);
  });

  test("the feature gates add their fields", async () => {
    const user = await manual();
    await context.hub.admin.create(api.PriorityClasses, { metadata: { name: "gold" }, value: 7 });
    const schedulePriority = { priorityClassSource: "KubePriorityClass", priorityClassName: "gold" };
    const workloadAffinity = { affinity: { groupByLabelKey: "tier" }, antiAffinity: { groupByLabelKey: "none" } };
    await user.policy("A", { ...IMMEDIATE, schedulePriority, placement: { workloadAffinity } });
    await user.deployment("app", { labels: { tier: "web" } }, { priorityClassName: "gold", nodeSelector: { a: "b" } });
    await user.step({ settings: { workloadAffinity: true, resourceQuotaEstimate: true } });
    expect((await user.binding()).spec).toMatchObject({
      schedulePriority: { priority: 7 },
      workloadAffinityGroups: { affinityGroup: "tier=web" },
      replicaRequirements: { namespace: user.namespace, priorityClassName: "gold" },
    });
    await user.step({ settings: { priorityScheduling: false } });
    expect(JSON.stringify((await user.binding()).spec)).not.toMatch(/schedulePriority|Groups|priorityClassName/);
  });
});

describe.concurrent("claims", () => {
  const named = { ...selecting({ ...DEPLOYMENTS, name: "app" }), preemption: "Always" };
  const preemption = { settings: { preemption: true } };

  test("a better policy takes a template only by preemption, which a holder can also bring on", async () => {
    const user = await onA({ priority: 5 });
    await user.policy("B", { ...named, priority: 9, preemption: "Never" }, "second");
    await user.policy("C", { ...named, priority: 5 }, "third");
    await user.policy("D", { ...named, priority: 9, dependentOverrides: ["absent"] }, "fourth");
    await user.clusterPolicy("E", {
      ...named,
      resourceSelectors: [{ ...DEPLOYMENTS, name: "app", namespace: user.namespace }],
      priority: 9,
    });
    expect((await user.step(preemption)).writes).toEqual([]);
    await user.policy("A", { priority: 4 });
    expect((await user.step()).writes).toEqual([]);
    await user.step(preemption);
    expect(await user.state()).toBe("third on C");
  });

  test("a template relabelled out of its selector is released, binding first, and keeps its placement", async () => {
    const user = await onA(selecting({ ...DEPLOYMENTS, labelSelector: { matchLabels: { tier: "web" } } }));
    const { spec } = await user.binding();
    await user.patch(Deployments, "app", { metadata: { labels: { tier: "db" } } });
    expect((await user.step()).writes).toEqual(["patch ResourceBinding", "patch Deployment"]);
    expect([await user.state(), (await user.binding()).spec]).toEqual(["unclaimed on A", spec]);
    expect((await user.get(Deployments, "app")).metadata.labels).toEqual({ tier: "db" });
  });

  test("a recreated policy inherits no claim", async () => {
    const user = await manual();
    await user.policy("A", IMMEDIATE);
    await user.deployment();
    await user.step();
    await user.remove(Policies, "first");
    await user.policy("B", IMMEDIATE);
    await user.policy("C", { ...IMMEDIATE, priority: 1 }, "second");
    await user.step();
    expect(await user.state()).toBe("second on C");
  });

  test("a policy keeps its finalizer until its last template is released, even one that is no longer ours", async () => {
    const user = await onA();
    await user.patch(Deployments, "app", { metadata: { labels: { "resourcetemplate.karmada.io/claimed-by": "x" } } });
    expect((await user.step()).writes).toEqual([]);
    await user.remove(Policies, "first");
    const first = await user.policyStep({ clock: () => Date.now() + 600_000 });
    expect(first).toMatchObject({ metrics: ["StuckPolicyDeletions"], timers: [`policy/${user.namespace}/first`] });
    expect(first.writes).toEqual(["patch ResourceBinding", "patch Deployment"]);
    await user.policyStep();
    expect(await user.get(Policies, "first")).toBeUndefined();
  });

  test("skipped namespaces, templates of other controllers and terminating ones are not claimed", async () => {
    const user = await manual();
    await user.policy("A", IMMEDIATE);
    await user.deployment();
    expect((await user.step({ settings: { skippedNamespaces: ["manual-\\d+"] } })).writes).toEqual([]);
    await user.deployment("theirs", { labels: { "resourcetemplate.karmada.io/claimed-by": "x" } });
    await user.deployment("leaving", { finalizers: ["example.com/keep"] });
    await user.remove(Deployments, "leaving");
    expect((await user.sweep({ settings: { skippedNamespaces: ["manual"] } })).writes).toHaveLength(2);
    expect(await user.state()).toBe("first on A");
  });
});

describe.concurrent("lazy activation", () => {
  test("one setting makes every policy lazy", async () => {
    const user = await onA(IMMEDIATE);
    const lazy = { settings: { lazy: true } };
    await user.policy("B", { ...IMMEDIATE, suspension: { dispatching: true } });
    expect((await user.step(lazy)).writes).toEqual([]);
    await user.edit();
    await user.step(lazy);
    expect(await user.state()).toBe("first on B");
  });

  test.for([
    ["a new label", { metadata: { labels: { a: "b" } } }, {}],
    ["a removed label, which leaves no write time", { metadata: { labels: { tier: null } } }, {}],
    ["a finalizer", { metadata: { finalizers: ["example.com/keep"] } }, {}],
    ["skip-auto-propagation", { metadata: { labels: { "namespace.karmada.io/skip-auto-propagation": "true" } } }, {}],
    ["an autoscaler's write", { spec: { replicas: 5 } }, { manager: "karmada-controller-manager" }],
  ])("%s is an edit", async ([, patch, options]) => {
    const user = await onA();
    await user.policy("B");
    await user.patch(Deployments, "app", patch, options);
    await user.step();
    expect(await user.state()).toBe("first on B");
  });

  test("an edit that is older than the policy change ships without it", async () => {
    const user = await onA();
    const edited = await user.patch(Deployments, "app", { spec: { replicas: 7 } });
    await nextSecond();
    await user.policy("B");
    await user.step();
    expect((await user.binding()).spec).toMatchObject({
      replicas: 7,
      resource: { resourceVersion: edited.metadata.resourceVersion },
      placement: placementOn("A"),
    });
    expect((await user.step()).writes).toEqual([]);
  });

  test("a policy change and an edit that both land during a step are taken in their order", async () => {
    const user = await onA();
    // The step is shown the policy as a read shared with an earlier step of its batch would show it.
    const stale = JSON.stringify(await user.get(Policies, "first"));
    await user.policy("B");
    await user.edit();
    let reads = 0;
    const around = (request, send) =>
      request.path.endsWith("/propagationpolicies/first") && reads++ === 0
        ? { status: 200, body: stale }
        : send(request);
    await user.step({ around });
    expect(await user.state()).toBe("first on B");
  });

  test("a field that the hub starts to default is no edit", async () => {
    const user = await onA();
    await user.policy("B");
    const around = async (request, send) => {
      const response = await send(request);
      return { ...response, body: response.body.replace('"revisionHistoryLimit"', '"novelty":true,$&') };
    };
    await user.step({ around });
    await user.patch(Deployments, "app", { metadata: { annotations: { "x.karmada.io/y": "z" } } });
    await user.step({ around });
    expect(await user.state()).toBe("first on A");
  });

  const held = async () => {
    const user = await manual();
    await user.deployment();
    await nextSecond();
    await user.policy("A");
    await user.policyStep();
    await user.step();
    return user;
  };
  const handOver = async (user) => {
    await user.policy("B", {}, "second");
    await user.policyStep(undefined, "second");
    await user.remove(Policies, "first");
    await user.step();
    return user;
  };
  const edited = async (user) => {
    await user.edit();
    await nextSecond();
    return user;
  };

  test.for([
    ["was held", held, "first unbound"],
    ["was held and handed over", () => held().then(handOver), "second unbound"],
    ["was bound and handed over", () => onA().then(handOver), "second on A"],
    ["was shipped and handed over", () => onA().then(edited).then(handOver), "second on A"],
  ])("a new default is no edit to a Deployment that %s", async ([, arrange, state], { expect }) => {
    const user = await arrange();
    expect(await user.state()).toBe(state);
    const around = async (request, send) => {
      const response = await send(request);
      return { ...response, body: response.body.replace('"revisionHistoryLimit"', '"novelty":true,$&') };
    };
    expect((await user.step({ around })).notes.join()).toContain("only the hub's defaults for it have changed");
    expect(await user.step({ around })).toMatchObject({ writes: [], errors: [] });
    expect(await user.state()).toBe(state);
    await user.edit();
    await user.step({ around });
    expect(await user.state()).toMatch(/^(first on A|second on B)$/);
  });

  test("a deleted binding is rebuilt from the current policy, once it is gone", async () => {
    const user = await onA();
    await user.policy("B");
    await user.remove(Bindings, "app-deployment");
    expect((await user.step()).writes).toEqual([]);
    await user.patch(Bindings, "app-deployment", { metadata: { finalizers: null } });
    await user.step();
    expect(await user.state()).toBe("first on B");
  });

  test("the waiting workloads of each policy are counted and listed", async () => {
    const user = await manual();
    await user.deployment("old");
    await nextSecond();
    await user.policy("A");
    await Promise.all([user.deployment("moved"), user.deployment("stays")]);
    await user.sweep();
    await user.policy("B");
    await user.edit("moved");
    await user.sweep();
    const findings = await controller.report({ hub: context.hub.admin, settings: controller.settings.parse(SETTINGS) });
    const { namespace } = user;
    expect(findings.filter(({ object }) => object.includes(` ${namespace}/`))).toMatchObject([
      { topic: "lazy policies", object: `PropagationPolicy ${namespace}/first`, progress: { done: 1, total: 3 } },
      { topic: "waiting lazy changes", object: `Deployment ${namespace}/old` },
      { topic: "waiting lazy changes", object: `Deployment ${namespace}/stays` },
    ]);
    expect((await user.step({}, "stays")).notes.join()).toContain("waits for the template's next edit");
  });
});

describe.concurrent("a crash at any write", () => {
  async function held() {
    const user = await manual();
    await user.deployment();
    await nextSecond();
    await user.policy("A");
    return user;
  }
  const after = (start, act) => async () => {
    const user = await start();
    await act(user);
    return user;
  };
  const handOver = async (user) => {
    await user.policy("B", {}, "second");
    await user.remove(Policies, "first");
  };
  const STORIES = {
    "first binding": [after(manual, (user) => user.policy("A").then(() => user.deployment())), "first on A"],
    hold: [held, "first unbound"],
    "edit of a held template": [after(held, (user) => user.step().then(() => user.edit())), "first on A"],
    "change of holder": [after(onA, handOver), "second on A"],
    release: [after(onA, (user) => user.remove(Policies, "first")), "unclaimed on A"],
    "edit just before a change of holder": [
      after(onA, async (user) => {
        await user.policy("B", {}, "second");
        await user.edit();
        await nextSecond();
        await user.remove(Policies, "first");
      }),
      "second on A",
    ],
  };

  test.for(Object.keys(STORIES))("%s", async (name) => {
    const [arrange, expected] = STORIES[name];
    // No story has more than two writes. Each is cut before it is sent, and before its reply.
    const crashes = [0, 1].flatMap((at) => [false, true].map((sent) => ({ at, sent })));
    const outcomes = crashes.map(async ({ at, sent }) => {
      const user = await arrange();
      let writes = 0;
      const around = async (request, send) => {
        if (request.method === "GET" || writes++ !== at) return send(request);
        if (sent) await send(request);
        throw new HubUnavailableError("crashed");
      };
      const { errors } = await user.step({ around });
      expect(errors).toEqual(writes > at ? ["crashed"] : []);
      await user.step();
      return [await user.state(), (await user.step()).writes];
    });
    expect(await Promise.all(outcomes)).toEqual(crashes.map(() => [expected, []]));
  });
});

describe.concurrent("cutover", () => {
  const stock = { manager: "karmada-controller-manager" };

  /** Claims and binds as the stock detector does. */
  async function takeOver(user, name, cluster?) {
    const { metadata } = await user.get(Policies, "first");
    const prefix = "propagationpolicy.karmada.io";
    const annotations = { [`${prefix}/namespace`]: user.namespace, [`${prefix}/name`]: "first" };
    const claim = { labels: { [ID]: metadata.labels[ID] }, annotations };
    const template = await user.patch(Deployments, name, { metadata: claim }, stock);
    if (!cluster) return;
    const { uid, resourceVersion } = template.metadata;
    const resource = { ...DEPLOYMENTS, namespace: user.namespace, name, uid, resourceVersion };
    const spec = {
      resource,
      replicas: 2,
      placement: placementOn(cluster),
      schedulerName: "default-scheduler",
      conflictResolution: "Abort",
    };
    await user.create(
      Bindings,
      `${name}-deployment`,
      { metadata: { ...claim, ownerReferences: [ownedBy(template)] }, spec },
      stock,
    );
  }

  test("activates no deferred change, and misses no edit", async () => {
    const user = await manual();
    const names = ["bound", "busy", "edited", "held", "held-edited"];
    await Promise.all(names.map((name) => user.deployment(name)));
    await user.policy("A");
    await user.policyStep();
    await Promise.all(names.map((name) => takeOver(user, name, name.startsWith("held") ? undefined : "A")));
    await user.patch(Deployments, "busy", { status: { replicas: 2 } }, { subresource: "status" });
    await user.policy("B");
    await nextSecond();
    await Promise.all([user.edit("edited"), user.edit("held-edited")]);
    const before = await Promise.all([user.binding("bound"), user.binding("busy"), user.get(Deployments, "bound")]);
    await user.sweep();
    const states = () => Promise.all(names.map((name) => user.state(name)));
    expect(await states()).toEqual(["first on A", "first on A", "first on B", "first unbound", "first on B"]);
    const after = await Promise.all([user.binding("bound"), user.binding("busy"), user.get(Deployments, "bound")]);
    expect(after.map(({ metadata }) => metadata.generation)).toEqual(before.map(({ metadata }) => metadata.generation));
    expect((await user.sweep()).writes).toEqual([]);
    await Promise.all([user.edit("bound"), user.edit("held")]);
    await user.sweep();
    expect(await states()).toEqual(["first on B", "first on A", "first on B", "first on B", "first on B"]);
  });

  test("leaves the spec of an immediate policy's binding as it is", async () => {
    const user = await manual();
    await user.policy("A", IMMEDIATE);
    await Promise.all([user.policyStep(), user.deployment()]);
    await takeOver(user, "app", "A");
    const { spec } = await user.binding();
    await user.step();
    expect([(await user.step()).writes, (await user.binding()).spec]).toEqual([[], spec]);
  });
});

describe.concurrent("bad input", () => {
  test("each faulty selector is reported on its policy, and the sound one works", async () => {
    const user = await manual();
    const malformed = { ...DEPLOYMENTS, labelSelector: { matchExpressions: [{ key: "a", operator: "NotIn" }] } };
    const unlisted = { apiVersion: "v1", kind: "ServiceAccount" };
    await user.policy("A", selecting(malformed, { ...DEPLOYMENTS, namespace: "default" }, unlisted, CONFIG_MAPS));
    await Promise.all([user.deployment(), user.configMap(), user.policyStep()]);
    await Promise.all([user.sweep(), user.sweep({}, "ConfigMap"), user.policyStep()]);
    expect((await user.events("first")).sort()).toEqual([
      "InvalidSelector: spec.resourceSelectors[0] matches nothing: NotIn needs values.",
      "InvalidSelector: spec.resourceSelectors[1] matches nothing: a PropagationPolicy selects only in its own namespace.",
      'KindNotEnabled: hubstep may not touch "v1 ServiceAccount". Add it to controllers.propagation.extraKinds in the config file.',
    ]);
    expect([await user.state(), await user.state("app", ConfigMaps)]).toEqual(["unclaimed unbound", "first on A"]);
  });

  test("a wrong plural in the config file is reported, and a right one is proposed", async () => {
    const user = await manual();
    await user.policy("A", selecting(typeOf(Gadgets), { apiVersion: "v1", kind: "Secret" }));
    await user.policyStep({ settings: { extraKinds: ["Secret", { ...described(Gadgets), plural: "gadgetry" }] } });
    expect(await user.events("first")).toEqual([expect.stringContaining("with plural: gadgets and namespaced: true")]);
    const { extraKinds } = await controller.propose({
      hub: context.hub.admin,
      settings: controller.settings.parse({}),
    });
    expect(extraKinds).toContainEqual(described(Gadgets));
    expect(JSON.stringify(extraKinds)).not.toContain("Secret");
  });

  test("an impossible or taken binding name is reported on the template, and holds up no other", async () => {
    const user = await manual();
    const long = "x".repeat(250);
    await user.policy("A", selecting(DEPLOYMENTS, typeOf(Twins)));
    await Promise.all([user.deployment(long), user.deployment(), user.create(Twins, "app"), user.create(Twins, "b")]);
    expect(await user.sweep()).toMatchObject({ errors: [], metrics: ["BlockedTemplates"], timers: [] });
    const binding = await user.binding();
    expect((await user.sweep({}, "Deployment.example.com")).timers).toEqual([
      `template/Deployment.example.com/${user.namespace}/app`,
    ]);
    expect(await user.events(long)).toEqual([expect.stringMatching(/^InvalidBindingName: .* at most 253/)]);
    expect(await user.events("app")).toEqual([
      expect.stringMatching(/^BindingNameTaken: .* by apps\/v1 Deployment app/),
    ]);
    expect([await user.binding(), await user.state("b", Twins)]).toEqual([binding, "first on A"]);
  });

  test("a template whose write fails or is refused continues alone", async () => {
    const user = await manual();
    await user.policy("A", IMMEDIATE);
    await Promise.all(["broken", "denied", "fine"].map((name) => user.deployment(name)));
    const around = (request, send) => {
      const status = request.method === "PATCH" && { broken: 500, denied: 403 }[/(\w+)\?/.exec(request.path)[1]];
      return status ? { status, body: '{"message":"a webhook says no"}' } : send(request);
    };
    const { errors, timers } = await user.sweep({ around });
    expect(errors).toEqual([expect.stringContaining("broken")]);
    expect(timers).toEqual([`template/Deployment.apps/${user.namespace}/denied`]);
    expect(await user.events("denied")).toEqual([expect.stringMatching(/^WriteRefused: .*a webhook says no/)]);
    expect(await user.state("fine")).toBe("first on A");
  });

  test("a Secret's fingerprints are keyed, and losing the key activates nothing", async () => {
    const user = await manual();
    const sweep = () => user.sweep({}, "Secret");
    const more = { resourceSelectors: [{ apiVersion: "v1", kind: "Secret" }] };
    await user.policy("A", more);
    await Promise.all(["a", "b"].map((name) => user.create(Secrets, name, { stringData: { password: "hunter2" } })));
    const done = await sweep();
    const [secret, binding] = await Promise.all([user.get(Secrets, "a"), user.binding("a", Secrets)]);
    const key = secret.metadata.annotations["hubstep.io/fingerprint-key"];
    const unkeyed = fingerprintOf(secret, undefined);
    const visible = JSON.stringify([binding, await user.binding("b", Secrets), done]);
    expect(visible).toContain(fingerprintOf(secret, key).content);
    for (const text of ["hunter2", btoa("hunter2"), key, unkeyed.content, unkeyed.metadata, unkeyed.shipped]) {
      expect(visible).not.toContain(text);
    }
    await user.policy("B", more);
    await user.patch(Secrets, "a", { metadata: { annotations: { "hubstep.io/fingerprint-key": null } } });
    await user.patch(Secrets, "b", { stringData: { password: "hunter3" } });
    await sweep();
    await sweep();
    expect([await user.state("a", Secrets), await user.state("b", Secrets)]).toEqual(["first on A", "first on B"]);
  });
});
