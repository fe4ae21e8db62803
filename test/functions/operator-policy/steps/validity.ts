import { expect, test } from "vitest";
import {
  CLUSTER_LABELS,
  OperatorGroups,
  PackageManifests,
  Policies,
  Subscriptions,
} from "../../../../functions/operator-policy/resources.ts";
import { Namespaces } from "../../../../shared/index.ts";
import { condition } from "../support.ts";

export default function (context) {
  const inform = { remediationAction: "inform" };

  test("a bad spec is invalid with its cause, and changes nothing", async () => {
    const s = await context.scene();
    for (const [spec, cause] of [
      [{ subscription: { actually: "wrong" } }, "spec.subscription has an unknown field (actually)"],
      [{ subscription: { installPlanApproval: "Manual" } }, "installPlanApproval is not allowed"],
      [{ subscription: { name: undefined } }, "spec.subscription.name is required"],
      [{ subscription: { namespace: "Not/Valid" } }, "spec.subscription.namespace must be 1 to 63"],
      [{ subscription: { channel: 4.1 } }, "spec.subscription.channel must be of type string"],
      [{ subscription: { config: { nodeSelecter: {} } } }, "config has an unknown field (nodeSelecter)"],
      [{ subscription: { source: "other" } }, "is not in the policy's catalog but in olm/community"],
      [{ operatorGroup: { name: "g", foo: "bar" } }, "spec.operatorGroup has an unknown field (foo)"],
      [{ operatorGroup: { targetNamespaces: ["a"] } }, "spec.operatorGroup.name is required"],
      [{ operatorGroup: { name: "g", namespace: "other" } }, "must be the subscription's namespace"],
    ]) {
      expect(await s.apply(spec)).toEqual([]);
      const message = await s.message("ValidPolicySpec");
      expect(message).toContain(cause);
      expect(await s.message("Compliant")).toBe(`NonCompliant; ${message}`);
    }
    const policy = await s.policy();
    for (const type of [
      "OperatorGroupCompliant",
      "SubscriptionCompliant",
      "InstallPlanCompliant",
      "CatalogSourcesUnhealthy",
    ]) {
      expect(condition(policy, type)).toMatchObject({ status: "Unknown", reason: "InvalidPolicySpec" });
    }
    expect(await s.summary()).toMatchObject({
      ValidPolicySpec: "InvalidPolicySpec",
      ClusterServiceVersion: "RelevantCSVNotFound",
    });
  });

  test("a missing namespace is invalid but evaluated, and enforce creates it", async () => {
    const s = await context.scene({ createNamespace: false });
    expect(await s.apply(inform)).toEqual([]);
    expect(await s.summary()).toMatchObject({
      ValidPolicySpec: "InvalidPolicySpec",
      Subscription: "SubscriptionMissing",
    });
    expect(await s.message("Compliant")).toMatch(/does not exist, the OperatorGroup is missing/);
    expect(await s.apply()).toEqual(["create Namespace", "create OperatorGroup", "create Subscription"]);
    expect(await s.summary()).toMatchObject({ verdict: "Compliant" });
  });

  test("defaults come from the PackageManifest, then from the live Subscription once that is gone", async () => {
    const s = await context.scene({ namespace: "suggested", suggestedNamespace: "suggested", createNamespace: false });
    await s.apply({ subscription: { namespace: undefined } });
    expect((await s.subscription()).spec).toEqual({
      name: s.name,
      channel: "stable",
      source: "community",
      sourceNamespace: "olm",
      installPlanApproval: "Automatic",
    });
    const { admin } = context.hub;
    await admin.delete(PackageManifests, await admin.get(PackageManifests, { name: s.name, namespace: "default" }));
    expect(await s.settle()).toEqual([]);
    expect(await s.summary()).toMatchObject({ verdict: "Compliant", Subscription: "SubscriptionMatches" });
  });

  test("without a namespace anywhere the policy is invalid, until the setting gives one", async () => {
    const s = await context.scene();
    await s.apply({ subscription: { namespace: undefined } });
    expect(await s.message("ValidPolicySpec")).toMatch(/namespace is required/);
    s.state.settings = { defaultNamespace: s.namespace };
    expect(await s.settle()).toContain("create Subscription");
  });

  test("a package that no catalog has is invalid, and is looked for again within 30 s", async () => {
    const s = await context.scene();
    await s.apply({ subscription: { name: "nowhere" } });
    expect(await s.message("ValidPolicySpec")).toMatch(/PackageManifest nowhere was not found/);
    expect((await s.step()).requeueAt - s.state.now).toBeLessThanOrEqual(30_000);
  });

  test("of two catalogs with the package, the policy's or the one in use is taken, and none is guessed", async () => {
    const s = await context.scene();
    // Only OLM's aggregated API can serve two objects of one name.
    s.state.intercept = async (request, send) => {
      const response = await send(request);
      if (!request.path.includes("packagemanifests")) return response;
      const list = JSON.parse(response.body);
      const [ours] = list.items;
      list.items.unshift({ ...ours, status: { ...ours.status, catalogSource: "another", defaultChannel: "beta" } });
      return { ...response, body: JSON.stringify(list) };
    };
    expect(await s.apply()).toEqual([]);
    expect(await s.message("ValidPolicySpec")).toMatch(
      /several catalogs offer .* \(olm\/another, olm\/community\): set source/,
    );
    await s.apply({ subscription: { source: "community" } });
    expect((await s.subscription()).spec).toMatchObject({ source: "community", channel: "stable" });
    expect(await s.apply()).toEqual([]);
    expect(await s.summary()).toMatchObject({ verdict: "Compliant" });
  });

  test("enforced policies on one operator overlap and change nothing, until one goes", async () => {
    const s = await context.scene();
    const second = { name: `${s.name}.with.dots`, namespace: "common" };
    await s.apply();
    expect(await s.apply(inform, second)).toEqual([]);
    expect(await s.summary(second)).toMatchObject({ verdict: "Compliant" });

    expect(await s.apply({ complianceType: "mustnothave" }, second)).toEqual([]);
    expect(await s.settle()).toEqual([]);
    for (const which of [s.id, second]) {
      expect((await s.policy(which)).status.overlappingPolicies).toEqual([
        `${s.name}.policies`,
        `${second.name}.common`,
      ]);
      expect(await s.summary(which)).toMatchObject({ ValidPolicySpec: "InvalidPolicySpec" });
      expect((await s.step(which)).writes).toEqual([]);
    }
    await context.hub.admin.delete(Policies, await s.policy(second));
    await s.settle();
    expect(await s.summary()).toMatchObject({ verdict: "Compliant" });
    expect((await s.policy()).status.overlappingPolicies).toBeUndefined();
  });

  test("a policy that turns invalid keeps its hold on the operator, without a duel of writes", async () => {
    const s = await context.scene();
    const second = { ...s.id, name: `${s.name}-b` };
    await s.apply();
    await s.apply({ versions: ["{{ broken"] });
    expect(await s.apply({}, second)).toEqual([]);
    expect((await s.policy(second)).status.overlappingPolicies).toHaveLength(2);
    for (const which of [s.id, second]) expect((await s.step(which)).writes).toEqual([]);
  });

  test.each([
    ["named", {}],
    ["defaulted", { namespace: undefined }],
  ])("of two policies that arrive together on a missing, %s namespace, at most one acts", async (how, subscription) => {
    const namespace = `together-${how}`;
    const s = await context.scene({ namespace, suggestedNamespace: namespace, createNamespace: false });
    const second = { ...s.id, name: `${s.name}-b` };
    for (const which of [s.id, second]) await s.put({ subscription }, which);
    const steps = await Promise.all([s.step(), s.step(second)]);
    expect(steps.filter(({ changes }) => changes.length > 0).length).toBeLessThanOrEqual(how === "named" ? 0 : 1);
    for (const which of [s.id, second, s.id]) await s.settle(which);
    for (const which of [s.id, second]) expect((await s.policy(which)).status.overlappingPolicies).toHaveLength(2);
    if (how === "named") expect(await context.hub.admin.get(Namespaces, { name: namespace })).toBeUndefined();
  });

  test("policies with other cluster labels do not overlap, and do not fight over the Subscription", async () => {
    const s = await context.scene();
    const labelled = (name, cluster) => ({
      name,
      labels: Object.fromEntries(CLUSTER_LABELS.map((label) => [label, cluster])),
    });
    await s.apply({}, labelled(s.name, "east"));
    expect(await s.apply({ subscription: { channel: "beta" } }, labelled(`${s.name}-b`, "west"))).toEqual([]);
    expect(await s.summary({ ...s.id, name: `${s.name}-b` })).toMatchObject({
      ValidPolicySpec: "PolicyValidated",
      Subscription: "SubscriptionMismatch",
    });
  });

  test("two operators that arrive together in one namespace share one OperatorGroup", async () => {
    const a = await context.scene();
    const b = await context.scene({ namespace: a.namespace });
    await Promise.all([a.put(), b.put()]);
    // Each has seen no group by the time that it creates one.
    a.state.intercept = async (request, send) => {
      if (request.method === "POST" && request.path.includes("/operatorgroups")) await b.step();
      return send(request);
    };
    await a.step();
    expect(await a.list(OperatorGroups)).toHaveLength(1);
  });

  const down = (part) => (request, send) =>
    part.test(request.path) ? { status: 503, body: "service unavailable" } : send(request);
  const PACKAGES = /packages\.operators\.coreos\.com/;

  test("while the package server is down, a policy is still enforced, and no check starts to pass", async () => {
    const s = await context.scene({
      channels: { "stable-1.0": ["minor.v1"], "stable-1.1": ["minor.v2"] },
      name: "minor",
    });
    const subscription = { channel: "stable-1.0" };
    await s.apply({ subscription });
    s.state.intercept = down(PACKAGES);
    expect(await s.apply({ subscription, upgradeApproval: "None" })).toEqual(["update Subscription"]);
    expect((await s.subscription()).spec).toMatchObject({ source: "community", installPlanApproval: "Manual" });
    const { requeueAt } = await s.step();
    s.state.now = requeueAt;
    expect((await s.step()).requeueAt - requeueAt).toBeLessThanOrEqual(30_000);
    await s.apply({ subscription });
    expect((await s.summary()).verdict).toBe("Compliant");
    await s.apply({ subscription, complianceConfig: { minorChannelUpgradeAvailable: "NonCompliant" } });
    expect((await s.summary()).verdict).toBe("NonCompliant");
    s.state.intercept = down(/packages\.operators\.coreos\.com|^\/version/);
    await expect(s.step()).rejects.toMatchObject({ name: "HubUnavailableError" });
  });

  test("while the package server is down, nothing is removed from a guessed namespace", async () => {
    const s = await context.scene();
    await context.hub.admin.create(Subscriptions, {
      metadata: { name: s.name, namespace: s.namespace },
      spec: { name: s.name, source: "community", sourceNamespace: "olm" },
    });
    s.state.settings = { defaultNamespace: s.namespace };
    s.state.intercept = down(PACKAGES);
    expect(await s.apply({ complianceType: "mustnothave", subscription: { namespace: undefined } })).toEqual([]);
    expect(await s.message("ValidPolicySpec")).toContain("the PackageManifest API does not answer");
  });

  test("a cluster without OLM is named in the status", async () => {
    const s = await context.scene();
    s.state.intercept = (request, send) =>
      request.path.includes("operators.coreos.com") ? { status: 404, body: "" } : send(request);
    await s.apply();
    expect(await s.summary()).toMatchObject({ verdict: "NonCompliant", Subscription: "OLMNotInstalled" });
  });
}
