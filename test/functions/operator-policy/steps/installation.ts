import { expect, test } from "vitest";
import { MANAGED, OperatorGroups, Subscriptions } from "../../../../functions/operator-policy/resources.ts";
import { installBundle } from "../../../../local/olm/bundle.ts";

export default function (context) {
  const inform = { remediationAction: "Inform" };
  const group = (s, name, spec = {}) =>
    context.hub.admin.apply(OperatorGroups, { metadata: { name, namespace: s.namespace }, spec });

  test("inform reports what is missing, and enforce creates it, marked from the start", async () => {
    const s = await context.scene({ crd: "operands" });
    expect(await s.apply(inform)).toEqual([]);
    expect(await s.summary()).toEqual({
      verdict: "NonCompliant",
      Compliant: "NonCompliant",
      ValidPolicySpec: "PolicyValidated",
      OperatorGroup: "OperatorGroupMissing",
      Subscription: "SubscriptionMissing",
      InstallPlan: "NoInstallPlansFound",
      ClusterServiceVersion: "ClusterServiceVersionMissing",
      CustomResourceDefinition: "RelevantCRDNotFound",
      Deployment: "NoRelevantDeployments",
      CatalogSourcesUnhealthy: "CatalogSourcesFound",
      NoDeprecations: "Recommended",
      MinorChannelUpgradeAvailable: "Recommended",
    });
    expect(await s.related("Deployment")).toMatchObject([
      { compliant: "Inapplicable", object: { metadata: { name: "-" } } },
    ]);

    await s.put({ remediationAction: "Enforce" });
    expect((await s.step()).changes).toEqual(["create OperatorGroup", "create Subscription"]);
    expect(await s.summary()).toMatchObject({
      OperatorGroup: "OperatorGroupCreated",
      Subscription: "SubscriptionCreated",
    });
    expect((await s.subscription()).metadata).toMatchObject({
      labels: { [MANAGED]: "" },
      annotations: { [MANAGED]: `policies.${s.name}` },
    });
    expect(await s.settle()).toEqual([]);
    expect(await s.summary()).toMatchObject({
      verdict: "Compliant",
      OperatorGroup: "OperatorGroupMatches",
      Subscription: "SubscriptionMatches",
      InstallPlan: "NoInstallPlansRequiringApproval",
      ClusterServiceVersion: "InstallSucceeded",
      CustomResourceDefinition: "RelevantCRDFound",
      Deployment: "DeploymentsAvailable",
    });
    const { uid } = (await s.subscription()).metadata;
    expect(await s.related("Subscription")).toMatchObject([
      { reason: "Resource found as expected", properties: { uid, createdByPolicy: true } },
    ]);
  });

  test("an operator whose name and namespace exceed 63 characters is found", async () => {
    const s = await context.scene({
      name: "a".repeat(40),
      namespace: `${"b".repeat(20)}--${"c".repeat(20)}`,
      crd: "longs",
    });
    await s.apply();
    expect((await s.policy()).status.resolvedSubscriptionLabel).toBe(`${"a".repeat(40)}.${"b".repeat(20)}`);
    expect(await s.summary()).toMatchObject({ verdict: "Compliant", CustomResourceDefinition: "RelevantCRDFound" });
  });

  test("with several groups no Subscription is created, and with one that the policy does not name, it is", async () => {
    const s = await context.scene();
    await group(s, "one", { targetNamespaces: ["x"] });
    const extra = await group(s, "two");
    expect(await s.apply()).toEqual([]);
    expect(await s.summary()).toMatchObject({ OperatorGroup: "TooManyOperatorGroups", verdict: "NonCompliant" });
    await context.hub.admin.delete(OperatorGroups, extra);
    expect(await s.settle()).toEqual(["create Subscription"]);
    expect(await s.summary()).toMatchObject({ OperatorGroup: "PreexistingOperatorGroupFound", verdict: "Compliant" });
  });

  test("a group of another name is never repaired, and one of the same name is", async () => {
    const s = await context.scene();
    await group(s, "scoped", { targetNamespaces: ["a", "b"], serviceAccountName: "theirs" });
    expect(await s.apply({ operatorGroup: { name: "other" } })).toEqual([]);
    expect(await s.summary()).toMatchObject({ OperatorGroup: "OperatorGroupMismatch" });
    expect(await s.related("OperatorGroup")).toHaveLength(2);

    await s.apply({ ...inform, operatorGroup: { name: "scoped", targetNamespaces: ["b", "a"] } });
    expect(await s.summary()).toMatchObject({ OperatorGroup: "OperatorGroupMatches" });
    const operatorGroup = { name: "scoped", targetNamespaces: ["a"], selector: { matchLabels: { team: "a" } } };
    expect(await s.apply({ ...inform, operatorGroup })).toEqual([]);
    expect(await s.message("OperatorGroupCompliant")).toMatch(/differs from the policy in targetNamespaces, selector/);
    await s.put({ operatorGroup });
    await s.step();
    expect(await s.summary()).toMatchObject({ OperatorGroup: "OperatorGroupUpdated" });
    await s.apply({ operatorGroup: { ...operatorGroup, selector: { matchLabels: { zone: "b" } } } });
    const [{ spec }] = await s.list(OperatorGroups);
    expect(spec).toMatchObject({ targetNamespaces: ["a"], serviceAccountName: "theirs" });
    expect(spec.selector).toEqual({ matchLabels: { zone: "b" } });
  });

  test("a Subscription's config is replaced whole, and defaults or respelling are no difference", async () => {
    const s = await context.scene();
    await s.apply({
      subscription: { config: { nodeSelector: { infra: "" }, tolerations: [{ key: "a", operator: "Exists" }] } },
    });
    const config = {
      nodeSelector: { worker: "" },
      resources: { limits: { cpu: 0.5, memory: "1024Mi" } },
      env: [{ name: "A", valueFrom: { configMapKeyRef: { key: "a" } } }],
      volumes: [{ name: "disk", iscsi: { iqn: "q", lun: 1, targetPortal: "p" } }],
    };
    await s.put({ subscription: { config } });
    expect((await s.step()).changes).toEqual(["update Subscription"]);
    const stored = await s.subscription();
    expect(stored.spec.config.nodeSelector).toEqual({ worker: "" });
    expect(stored.spec.config.tolerations).toBeUndefined();
    await s.step();
    expect(await s.summary()).toMatchObject({ Subscription: "SubscriptionMatches" });

    const plain = { ...config, volumes: undefined };
    const respelt = { config: { volumes: null, resources: { limits: { cpu: "500m", memory: "1Gi" } } } };
    await context.hub.admin.patch(Subscriptions, await s.subscription(), { spec: respelt });
    expect(await s.apply({ subscription: { config: plain } })).toEqual([]);
  });

  test("inform ignores the approval mode and the marks, and notices another channel", async () => {
    const s = await context.scene();
    const spec = {
      name: s.name,
      channel: "stable",
      source: "community",
      sourceNamespace: "olm",
      installPlanApproval: "Automatic",
    };
    await context.hub.admin.create(Subscriptions, { metadata: { name: s.name, namespace: s.namespace }, spec });
    expect(await s.apply({ ...inform, upgradeApproval: "None" })).toEqual([]);
    expect(await s.summary()).toMatchObject({ Subscription: "SubscriptionMatches" });
    expect(await s.apply({ ...inform, subscription: { channel: "beta" } })).toEqual([]);
    expect(await s.summary()).toMatchObject({ Subscription: "SubscriptionMismatch" });
    expect(await s.apply({ upgradeApproval: "None" })).toContain("update Subscription");
    expect((await s.subscription()).spec.installPlanApproval).toBe("Manual");
    expect((await s.related("Subscription"))[0].properties.createdByPolicy).toBeUndefined();
  });

  test("a forbidden update leaves a steady mismatch that says why", async () => {
    const s = await context.scene();
    await s.apply();
    s.state.intercept = (request, send) =>
      request.method === "PUT" && request.path.includes("/subscriptions/")
        ? { status: 403, body: JSON.stringify({ reason: "Forbidden", message: "a webhook says no" }) }
        : send(request);
    await s.put({ subscription: { channel: "beta" } });
    await s.step();
    expect(await s.summary()).toMatchObject({ Subscription: "SubscriptionMismatch" });
    expect(await s.message("SubscriptionCompliant")).toMatch(/refused the change: .*a webhook says no/);
    expect((await s.step()).writes).toEqual(["update Subscription"]);
  });

  test("an installation for all namespaces is used as it is, and the policy's own Subscription goes", async () => {
    const s = await context.scene();
    const strict = {
      complianceConfig: { deprecationsPresent: "NonCompliant", minorChannelUpgradeAvailable: "NonCompliant" },
    };
    const copy = (of) =>
      installBundle(context.hub.admin, { csv: `${of}.v2`, of: { name: of } }, s.namespace, "everywhere");
    await copy("unrelated");
    await s.put(strict);
    expect((await s.step()).changes).toEqual(["create OperatorGroup", "create Subscription"]);
    await copy(s.name);
    expect((await s.step()).changes).toEqual(["delete Subscription"]);
    expect(await s.settle()).toEqual([]);
    expect(await s.summary()).toMatchObject({
      verdict: "Compliant",
      Subscription: "ExistingInstallation",
      ClusterServiceVersion: "Copied",
    });
    expect(await s.list(OperatorGroups)).toHaveLength(1);

    const spec = { name: s.name, source: "community", sourceNamespace: "olm" };
    await context.hub.admin.create(Subscriptions, { metadata: { name: s.name, namespace: s.namespace }, spec });
    await s.put({ versions: [s.csv(1)] });
    expect((await s.step()).changes).toEqual([]);
    expect(await s.summary()).toMatchObject({ verdict: "NonCompliant", ClusterServiceVersion: "UnapprovedVersion" });
    await s.put({ ...inform, operatorGroup: { name: "scoped", targetNamespaces: [s.namespace] } });
    await s.step();
    expect(await s.summary()).toMatchObject({ OperatorGroup: "OperatorGroupMismatch" });
  });
}
