import { expect, test } from "vitest";
import { Csvs, PROPERTIES, Subscriptions } from "../../../../functions/operator-policy/resources.ts";
import { installBundle } from "../../../../local/olm/bundle.ts";

export default function (context) {
  const REPAIR = ["patch Subscription status"];
  const stored = async (s) => Date.parse((await s.policy()).status.subscriptionInterventionTime);
  const at = (s, now) => {
    s.state.now = now;
    return s.step();
  };

  /** An installed operator that OLM has just forgotten. */
  async function stuck() {
    const s = await context.scene();
    await s.apply();
    s.forget = () => context.olm.forget(s, s.csv(3));
    await s.forget();
    return s;
  }

  test("a stuck Subscription is left for 30 s, then gets currentCSV alone, again if OLM undoes it", async () => {
    const s = await stuck();
    const start = Math.floor(s.state.now / 1000) * 1000 + 999;
    const first = await at(s, start);
    const time = await stored(s);
    expect(time - start).toBe(30_001);
    expect(first.requeueAt).toBeLessThanOrEqual(time + 1000);
    expect(first.notes.join()).toMatch(/has until .* to recover by itself/);
    for (const now of [start, start + 15_000, time - 1]) expect((await at(s, now)).writes).toEqual([]);

    const before = await s.subscription();
    expect(await at(s, time + 1000)).toMatchObject({ changes: REPAIR, metrics: ["SubscriptionRepairs"] });
    const after = await s.subscription();
    expect([after.spec, after.status]).toEqual([before.spec, { ...before.status, currentCSV: s.csv(3) }]);
    expect(await s.summary()).toMatchObject({ Subscription: "SubscriptionUpdated" });
    expect((await at(s, time + 1000)).changes).toEqual([]);

    await s.forget();
    expect((await at(s, time + 10_000)).changes).toEqual(REPAIR);
    await s.settle();
    expect(await s.summary()).toMatchObject({ verdict: "Compliant" });
    expect(await stored(s)).toBe(time);
    await at(s, (await s.step()).requeueAt + 1000);
    expect(await stored(s)).toBeNaN();
  });

  test("a missing lastUpdated is filled in", async () => {
    const s = await stuck();
    // OLM's own CRD requires the field, so it can be missing only from what is read.
    s.state.intercept = async (request, send) => {
      const response = await send(request);
      return request.method === "GET"
        ? { ...response, body: response.body.replace(/"lastUpdated":"[^"]*"/, '"lastUpdated":null') }
        : response;
    };
    await s.step();
    const time = await stored(s);
    await at(s, time);
    expect(Date.parse((await s.subscription()).status.lastUpdated)).toBe(time);
  });

  test("a step after the window writes nothing, and starts a new grace period that ends in the repair", async () => {
    const s = await stuck();
    await s.step();
    const late = (await stored(s)) + 10_001;
    expect((await at(s, late)).changes).toEqual([]);
    expect(await stored(s)).toBeGreaterThanOrEqual(late + 30_000);
    expect((await at(s, await stored(s))).changes).toEqual(REPAIR);
  });

  test("nothing is written if OLM recovers by itself, even while its failure still shows", async () => {
    const s = await stuck();
    await s.step();
    const status = { currentCSV: s.csv(3) };
    await context.hub.admin.patch(Subscriptions, await s.subscription(), { status }, { subresource: "status" });
    expect((await at(s, await stored(s))).changes).toEqual([]);
    expect(await s.settle()).toEqual([]);
    expect(await s.summary()).toMatchObject({ verdict: "Compliant" });
  });

  test("a recreated Subscription gets a grace period of its own", async () => {
    const s = await stuck();
    await s.step();
    const { metadata, spec } = await s.subscription();
    await context.hub.admin.delete(Subscriptions, { apiVersion: "operators.coreos.com/v1alpha1", metadata });
    await context.hub.admin.create(Subscriptions, {
      metadata: { ...metadata, uid: undefined, resourceVersion: undefined },
      spec,
    });
    await s.forget();
    expect((await at(s, await stored(s))).changes).toEqual([]);
  });

  test("inform, a mismatch and mustnothave each end an intervention", async () => {
    const s = await stuck();
    const keep = { operatorGroups: "Keep", subscriptions: "Keep", clusterServiceVersions: "Keep" };
    for (const spec of [
      { remediationAction: "inform" },
      { complianceType: "mustnothave", removalBehavior: keep },
      { subscription: { channel: "beta" } },
    ]) {
      await s.apply();
      const time = await stored(s);
      await s.put(spec);
      expect((await at(s, time)).changes).not.toContain(REPAIR[0]);
      expect(await stored(s)).toBeNaN();
    }
  });

  test("another package's CSV, a copy and an absent CSV are not adopted, whichever OLM names first", async () => {
    const s = await stuck();
    const { admin } = context.hub;
    await installBundle(admin, { csv: "aaa.v1", of: { name: "aaa" } }, s.namespace);
    await installBundle(admin, { csv: s.csv(1), of: { name: s.name } }, s.namespace);
    const copy = await admin.get(Csvs, { name: s.csv(1), namespace: s.namespace });
    await admin.patch(Csvs, copy, { metadata: { annotations: { "olm.operatorNamespace": "elsewhere" } } });
    const name = (...csvs) =>
      context.olm.fail(
        s,
        [
          ...csvs.map((csv) => `clusterserviceversion ${csv} exists and is not referenced`),
          `subscription ${s.name} exists`,
        ].join(", "),
      );
    await s.step();
    const time = await stored(s);
    await name("aaa.v1", s.csv(1), s.csv(2));
    expect((await at(s, time)).changes).toEqual([]);
    await name("aaa.v1", s.csv(3));
    const ours = await admin.get(Csvs, { name: s.csv(3), namespace: s.namespace });
    await admin.patch(Csvs, ours, { metadata: { annotations: { [PROPERTIES]: null } } });
    await s.step();
    expect((await s.subscription()).status.currentCSV).toBe(s.csv(3));
  });

  test("rewordings cause no write, even with a step after each", async () => {
    const s = await stuck();
    await s.step();
    for (let count = 0; count < 8; count++) {
      await s.forget();
      expect((await s.step()).writes).toEqual([]);
    }
    expect(await s.summary()).toMatchObject({ Subscription: "ConstraintsNotSatisfiable" });
  });

  test("another Subscription's failure changes no verdict, old or new", async () => {
    const s = await context.scene();
    await s.apply();
    const foreign = () =>
      context.olm.fail(s, `subscription ${s.name}-extra exists, no operators found in package other/${s.name}`);
    await foreign();
    expect((await s.step()).writes).toEqual([]);
    const second = { ...s.id, name: `${s.name}-audit` };
    await s.apply({ remediationAction: "inform" }, second);
    expect(await s.summary(second)).toMatchObject({ verdict: "Compliant" });

    await context.olm.fail(s, `nothing provides package ${s.namespace}/${s.name}`, {}, "constraintsnotsatisfiable");
    await s.step();
    await foreign();
    expect((await s.step()).writes).toEqual([]);
    expect(await s.summary()).toMatchObject({ verdict: "NonCompliant", Subscription: "ConstraintsNotSatisfiable" });
  });

  test("other failures are copied, and one that no repair can end raises the alarm without writes", async () => {
    const s = await context.scene();
    await s.apply({ subscription: { channel: "none" } });
    expect(await s.summary()).toMatchObject({ Subscription: "ConstraintsNotSatisfiable" });
    expect((await s.step()).metrics).toEqual([]);
    expect(await at(s, s.state.now + 11 * 60_000)).toMatchObject({ writes: [], metrics: ["StuckSubscriptions"] });
    await context.olm.fail(s, "the catalog is unreachable", {}, "ErrorPreventedResolution");
    await s.step();
    expect([(await s.summary()).Subscription, await s.message("SubscriptionCompliant")]).toEqual([
      "ErrorPreventedResolution",
      "the catalog is unreachable",
    ]);
  });
}
