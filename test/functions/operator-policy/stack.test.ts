import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { parseAllDocuments } from "yaml";
import controller from "../../../functions/operator-policy/controller.ts";
import { policyKey } from "../../../functions/operator-policy/names.ts";
import {
  Csvs,
  OperatorDeployments,
  OperatorGroups,
  Policies,
  Subscriptions,
} from "../../../functions/operator-policy/resources.ts";
import demo from "../../../local/demos/operator-policy.ts";
import { deploy } from "../../../local/index.ts";
import { setCatalogState } from "../../../local/olm/catalog.ts";
import { Olm } from "../../../local/olm/olm.ts";
import { ConfigMaps, CustomResourceDefinitions, Namespaces } from "../../../shared/index.ts";
import { useHub } from "../../support/hub.ts";
import { createScene, summary } from "./support.ts";

const context = useHub(controller.resources);
const EXAMPLES = join(import.meta.dirname, "../../../examples/operator-policy");

beforeAll(async () => {
  context.olm = new Olm(context.hub.admin);
  await context.hub.admin.apply(Namespaces, { metadata: { name: "policies" } });
});

// The demo waits out a real grace period. Meanwhile its stack, with default settings, serves the other tests.
describe("beside the demo", { concurrent: true }, () => {
  const started = Promise.withResolvers();
  const lines = [];
  const stops = [];
  let played = Promise.resolve();

  beforeAll(async () => {
    const say = (line) => {
      lines.push(line);
      started.resolve();
    };
    played = demo.run({ hub: context.hub, say, defer: (stop) => stops.unshift(stop) });
    await Promise.race([started.promise, played]);
    return async () => {
      for (const stop of stops) await stop();
    };
  });

  // `expect.poll` cannot tell concurrent tests apart.
  const reaches = (s, wanted, which?) =>
    vi.waitFor(
      async () => {
        await context.olm.settle(s.namespace);
        expect(await s.summary(which)).toMatchObject(wanted);
      },
      { timeout: 60_000, interval: 200 },
    );

  test("the demo's Subscription is repaired after 30 real seconds, and a hundred rewordings write nothing", async () => {
    await played;
    expect(lines.join("\n")).toMatch(
      /100 times\. Writes to the policy's status: [01]\.\nrepaired {2}Compliant: after \d+ s/,
    );
  });

  test("every example does what it says, and a template follows its source within a minute", async () => {
    const { hub, olm } = context;
    await olm.publish(
      {
        name: "backup-operator",
        channels: { stable: ["1.0.0", "1.1.0", "1.2.0"].map((each) => `backup-operator.v${each}`) },
      },
      { name: "mesh-operator", channels: { stable: ["mesh-operator.v2.0.1"], fast: ["mesh-operator.v2.0.1"] } },
    );
    const unused = new Set(readdirSync(EXAMPLES));
    async function apply(file, wanted) {
      unused.delete(file);
      const applied = await hub.apply(
        ...parseAllDocuments(readFileSync(join(EXAMPLES, file), "utf8")).map((each) => each.toJS()),
      );
      const { metadata, spec } = applied.at(-1);
      await reaches(
        { ...spec.subscription, summary: async () => summary(await hub.admin.get(Policies, metadata)) },
        wanted,
      );
    }
    await apply("templates.yaml", { verdict: "Compliant" });
    expect((await hub.admin.list(OperatorGroups, { namespace: "mesh" }))[0].spec.targetNamespaces).toEqual([
      "shop",
      "billing",
    ]);
    const source = await hub.admin.get(ConfigMaps, { name: "mesh-operator", namespace: "policies" });
    await hub.admin.patch(ConfigMaps, source, { data: { channel: "fast" } });
    const deadline = Date.now() + 60_000;

    const csvs = async () => (await hub.admin.list(Csvs, { namespace: "backup" })).map(({ metadata }) => metadata.name);
    await apply("install.yaml", { verdict: "Compliant", InstallPlan: "InstallPlanRequiresApproval" });
    expect(await csvs()).toEqual(["backup-operator.v1.1.0"]);
    await apply("audit.yaml", { verdict: "NonCompliant", InstallPlan: "InstallPlanRequiresApproval" });
    await apply("remove.yaml", { verdict: "Compliant", Subscription: "SubscriptionNotPresent" });
    expect([await csvs(), [...unused]]).toEqual([[], []]);
    const channel = async () =>
      (await hub.admin.get(Subscriptions, { name: "mesh-operator", namespace: "mesh" })).spec.channel;
    await vi.waitFor(async () => expect(await channel()).toBe("fast"), {
      timeout: Math.max(5000, deadline - Date.now()),
      interval: 500,
    });
  });

  test("each input wakes an inform policy, which writes only its status and Events", async () => {
    const { admin } = context.hub;
    const s = await createScene(context, { createNamespace: false, crd: "gizmos" });
    const { name, namespace } = s;
    await s.put({ remediationAction: "inform" }, await s.parent());
    await reaches(s, { ValidPolicySpec: "InvalidPolicySpec" });
    await admin.create(Namespaces, { metadata: { name: namespace } });
    await reaches(s, { ValidPolicySpec: "PolicyValidated" });
    await admin.create(OperatorGroups, { metadata: { name, namespace } });
    await reaches(s, { OperatorGroup: "PreexistingOperatorGroupFound" });
    const spec = { name, channel: "stable", source: "community", sourceNamespace: "olm" };
    await admin.create(Subscriptions, { metadata: { name, namespace }, spec });
    await reaches(s, { verdict: "Compliant", CustomResourceDefinition: "RelevantCRDFound" });
    await admin.updateStatus(OperatorDeployments, {
      ...(await s.list(OperatorDeployments))[0],
      status: { unavailableReplicas: 1 },
    });
    await reaches(s, { Deployment: "DeploymentsUnavailable" });
    await admin.updateStatus(Csvs, { ...(await s.list(Csvs))[0], status: { phase: "Failed", reason: "Broken" } });
    await reaches(s, { ClusterServiceVersion: "Broken" });
    await admin.delete(
      CustomResourceDefinitions,
      await admin.get(CustomResourceDefinitions, { name: `gizmos.${name}.example.com` }),
    );
    await reaches(s, { CustomResourceDefinition: "RelevantCRDNotFound" });
    await setCatalogState(admin, "CONNECTING");
    await reaches(s, { CatalogSourcesUnhealthy: "CatalogSourcesFoundUnhealthy" });
    await context.olm.forget(s, s.csv(3));
    await reaches(s, { Subscription: "ConstraintsNotSatisfiable" });

    expect((await s.policy()).status.subscriptionInterventionTime).toBeUndefined();
    const writes = (await context.hub.audit()).filter(
      (each) =>
        each.write &&
        each.user.endsWith("hubstep-operator-policy") &&
        (each.namespace === namespace || each.name?.split(".")[0] === name),
    );
    expect(new Set(writes.map(({ resource, subresource = "" }) => `${resource}/${subresource}`))).toEqual(
      new Set(["operatorpolicies/status", "events/"]),
    );
  });

  test("a settled policy learns of an overlap, and of its end", async () => {
    const s = await createScene(context);
    await s.put();
    await reaches(s, { verdict: "Compliant", Subscription: "SubscriptionMatches" });
    const second = { ...s.id, name: `${s.name}.second` };
    await s.put({}, second);
    await reaches(s, { ValidPolicySpec: "InvalidPolicySpec" });
    await reaches(s, { ValidPolicySpec: "InvalidPolicySpec" }, second);
    await context.hub.admin.delete(Policies, await s.policy(second));
    await reaches(s, { verdict: "Compliant" });
  });
});

