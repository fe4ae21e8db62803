import { expect, test } from "vitest";
import { report } from "../../../../functions/operator-policy/report.ts";
import { OperatorGroups, Policies, Subscriptions } from "../../../../functions/operator-policy/resources.ts";
import { HubUnavailableError } from "../../../../shared/index.ts";
import { summary } from "../support.ts";

export default function (context) {
  const history = async (s) => (await s.policy()).status.history.map(({ message }) => message).reverse();

  test("a converged policy writes nothing however much later, and keeps its timers on one grid", async () => {
    const s = await context.scene();
    await s.apply({}, await s.parent());
    const { status, metadata } = await s.policy();
    expect(status.observedGeneration).toBe(metadata.generation);
    const types = status.conditions.map(({ type }) => type);
    expect(types).toEqual(types.toSorted());
    const kinds = status.relatedObjects.map(({ object }) => object.kind);
    expect(kinds).toEqual(kinds.toSorted());
    const first = await s.step();
    expect(first.reads.filter((path) => path.includes("/operatorpolicies?"))).toEqual([]);
    s.state.now += 86_400_000 + 7;
    const later = await s.step();
    expect(later.writes).toEqual([]);
    expect((later.requeueAt - first.requeueAt) % 300_000).toBe(0);
  });

  test("Events go to the parent, with a violation before its repair, each of its own type", async () => {
    const s = await context.scene();
    await s.apply({}, await s.parent());
    await context.hub.admin.patch(Subscriptions, await s.subscription(), { spec: { channel: "tampered" } });
    await s.step();
    const events = await s.events();
    expect(events.map(({ message }) => message)).toEqual(await history(s));
    expect(events.slice(-2)).toMatchObject([
      { type: "Warning", message: expect.stringMatching(/^NonCompliant; .*differs from the policy in channel/) },
      {
        type: "Normal",
        message: await s.message("Compliant"),
        metadata: { name: expect.stringMatching(new RegExp(`^${s.name}\\.[0-9a-f]{16}$`)) },
        reason: `policy: policies/${s.name}`,
        action: "ComplianceStateUpdate",
        related: { kind: "OperatorPolicy", name: s.name },
        source: { component: "configuration-policy-controller" },
      },
    ]);
  });

  test("a blanked verdict or a new generation is announced again, and a policy without a parent sends nothing", async () => {
    const s = await context.scene();
    await s.apply();
    expect(await s.events()).toEqual([]);
    const parent = await s.parent();
    await s.apply({}, parent);
    const before = [(await s.events()).length, await history(s)];
    await context.hub.admin.patch(
      Policies,
      await s.policy(),
      { status: { compliant: null } },
      { subresource: "status" },
    );
    s.state.now += 1000;
    await s.settle();
    s.state.now += 1000;
    await s.apply({ severity: "high" }, parent);
    expect([(await s.events()).length - 2, await history(s)]).toEqual(before);
  });

  test("history keeps the newest ten, and a message is capped", async () => {
    const s = await context.scene();
    await s.apply();
    for (let count = 0; count < 11; count++) {
      await context.olm.fail(s, `fault ${count} ${"x".repeat(40_000)}`, {}, "ErrorPreventedResolution");
      await s.step();
    }
    const messages = await history(s);
    expect(messages.map((message) => Number(/fault (\d+)/.exec(message)[1]))).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
    expect(messages[0]).toHaveLength(4096);
  });

  test("an API error stops the pass, saves what was found, and is retried", async () => {
    const s = await context.scene();
    s.state.intercept = (request, send) =>
      request.method === "POST" && request.path.includes("/subscriptions")
        ? { status: 500, body: "boom" }
        : send(request);
    await s.put();
    await expect(s.step()).rejects.toThrow(/boom/);
    expect(await s.summary()).toMatchObject({ verdict: "NonCompliant", OperatorGroup: "OperatorGroupCreated" });
    expect((await s.policy()).status.observedGeneration).toBeUndefined();
  });

  test.each(["before", "after"])(
    "a crash %s every write ends in the same state, with each Event sent once",
    async (when) => {
      const s = await context.scene({ createNamespace: false });
      const crashed = new Set();
      s.state.intercept = async (request, send) => {
        const id = request.path + request.body?.replace(/"resourceVersion":"\d+"/, "");
        if (request.method === "GET" || crashed.has(id)) return send(request);
        crashed.add(id);
        if (when === "after") await send(request);
        throw new HubUnavailableError("crash");
      };
      await s.put({ versions: [s.csv(3)] }, await s.parent());
      await expect.poll(() => s.settle().catch(({ message }) => message), { interval: 1 }).not.toBe("crash");
      expect(crashed.size).toBeGreaterThanOrEqual(6);
      expect(summary(await s.policy())).toMatchObject({ verdict: "Compliant", Subscription: "SubscriptionMatches" });
      expect(await s.list(OperatorGroups)).toHaveLength(1);
      for (const kind of ["OperatorGroup", "Subscription"])
        expect((await s.related(kind))[0].properties.createdByPolicy).toBe(true);
      expect((await s.events()).map(({ message }) => message)).toEqual(await history(s));
    },
  );

  test("the report lists what waits or fails", async () => {
    const s = await context.scene();
    const topics = async () =>
      (await report({ hub: context.hub.admin, now: s.state.now }))
        .filter(({ object }) => object.endsWith(`/${s.name}`))
        .map(({ topic }) => topic);
    await s.apply({ remediationAction: "inform" });
    expect(await topics()).toEqual(["noncompliant operator policies"]);
    await s.apply({ subscription: { bad: true } });
    expect(await topics()).toEqual(["invalid operator policies"]);
    await s.apply({ versions: ["none"] });
    expect(await topics()).toEqual(["unapproved InstallPlans"]);
    await s.apply({ versions: [s.csv(3)] });
    expect(await topics()).toEqual([]);
    await context.olm.forget(s, s.csv(3));
    await s.step();
    expect(await topics()).toEqual(["waiting Subscription repairs"]);
  });
}
