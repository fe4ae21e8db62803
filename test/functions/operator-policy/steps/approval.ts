import { expect, test } from "vitest";
import { InstallPlans, Subscriptions } from "../../../../functions/operator-policy/resources.ts";
import { ConfigMaps } from "../../../../shared/index.ts";

export default function (context) {
  const installed = async (s) => (await s.subscription()).status.installedCSV;
  const approved = async (s) =>
    (await s.list(InstallPlans))
      .filter(({ spec }) => spec.approved)
      .flatMap(({ spec }) => spec.clusterServiceVersionNames)
      .sort();

  /** Gives the scene's Subscription a current CSV, and a plan with these CSVs. */
  async function offer(s, csvs, status = {}, spec = {}) {
    const { admin } = context.hub;
    const current = { status: { currentCSV: s.csv(1), lastUpdated: "2027-01-01T00:00:00Z" } };
    await admin.patch(Subscriptions, await s.subscription(), current, { subresource: "status" });
    const plan = await admin.apply(InstallPlans, {
      metadata: { name: `plan-${spec.generation ?? 1}`, namespace: s.namespace },
      spec: { approval: "Manual", approved: false, generation: 1, clusterServiceVersionNames: csvs, ...spec },
    });
    await admin.updateStatus(InstallPlans, {
      ...plan,
      status: { phase: "RequiresApproval", catalogSources: [], ...status },
    });
  }

  test("upgrades are approved one by one, only when automatic, and only to allowed versions", async () => {
    const s = await context.scene();
    const subscription = { startingCSV: s.csv(1) };
    const versions = [` ${s.csv(2)} ,, `, ""];
    await s.apply({ subscription, versions, upgradeApproval: "None" });
    expect(await installed(s)).toBe(s.csv(1));
    expect(await s.summary()).toMatchObject({ verdict: "Compliant", InstallPlan: "InstallPlanRequiresApproval" });

    expect(
      await s.apply({
        subscription,
        versions,
        remediationAction: "inform",
        complianceConfig: { upgradesAvailable: "NonCompliant" },
      }),
    ).toEqual([]);
    expect(await s.summary()).toMatchObject({ verdict: "NonCompliant" });

    await s.put({ subscription, versions });
    expect((await s.step()).changes).toEqual(["patch InstallPlan"]);
    expect(await s.summary()).toMatchObject({ InstallPlan: "InstallPlanApproved" });
    expect((await s.step()).writes).toEqual([]);
    await s.settle();
    expect(await approved(s)).toEqual([s.csv(1), s.csv(2)]);
    expect(await s.message("InstallPlanCompliant")).toContain(`no policy allows [${s.csv(3)}]`);

    await s.apply({ versions: ["something.else"] });
    expect(await s.summary()).toMatchObject({ verdict: "NonCompliant", ClusterServiceVersion: "UnapprovedVersion" });
  });

  test("a first install of a version outside the policy is not approved", async () => {
    const s = await context.scene();
    await s.apply({ versions: [s.csv(1)] });
    expect(await approved(s)).toEqual([]);
    expect(await s.summary()).toMatchObject({ verdict: "NonCompliant", InstallPlan: "InstallPlanRequiresApproval" });
  });

  test("dependencies are covered, even in a cycle", async () => {
    const s = await context.scene({ name: "top", requires: ["middle"] });
    await context.olm.publish(
      { name: "middle", channels: { stable: ["middle.v1"] }, requires: ["bottom"] },
      { name: "bottom", channels: { stable: ["bottom.v1"] }, requires: ["top"] },
    );
    await s.apply({ versions: ["top.v3"] });
    expect(await approved(s)).toEqual(["bottom.v1", "middle.v1", "top.v3"]);
  });

  test("a shared plan needs each peer's policy, with its templates and lists resolved", async () => {
    const a = await context.scene();
    const b = await context.scene({ namespace: a.namespace });
    const peer = { ...b.id, name: `${b.name}.dotted` };
    const source = (versions) => context.hub.admin.apply(ConfigMaps, { metadata: b.id, data: { versions } });
    const versions = [`{{ fromConfigMap "" "${b.name}" "versions" }}`];
    await source(b.csv(2));
    await a.put({ versions: [a.csv(1)] });
    await b.put({ versions }, peer);
    await a.step();
    await b.step(peer);
    for (const s of [a, b]) await offer(s, [a.csv(1), b.csv(1)]);

    expect((await a.step()).changes).toEqual([]);
    expect(await a.message("InstallPlanCompliant")).toContain(`no policy allows [${b.csv(1)}]`);
    await source(`${b.csv(2)}, ${b.csv(1)}`);
    for (const unable of [
      { complianceType: "mustnothave" },
      { remediationAction: "inform" },
      { subscription: { bad: 1 } },
    ]) {
      await b.put({ versions, ...unable }, peer);
      expect((await a.step()).changes).toEqual([]);
    }
    await b.put({ versions }, peer);
    expect((await a.step()).changes).toEqual(["patch InstallPlan"]);
  });

  test("a dependency is not approved at a version that its own policy forbids", async () => {
    const library = await context.scene();
    const s = await context.scene({ namespace: library.namespace, requires: [library.name] });
    await library.apply({ versions: [library.csv(1)] });
    await s.apply({ versions: [s.csv(3)] });
    expect(await approved(s)).toEqual([]);
    expect(await s.message("InstallPlanCompliant")).toContain(`no policy allows [${library.csv(3)}]`);
  });

  test("a plan is judged by its phase, and a shared one by this operator's steps", async () => {
    const s = await context.scene();
    await s.put({ versions: ["none"] });
    await s.step();
    const resource = { group: "", version: "v1", kind: "Service", name: "a", sourceName: "c", sourceNamespace: "olm" };
    const steps = (ours) => [
      { resolving: s.csv(1), status: ours, resource },
      { resolving: "other.v1", status: "Unknown", resource },
    ];
    for (const [csvs, status, reason] of [
      [[s.csv(1)], { phase: "Installing" }, "InstallPlansInstalling"],
      [[s.csv(1)], { phase: "Failed" }, "InstallPlanFailed"],
      [[s.csv(1), "other.v1"], { phase: "Failed", plan: steps("Unknown") }, "InstallPlanFailed"],
      [[s.csv(1), "other.v1"], { phase: "Failed", plan: steps("Present") }, "NoInstallPlansRequiringApproval"],
      [["other.v1"], { phase: "Failed" }, "NoInstallPlansFound"],
      [[s.csv(1)], { phase: "Complete" }, "NoInstallPlansRequiringApproval"],
    ]) {
      await offer(s, csvs, status);
      await s.step();
      expect((await s.summary()).InstallPlan).toBe(reason);
    }
    const chosen = async () => (await s.step()) && (await s.related("InstallPlan"))[0].object.metadata.name;
    await offer(s, [s.csv(1)], {}, { generation: 2 });
    expect(await chosen()).toBe("plan-1");
    await offer(s, [s.csv(1)], { phase: "Failed" });
    expect(await chosen()).toBe("plan-2");
  });
}
