import { randomUUID } from "node:crypto";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import controller from "../../../functions/propagation/controller.ts";
import { Bindings, Policies } from "../../../functions/propagation/resources.ts";
import demo from "../../../local/demos/propagation.ts";
import { deploy, waitFor } from "../../../local/index.ts";
import { ConfigMaps, Deployments, ownedBy } from "../../../shared/index.ts";
import { useHub } from "../../support/hub.ts";
import { CONFIG_MAPS, DEPLOYMENTS, IMMEDIATE, nextSecond, space } from "./support.ts";

const context = useHub(controller.resources);
const options = {
  controllers: [controller],
  settings: { propagation: { preemption: true } },
  tuning: { batchSeconds: 0 },
};

const NAMED = { resourceSelectors: [{ ...DEPLOYMENTS, name: "app" }], preemption: "Always" };
const ELSEWHERE = { resourceSelectors: [{ ...DEPLOYMENTS, name: "other" }] };
const BOTH = { resourceSelectors: [DEPLOYMENTS, CONFIG_MAPS] };

const onA = (more = {}) => [
  async (user) => {
    await user.policy("A", more);
    await user.deployment();
  },
  `first on A${more.propagateDeps ? " with dependencies" : ""}`,
];
const edit = (state) => [(user) => user.edit(), state];
const successor = (more = {}) => [(user) => user.policy("B", more, "second"), "first on A"];
const deleteHolder = (state) => [(user) => user.remove(Policies, "first"), state];
const narrowHolder = (state) => [(user) => user.policy("A", ELSEWHERE), state];

/** What Karmada's dependencies distributor makes for the workload's ConfigMap. */
async function attachConfigMap(user) {
  const map = await user.configMap();
  const spec = { resource: { ...CONFIG_MAPS, name: "app" }, requiredBy: [{ name: "app-deployment" }] };
  await user.create(Bindings, "app-configmap", { metadata: { ownerReferences: [ownedBy(map)] }, spec });
}

/** Each step is an action, and the states that follow of the workload and, where given, of its ConfigMap. */
const SCENARIOS = {
  S1: [[(user) => user.policy("A")], [(user) => user.deployment(), "first on A"], deleteHolder("unclaimed on A")],
  S2: [
    [(user) => user.deployment(), "unclaimed unbound"],
    [(user) => user.policy("A"), "first unbound"],
    edit("first on A"),
  ],
  S3: [onA(), [(user) => user.policy("B", IMMEDIATE), "first on B"]],
  S4: [onA(IMMEDIATE), [(user) => user.policy("B"), "first on A"], edit("first on B")],
  C1: [onA(), successor(), deleteHolder("second on A"), edit("second on B")],
  "C1, successor last": [
    onA(),
    deleteHolder("unclaimed on A"),
    [(user) => user.policy("B", {}, "second"), "second on A"],
    edit("second on B"),
  ],
  C2: [onA(), successor(), narrowHolder("second on A"), edit("second on B")],
  C3: [
    [(user) => user.clusterPolicy("A").then(() => user.deployment()), "cluster on A"],
    [(user) => user.policy("B", { ...NAMED, ...IMMEDIATE }), "first on B"],
  ],
  C4: [onA(), [(user) => user.policy("B", { ...NAMED, priority: 1 }, "second"), "second on A"], edit("second on B")],
  C5: [
    onA({ propagateDeps: true }),
    [attachConfigMap, "first on A with dependencies", "unclaimed unbound"],
    [(user) => user.policy("B", { propagateDeps: true }), "first on A with dependencies", "unclaimed unbound"],
    [...edit("first on B with dependencies"), "unclaimed unbound"],
  ],
  C6: [
    [(user) => Promise.all([user.deployment(), user.configMap()]), "unclaimed unbound", "unclaimed unbound"],
    [(user) => user.policy("A", BOTH), "first unbound", "first unbound"],
    [...edit("first on A"), "first unbound"],
    [(user) => user.policy("B", { ...BOTH, propagateDeps: true }), "first on A", "first unbound"],
    [...edit("first on B with dependencies"), "first unbound"],
  ],
  X1: [onA(), [(user) => user.policy("B"), "first on A"], edit("first on B")],
  "X2, holder deleted": [onA(), successor(IMMEDIATE), deleteHolder("second on B")],
  "X2, selector narrowed": [onA(), successor(IMMEDIATE), narrowHolder("second on B")],
  X3: [
    onA(),
    [(user) => user.policy("B"), "first on A"],
    [(user) => user.patch(Deployments, "app", { status: { replicas: 2 } }, { subresource: "status" }), "first on A"],
    [(user) => user.patch(Deployments, "app", { metadata: { annotations: { "x.karmada.io/y": "z" } } }), "first on A"],
    [(user) => user.patch(Bindings, "app-deployment", { spec: { clusters: [{ name: "A" }] } }), "first on A"],
  ],
  // With restarts, the edit is made while nothing runs. The test of X4 below drops its message instead.
  X4: [onA(), [(user) => user.policy("B"), "first on A"], edit("first on B")],
};

