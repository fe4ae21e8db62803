import { expect, test } from "vitest";
import { Csvs, OperatorGroups, Policies, Subscriptions } from "../../../../functions/operator-policy/resources.ts";
import { CustomResourceDefinitions } from "../../../../shared/index.ts";

export default function (context) {
  const remove = { complianceType: "mustnothave" };
  const finalize = (resource, object, finalizers) =>
    context.hub.admin.patch(resource, object, { metadata: { finalizers } });

  test("nothing there, not even the namespace or the package, is compliant", async () => {
    const s = await context.scene({ createNamespace: false });
    expect(await s.apply({ ...remove, subscription: { name: "unheard-of" } })).toEqual([]);
    expect(await s.summary()).toMatchObject({
      verdict: "Compliant",
      OperatorGroup: "OperatorGroupNotPresent",
      Subscription: "SubscriptionNotPresent",
      ClusterServiceVersion: "ClusterServiceVersionNotPresent",
      CustomResourceDefinition: "RelevantCRDNotFound",
      InstallPlan: "InstallPlanNotApplicable",
      Deployment: "DeploymentNotApplicable",
      CatalogSourcesUnhealthy: "CatalogSourceNotApplicable",
    });
  });

  test("inform reports, Keep keeps, and enforce deletes the Subscription first and leaves the CRDs", async () => {
    const s = await context.scene({ crd: "things" });
    await s.apply();
    expect(await s.apply({ ...remove, remediationAction: "inform" })).toEqual([]);
    expect(await s.summary()).toMatchObject({
      verdict: "NonCompliant",
      OperatorGroup: "OperatorGroupPresent",
      Subscription: "SubscriptionPresent",
      ClusterServiceVersion: "ClusterServiceVersionPresent",
      CustomResourceDefinition: "CustomResourceDefinitionKept",
    });
    for (const operatorGroups of ["Keep", "DeleteIfUnused"]) {
      expect(
        await s.apply({
          ...remove,
          removalBehavior: { operatorGroups, subscriptions: "Keep", clusterServiceVersions: "Keep" },
        }),
      ).toEqual([]);
      expect(await s.summary()).toMatchObject({
        verdict: "Compliant",
        OperatorGroup: "OperatorGroupKept",
        Subscription: "SubscriptionKept",
      });
    }
    expect((await s.related("Subscription"))[0]).not.toHaveProperty("compliant");

    await s.put(remove);
    expect((await s.step()).changes).toEqual([
      "delete Subscription",
      "delete ClusterServiceVersion",
      "delete OperatorGroup",
    ]);
    expect(await s.summary()).toMatchObject({ verdict: "Compliant", Subscription: "SubscriptionDeleted" });
    expect(await s.settle()).toEqual([]);
    expect(await s.summary()).toMatchObject({
      Subscription: "SubscriptionNotPresent",
      CustomResourceDefinition: "CustomResourceDefinitionKept",
    });
  });

  test("finalizers hold the verdict, and the group waits for the Subscription", async () => {
    const s = await context.scene({ crd: "helds" });
    const crd = () => context.hub.admin.get(CustomResourceDefinitions, { name: `helds.${s.name}.example.com` });
    await s.apply();
    const held = [
      [Subscriptions, s.subscription],
      [Csvs, async () => (await s.list(Csvs))[0]],
      [CustomResourceDefinitions, crd],
    ];
    for (const [resource, read] of held) await finalize(resource, await read(), ["example.com/hold"]);
    await s.put({ ...remove, removalBehavior: { customResourceDefinitions: "Delete" } });
    expect((await s.step()).changes).toEqual([
      "delete Subscription",
      "delete ClusterServiceVersion",
      "delete CustomResourceDefinition",
    ]);
    expect((await s.step()).writes).toEqual([]);
    expect(await s.summary()).toMatchObject({
      verdict: "NonCompliant",
      OperatorGroup: "OperatorGroupPresent",
      Subscription: "SubscriptionDeleting",
      ClusterServiceVersion: "ClusterServiceVersionDeleting",
      CustomResourceDefinition: "CustomResourceDefinitionDeleting",
    });
    await expect.poll(async () => (await crd()).metadata.finalizers).toEqual(["example.com/hold"]);
    for (const [resource, read] of held) await finalize(resource, await read(), null);
    expect(await s.settle()).toEqual(["delete OperatorGroup"]);
    expect(await s.summary()).toMatchObject({ verdict: "Compliant", CustomResourceDefinition: "RelevantCRDNotFound" });
  });

  test("a group stays if it is shared, owned, differently named or one of several", async () => {
    const s = await context.scene();
    const other = await context.scene({ namespace: s.namespace });
    const { admin } = context.hub;
    const operatorGroup = { name: "named" };
    const outcome = async (spec) => [
      await s.apply({ ...remove, operatorGroup, ...spec }),
      (await s.summary()).OperatorGroup,
    ];
    await other.apply({ operatorGroup });
    expect(await outcome()).toEqual([[], "OperatorGroupKept"]);

    await admin.delete(Policies, await other.policy());
    expect((await other.step()).writes).toEqual([]);
    await admin.delete(Subscriptions, await other.subscription());
    expect(await outcome({ operatorGroup: undefined })).toEqual([[], "OperatorGroupNotPresent"]);
    const extra = await admin.create(OperatorGroups, { metadata: { name: "extra", namespace: s.namespace } });
    expect(await outcome()).toEqual([[], "TooManyOperatorGroups"]);
    await admin.delete(OperatorGroups, extra);

    const own = async (ownerReferences) =>
      admin.patch(OperatorGroups, (await s.list(OperatorGroups))[0], { metadata: { ownerReferences } });
    const [{ apiVersion, kind, metadata }] = await s.list(Csvs);
    await own([{ apiVersion, kind, name: metadata.name, uid: metadata.uid }]);
    expect(await outcome()).toEqual([[], "OperatorGroupKept"]);
    await own(null);
    expect(await outcome()).toEqual([["delete OperatorGroup"], "OperatorGroupNotPresent"]);
  });
}
