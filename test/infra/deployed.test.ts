import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { GetSecretValueCommand, PutSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { SendMessageCommand, SQSClient } from "@aws-sdk/client-sqs";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { ManagedClusterAddOns } from "../../functions/addons/api/addon.ts";
import addons from "../../functions/addons/controller.ts";
import { Cloud, clientOptions } from "../../infra/emulation/cloud.ts";
import { OPERATOR } from "../../infra/emulation/gateway.ts";
import { functionsOf } from "../../infra/emulation/resources.ts";
import { synthesize } from "../../infra/emulation/synth.ts";
import {
  addClusters,
  applyManagement,
  applyTemplate,
  clusterNames,
  isReady,
  listAddons,
  schedule,
} from "../../local/fleet.ts";
import { startWorkAgent, type WorkAgent } from "../../local/work-agent.ts";
import { Hub } from "../../shared/hub/client.ts";
import { requestToken } from "../../shared/hub/token.ts";
import { httpTransport } from "../../shared/hub/transport.ts";
import { ClusterRoles, Secrets } from "../../shared/index.ts";
import { hubstep } from "../cli/hubstep.ts";
import { useHub } from "../support/hub.ts";
import { Widgets } from "../support/widgets.ts";
import { alarmsOf, breaches, valuesFor } from "./alarms.ts";

// One deployment's life, in order: the bundles of cdk.out, with the template's environment and IAM policies.
const context = useHub([...addons.resources, Widgets]);
const clusters = clusterNames(12);
const ROLES = ["watcher", "addons", "painter", "rotator"];
const MINUTE = 60_000;
let cloud: Cloud;
let agent: WorkAgent;
let secrets: SecretsManagerClient;
let offline = new Set();

function writeConfig(name, changes = {}) {
  const config = {
    name: "prod",
    hub: { server: context.hub.server, caFile: "ca.pem" },
    modules: [join(import.meta.dirname, "painter.ts")],
    controllers: { addons: { graceSeconds: 1, brake: { clusters: 2, pauseSeconds: 3600 } } },
    tuning: { concurrency: 2 },
    alarms: { runawaySteps: 20 },
    ...changes,
  };
  return writeFile(join(context.hub.directory, name), JSON.stringify(config));
}

beforeAll(async () => {
  const { hub } = context;
  await writeFile(join(hub.directory, "ca.pem"), hub.ca);
  await writeConfig("hubstep.yaml");
  const out = join(hub.directory, "cdk.out");
  await Promise.all([synthesize(join(hub.directory, "hubstep.yaml"), out), addClusters(hub.admin, clusters)]);
  cloud = new Cloud(out, "prod");
  await cloud.deploy();
  secrets = new SecretsManagerClient(clientOptions(cloud.gateway.endpoint, OPERATOR));
  agent = await startWorkAgent(hub, ({ metadata }) => (offline.has(metadata.namespace) ? "silent" : "succeed"));
}, 600_000);

afterAll(async () => {
  agent?.stop();
  await cloud?.stop();
});

afterEach(({ task }) => {
  if (task.result?.state === "fail")
    console.error(
      cloud.lines
        .filter((line) => !line.includes('"_aws"'))
        .slice(-8)
        .join("\n"),
    );
});

const cli = (...args) => hubstep(args, { cwd: context.hub.directory, env: cloud.operator });
const asAdmin = (command, ...args) => cli(command, "--kubeconfig", context.hub.kubeconfig, ...args);
const put = (name, spec = {}) => context.hub.admin.apply(Widgets, { metadata: { name }, spec: { size: 1, ...spec } });
const ready = async (name, hash?) =>
  (await listAddons(context.hub.admin, name)).filter((addon) => isReady(addon, hash));
const retry = (MessageBody) =>
  cloud.emulator.sqs.send(new SendMessageCommand({ QueueUrl: cloud.emulator.queueUrl("prod_timers"), MessageBody }));
const logged = (text, from = 0) => cloud.lines.slice(from).some((line) => line.includes(text));
const clientFor = (token) => new Hub(httpTransport(context.hub.connect(token)));

async function stored(role) {
  return JSON.parse(
    (await secrets.send(new GetSecretValueCommand({ SecretId: `hubstep/prod/${role}/token` }))).SecretString,
  );
}

const alarmNamed = (name) => alarmsOf(cloud.template).find(({ AlarmName }) => AlarmName === `prod_${name}`);

/** Whether an alarm's threshold is passed by what was emitted from now on. */
function fromNow(name) {
  const [alarm, from] = [alarmNamed(name), cloud.metrics.length];
  return () => breaches(alarm, valuesFor(alarm, cloud.metrics.slice(from)));
}

/** Delivers one message to a cold instance whose clock is ahead. */
function deliver(message, aheadMs = 0) {
  const record = {
    messageId: randomUUID(),
    body: JSON.stringify(message),
    attributes: { MessageGroupId: message.key },
  };
  return cloud.invoke(message.controller, { Records: [record] }, aheadMs);
}

describe("before bootstrap", () => {
  test("the stack idles, and keeps a retry for later", async () => {
    await put("early");
    await expect.poll(() => logged("watcher has no token")).toBe(true);
    expect(await cloud.invoke("rotate-tokens", {})).toEqual([]);
    expect((await cli("retry", "painter", "early")).stdout).toBe(
      "Sent early of painter to the stack prod in us-east-1.\n",
    );
    await expect.poll(() => logged("painter has no token")).toBe(true);
    expect(cloud.watcher.exitCode).toBeNull();
    expect(cloud.metrics.map(({ name }) => name)).not.toContain("StepFailures");
    expect((await context.hub.audit()).filter(({ user }) => user.includes("hubstep"))).toEqual([]);
  });

  test("doctor says to bootstrap", async () => {
    const { code, stdout } = await asAdmin("doctor", "--timeout", "0.2");
    expect(code).toBe(1);
    expect(stdout).toMatch(/FAILED +permissions of hubstep-watcher +may not list .*\n +Run hubstep bootstrap/);
    expect(stdout).toMatch(/FAILED +token of hubstep-addons +none is stored/);
    expect(stdout).toMatch(/ok +CRDs of addons/);
  });

  test("bootstrap refuses another hub, a wrong authority, or a stack that differs, and changes nothing", async () => {
    const cases = [
      [
        { hub: { server: "https://127.0.0.1:1" } },
        /the kubeconfig is for https:.*, but .* is for https:\/\/127.0.0.1:1:/,
      ],
      [{ hub: { server: context.hub.server } }, /certificate.*: check hub.caFile/],
      [{ name: "other" }, /cannot find the stack other in us-east-1: run cdk deploy/],
      [{ modules: [] }, /runs addons, painter, but .* names addons: run cdk deploy first/],
    ];
    const refused = async ([changes, message], index) => {
      await writeConfig(`wrong-${index}.yaml`, changes);
      const result = await asAdmin("bootstrap", "--config", `wrong-${index}.yaml`);
      expect(result).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
    };
    await Promise.all(cases.map(refused));
    expect(await context.hub.admin.get(ClusterRoles, { name: "hubstep-watcher" })).toBeUndefined();
  });
});

describe("bootstrap", () => {
  test("applies the accounts, stores tokens that it never prints, and proposes settings without granting them", async () => {
    await put("mapped", { map: "atlas" });
    const { code, stdout, stderr } = await asAdmin("bootstrap");
    expect(code, stderr).toBe(0);
    expect(stdout).toContain("created  ClusterRole hubstep-addons");
    expect(stdout).toContain("controllers:\n  painter:\n    maps:\n      - atlas\n");
    expect(stdout).not.toContain("Role default/hubstep-painter");
    for (const role of ROLES) {
      const { token, issuedAt, expiresAt } = await stored(role);
      expect(stdout + stderr).not.toContain(token);
      expect((expiresAt - issuedAt) / (60 * MINUTE)).toBeCloseTo(12, 1);
    }
  });

  test("changes nothing when repeated", async () => {
    const before = await Promise.all(ROLES.map(stored));
    expect((await asAdmin("bootstrap")).stdout).toMatch(
      /^The accounts and roles are up to date.\n(kept +token of .*\n){4}/,
    );
    expect(await Promise.all(ROLES.map(stored))).toEqual(before);
  });

  test("wakes the stack without a restart, and a user's own controller finds its asset", async () => {
    await expect.poll(async () => (await context.hub.admin.get(Widgets, { name: "early" })).spec.colour).toBe("mauve");
    for (const name of ["heartbeat-stopped_addons", "heartbeat-stopped_painter", "silent-watcher_watcher"]) {
      await expect.poll(() => breaches(alarmNamed(name), valuesFor(alarmNamed(name), cloud.metrics))).toBe(false);
    }
  });

  test("leaves doctor content", async () => {
    const { code, stdout } = await asAdmin("doctor", "-o", "json");
    expect(code, stdout).toBe(0);
    expect(JSON.parse(stdout).map(({ check }) => check)).toEqual(
      expect.arrayContaining(["hub", "token of hubstep-rotator", "round trip of addons", "round trip of painter"]),
    );
  });
});

describe("at work", () => {
  test("the bundles install an add-on, as the scoped accounts", async () => {
    const { hub } = context;
    await applyTemplate(hub.admin, "shipper");
    await schedule(hub.admin, "all", clusters);
    const rolloutStrategy = { type: "Progressive", progressive: { maxConcurrency: 4 } };
    await applyManagement(hub.admin, "shipper", { placements: [{ name: "all", rolloutStrategy }] });
    await expect.poll(() => ready("shipper")).toHaveLength(clusters.length);
    const requests = (await hub.audit()).filter(({ user }) => user.includes("hubstep"));
    const creators = requests.filter(({ verb, resource }) => verb === "create" && resource === "managedclusteraddons");
    expect(new Set(creators.map(({ user }) => user))).toEqual(
      new Set(["system:serviceaccount:hubstep:hubstep-addons"]),
    );
    expect(requests.filter(({ code }) => code === 403)).toEqual([]);
  });

  test("every token is replaced and revoked in the middle of a rollout, and nothing is lost", async () => {
    const { hub } = context;
    const identities = async () => (await listAddons(hub.admin, "shipper")).map(({ metadata }) => metadata.uid);
    const hashOf = (addon) => addon.status.configReferences[0].desiredConfig.specHash;
    const [uids, old, oldHash] = [
      await identities(),
      await Promise.all(ROLES.map(stored)),
      hashOf((await ready("shipper"))[0]),
    ];
    const upgraded = async () => (await ready("shipper")).filter((addon) => hashOf(addon) !== oldHash);
    offline = new Set(clusters.slice(4));
    await applyTemplate(hub.admin, "shipper", { image: "example.com/agent:2" });
    await retry('{"controller": "addons", "key": "addon/shipper"}');
    await expect.poll(upgraded).toHaveLength(4);

    expect(await cloud.invoke("rotate-tokens", { revoke: true })).toEqual(
      ROLES.map((role) => ({ role, renewed: true, revoked: 1, lifeLeft: 100 })),
    );
    for (const { token } of old) {
      await expect
        .poll(async () => (await httpTransport(hub.connect(token))({ method: "GET", path: "/api" })).status, {
          interval: 500,
        })
        .toBe(401);
    }
    const from = cloud.lines.length;
    offline = new Set();
    agent.revisit();
    await expect.poll(upgraded).toHaveLength(clusters.length);
    expect(logged("refused the credential", from)).toBe(true);
    expect(await identities()).toEqual(uids);
    expect(cloud.metrics.filter(({ name }) => name === "StepFailures" || name === "DeadLetters")).toEqual([]);
  });

  test("each account is refused what belongs to another", async () => {
    const tokens = Object.fromEntries(await Promise.all(ROLES.map(async (role) => [role, (await stored(role)).token])));
    const as = (role) => clientFor(tokens[role]);
    const mint = (role, name, namespace = "hubstep") =>
      requestToken(httpTransport(context.hub.connect(tokens[role])), { name, namespace }, { expirationSeconds: 600 });
    const [addon] = await listAddons(context.hub.admin, "shipper");
    const attempts = [
      () => as("watcher").delete(ManagedClusterAddOns, addon),
      () => as("painter").list(ManagedClusterAddOns),
      () => as("addons").list(Widgets),
      () => as("rotator").list(ManagedClusterAddOns),
      () => mint("rotator", "default", "kube-system"),
      () => mint("rotator", "someone-else"),
      ...ROLES.map((role) => () => as(role).list(Secrets)),
      ...["watcher", "addons", "painter"].map((role) => () => mint(role, `hubstep-${role}`)),
    ];
    for (const attempt of attempts) await expect(attempt()).rejects.toMatchObject({ status: 403 });
  });

  test("a retry written by hand runs each time, and one without a key runs every key", async () => {
    const from = cloud.metrics.length;
    const steps = () =>
      valuesFor(alarmNamed("runaway-loop_painter"), cloud.metrics.slice(from)).reduce((a, b) => a + b, 0);
    for (const count of [1, 2]) {
      await retry('{"controller": "painter", "key": "early"}');
      await expect.poll(steps).toBeGreaterThanOrEqual(count);
    }
    await retry('{"controller": "painter"}');
    await expect.poll(steps).toBeGreaterThanOrEqual(2 + 1 + 2);
  });
});

describe("each failure moves its alarm's metric past the threshold", () => {
  test("dead letters, until redrive resends them", async () => {
    const dead = async () =>
      breaches(alarmNamed("dead-letters_dead-painter.fifo"), [
        (await cloud.emulator.depth("prod_dead-painter.fifo")).visible,
      ]);
    expect(await dead()).toBe(false);
    await put("doomed", { mood: "hopeless" });
    await expect.poll(dead).toBe(true);
    await put("doomed");
    const { code, stdout } = await cli("redrive");
    expect([code, stdout]).toEqual([0, expect.stringMatching(/painter +doomed +resent +this widget is hopeless/)]);
    expect(await dead()).toBe(false);
  });

  test.each([
    ["failing", "failing-steps_painter"],
    ["stuck", "held-or-stuck_painter-StuckWidgets"],
    ["restless", "runaway-loop_painter"],
  ])("a %s widget", async (mood, name) => {
    const alarm = fromNow(name);
    expect(alarm()).toBe(false);
    await put(mood, { mood });
    await expect.poll(alarm).toBe(true);
    await put(mood);
  });

  test("a teardown that is stuck", async () => {
    const { admin } = context.hub;
    const [cluster] = clusters;
    await applyTemplate(admin, "hooked", { hook: true });
    await applyManagement(admin, "hooked");
    await admin.create(ManagedClusterAddOns, { metadata: { name: "hooked", namespace: cluster }, spec: {} });
    await expect.poll(() => ready("hooked")).toHaveLength(1);
    offline = new Set([cluster]);
    await expect
      .poll(async () => admin.delete(ManagedClusterAddOns, (await listAddons(admin, "hooked"))[0]))
      .toBeUndefined();
    const alarm = fromNow("held-or-stuck_addons-TeardownsStuck");
    await deliver({ controller: "addons", key: `addon/hooked/${cluster}` }, 31 * MINUTE);
    await expect.poll(alarm).toBe(true);
  });

  test("a removal that is held, and one that is braked", async () => {
    const { admin } = context.hub;
    const [held, braked] = ["RemovalsHeld", "RemovalsBraked"].map((name) => fromNow(`held-or-stuck_addons-${name}`));
    await applyManagement(admin, "shipper", { placements: [{ name: "absent" }] });
    await expect.poll(() => logged('"object":"Event default/shipper-')).toBe(true);
    expect(held()).toBe(false);
    await deliver({ controller: "addons", key: "addon/shipper" }, 16 * MINUTE);
    await expect.poll(held).toBe(true);
    await schedule(admin, "absent", []);
    await retry('{"controller": "addons", "key": "addon/shipper"}');
    await expect.poll(braked).toBe(true);
  });

  test("a hub that is down: the watcher, the heartbeat, and in time the tokens", async () => {
    const fresh = fromNow("token-near-expiry_rotator");
    await cloud.invoke("rotate-tokens", {});
    await expect.poll(fresh).toBe(false);
    await expect.poll(() => cloud.metrics.findLast(({ name }) => name === "WatcherHealthy").value).toBe(1);
    const [from, lines] = [cloud.metrics.length, cloud.lines.length];
    const since = (name) => valuesFor(alarmNamed(name), cloud.metrics.slice(from));
    const [heartbeat, token] = ["heartbeat-stopped_painter", "token-near-expiry_rotator"].map(fromNow);
    await context.hub.stopApiServer();

    await expect.poll(() => since("silent-watcher_watcher")).toContain(0);
    expect(breaches(alarmNamed("silent-watcher_watcher"), [0])).toBe(true);
    await deliver({ controller: "painter", key: "*heartbeat", due: 1 });
    await expect.poll(() => logged("probe failed", lines)).toBe(true);
    expect(heartbeat()).toBe(true);
    const aged = {
      ...(await stored("addons")),
      issuedAt: Date.now() - 7 * 60 * MINUTE,
      expiresAt: Date.now() + 5 * 60 * MINUTE,
    };
    await secrets.send(
      new PutSecretValueCommand({ SecretId: "hubstep/prod/addons/token", SecretString: JSON.stringify(aged) }),
    );
    await cloud.invoke("rotate-tokens", {});
    await expect.poll(() => since("token-near-expiry_rotator")).toEqual([expect.closeTo(41.7, 0)]);
    expect(token()).toBe(true);
  });
});

describe("over the whole run", () => {
  test("every metric of ours that has an alarm was emitted, and none has a key as a dimension", () => {
    // One handler counts the failures of every controller, and only the painter was made to fail.
    const ours = alarmsOf(cloud.template).filter(
      ({ Namespace, AlarmName }) => Namespace === "hubstep" && AlarmName !== "prod_failing-steps_addons",
    );
    expect(ours.length).toBeGreaterThan(10);
    expect(
      ours.filter((alarm) => valuesFor(alarm, cloud.metrics).length === 0).map(({ AlarmName }) => AlarmName),
    ).toEqual([]);
    const dimensions = new Set(cloud.metrics.map(({ dimensions }) => Object.entries(dimensions).sort().join()));
    expect([...dimensions].sort()).toEqual(ROLES.toSorted().map((component) => `component,${component},service,prod`));
  });

  test("no log line holds a token", () => {
    expect(cloud.lines.filter((line) => /eyJ[\w-]{20}/.test(line))).toEqual([]);
  });

  test("every AWS call was allowed by its role, which is refused another's secret and queue", async () => {
    await retry("{oops");
    await expect.poll(async () => (await cloud.emulator.depth("prod_dead-timers")).visible).toBe(1);
    const calls = cloud.gateway.calls.filter(({ role }) => role !== OPERATOR);
    expect(calls.filter(({ allowed }) => !allowed)).toEqual([]);
    expect(new Set(calls.map(({ role }) => role)).size).toBe(5);
    expect([...new Set(calls.map(({ action }) => action))].sort()).toEqual([
      "secretsmanager:GetSecretValue",
      "secretsmanager:PutSecretValue",
      "sqs:DeleteMessage",
      "sqs:ReceiveMessage",
      "sqs:SendMessage",
    ]);

    const unit = (name) => functionsOf(cloud.template).find((each) => each.name === name);
    const asPainter = clientOptions(cloud.gateway.endpoint, unit("painter").role);
    const SecretId = JSON.parse(unit("addons").environment.HUBSTEP_SECRETS).addons;
    await expect(new SecretsManagerClient(asPainter).send(new GetSecretValueCommand({ SecretId }))).rejects.toThrow(
      "may not",
    );
    const foreign = new SendMessageCommand({
      QueueUrl: cloud.emulator.queueUrl("prod_addons.fifo"),
      MessageBody: "{}",
    });
    await expect(new SQSClient({ ...asPainter, useQueueUrlAsEndpoint: false }).send(foreign)).rejects.toThrow(
      "may not",
    );
  });
});