async function observe(user, [, ...expected]) {
  return Promise.all(expected.map((_, index) => user.state("app", index === 0 ? Deployments : ConfigMaps)));
}

/** Plays all scenarios side by side, one action each per round, and gives the states that each went through. */
async function play(mode) {
  const { hub } = context;
  const plays = await Promise.all(
    Object.entries(SCENARIOS).map(async ([name, steps], index) => {
      return { name, steps, seen: [], user: await space(hub, `${mode}-${index}`) };
    }),
  );
  let stack = await deploy(hub, options);
  for (let round = 0; plays.some(({ steps }) => steps[round]); round++) {
    const active = plays.filter(({ steps }) => steps[round]);
    await Promise.all([nextSecond(), mode === "restarted" && stack.stop()]);
    await Promise.all(active.map(({ steps, user }) => steps[round][0](user)));
    if (mode === "restarted") stack = await deploy(hub, options);
    const states = () => Promise.all(active.map(({ steps, user }) => observe(user, steps[round])));
    const wanted = JSON.stringify(active.map(({ steps }) => steps[round].slice(1)));
    // A state that never comes is reported by its scenario's own test.
    await waitFor("", async () => JSON.stringify(await states()) === wanted, { timeoutMs: 20_000 }).catch(() => {});
    await stack.idle();
    for (const [index, state] of (await states()).entries()) active[index].seen.push(state);
  }
  await stack.stop();
  return Object.fromEntries(plays.map(({ name, seen }) => [name, seen]));
}

test("the demo moves the two workloads that it edits", async () => {
  const lines = [];
  await demo.run({ hub: context.hub, say: (line) => lines.push(line), defer: onTestFinished });
  expect(lines.at(-2)).toContain("east 18, west 2; 18 of 20 templates wait");
});

describe.each(["live", "restarted"])("%s", (mode) => {
  let seen = {};
  beforeAll(async () => {
    seen = await play(mode);
  });
  test.each(Object.keys(SCENARIOS))("%s", (name) => {
    expect(seen[name]).toEqual(SCENARIOS[name].map((step) => step.slice(1)));
  });
});

test("X3 and X4: duplicates, resyncs and retries write nothing, and a resync finds an edit whose message was lost", async () => {
  const user = await space(context.hub, "delivery");
  let copies = 2;
  let lost = 0;
  const send = (inner) => async (envelope) => {
    if (envelope.body.includes("follow-up")) return inner(envelope);
    if (copies === 0) lost++;
    for (let copy = 0; copy < copies; copy++) await inner({ ...envelope, deduplicationId: randomUUID() });
  };
  const stack = await deploy(context.hub, { ...options, intercept: { send } });
  onTestFinished(() => stack.stop());
  await user.policy("A");
  await Promise.all([user.deployment(), user.deployment("other")]);
  const states = () => Promise.all([user.state(), user.state("other")]);
  await expect.poll(states).toEqual(["first on A", "first on A"]);
  await Promise.all([stack.idle(), nextSecond()]);
  const before = stack.recorder.writes.length;

  await user.policy("B");
  stack.watcher.resync();
  await stack.retry("propagation");
  await stack.idle();
  copies = 0;
  await user.edit();
  await expect.poll(() => lost).toBeGreaterThan(0);
  await stack.idle();
  expect(stack.recorder.writes.slice(before)).toEqual([]);

  copies = 1;
  stack.watcher.resync();
  await expect.poll(states).toEqual(["first on B", "first on A"]);
  await stack.idle();
  const writes = stack.recorder.writes.slice(before).filter(({ outcome }) => outcome === "ok");
  expect(writes).toMatchObject([{ verb: "update", object: "ResourceBinding delivery/app-deployment" }]);
  expect(stack.recorder.problems).toEqual([]);
});