test("a restart and a doubled timer neither hasten nor prevent the repair, and an undone one is written again", async () => {
  const { hub, olm } = context;
  for (const policy of await hub.admin.list(Policies)) await hub.admin.delete(Policies, policy);
  let skew = 0;
  const repairs = [];
  // Time stops at the first repair, so that a slow machine cannot miss the window for the second.
  const clock = () => repairs[0] ?? Date.now() + skew;
  const intercept = {
    transport: (inner) => (request) => {
      if (/\/subscriptions\/.*\/status/.test(request.path)) repairs.push(clock());
      return inner(request);
    },
    // The queue would drop an exact repeat, so the second copy of each timer goes straight to the controller.
    handler: (inner, queue) => async (event, invocation) => {
      if (queue === "operator-policy.fifo" && event.Records.some(({ body }) => body.includes('"timer"')))
        await inner(event, invocation);
      return inner(event, invocation);
    },
  };
  const start = () => deploy(hub, { controllers: [controller], clock, intercept, tuning: { batchSeconds: 0 } });
  let stack = await start();
  onTestFinished(() => stack.stop());
  const s = await createScene(context);
  await s.put();
  await expect.poll(() => olm.settle(s.namespace).then(() => s.summary())).toMatchObject({ verdict: "Compliant" });
  await olm.forget(s, s.csv(3));
  const stored = async () => Date.parse((await s.policy()).status.subscriptionInterventionTime);
  await expect.poll(stored).not.toBeNaN();
  const time = await stored();

  await stack.stop();
  skew = time - 3000 - Date.now();
  stack = await start();
  await stack.retry(controller.name, policyKey(s.id));
  const current = async () => (await s.subscription()).status.currentCSV;
  await expect.poll(current, { timeout: 80_000 }).toBe(s.csv(3));
  expect(repairs).toHaveLength(1);
  expect(repairs[0]).toBeGreaterThanOrEqual(time);

  const window = await stored();
  await olm.forget(s, s.csv(3));
  await expect.poll(current).toBe(s.csv(3));
  expect([repairs.length, await stored()]).toEqual([2, window]);
});
