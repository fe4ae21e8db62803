import { expect, onTestFinished, test } from "vitest";
import { Csvs, OperatorDeployments } from "../../../../functions/operator-policy/resources.ts";
import { setCatalogState } from "../../../../local/olm/catalog.ts";
import { condition } from "../support.ts";

export default function (context) {
  test("a CSV passes only once it has succeeded, and one without a usable reason gets one", async () => {
    const s = await context.scene();
    await s.apply();
    for (const [status, reason] of [
      [{ phase: "Failed", reason: "UnsupportedOperatorGroup" }, "UnsupportedOperatorGroup"],
      [{ phase: "Pending", reason: "not a token" }, "Pending"],
      [{}, "Unknown"],
    ]) {
      await context.hub.admin.updateStatus(Csvs, { ...(await s.list(Csvs))[0], status });
      await s.step();
      expect(await s.summary()).toMatchObject({ verdict: "NonCompliant", ClusterServiceVersion: reason });
    }
  });

  test("an unavailable or missing Deployment fails, unless that is tolerated", async () => {
    const s = await context.scene();
    const { admin } = context.hub;
    await s.apply();
    const [deployment] = await s.list(OperatorDeployments);
    const down = await admin.updateStatus(OperatorDeployments, { ...deployment, status: { unavailableReplicas: 1 } });
    await s.step();
    expect(await s.summary()).toMatchObject({ verdict: "NonCompliant", Deployment: "DeploymentsUnavailable" });
    await admin.delete(OperatorDeployments, down);
    await s.step();
    expect(await s.summary()).toMatchObject({ verdict: "NonCompliant", Deployment: "DeploymentsUnavailable" });
    await s.apply({ complianceConfig: { deploymentsUnavailable: "Compliant" } });
    expect(await s.summary()).toMatchObject({ verdict: "Compliant", Deployment: "DeploymentsUnavailable" });
  });

  test("an unhealthy or missing catalog is reported, and fails only if configured to", async () => {
    const s = await context.scene();
    const catalog = async () => condition(await s.policy(), "CatalogSourcesUnhealthy");
    onTestFinished(() => setCatalogState(context.hub.admin, "READY"));
    await setCatalogState(context.hub.admin, "TRANSIENT_FAILURE");
    await s.apply();
    expect(await catalog()).toMatchObject({ status: "False", reason: "CatalogSourcesFoundUnhealthy" });
    expect(await s.summary()).toMatchObject({ verdict: "Compliant" });
    const complianceConfig = { catalogSourceUnhealthy: "NonCompliant" };
    await s.apply({ complianceConfig });
    expect(await s.summary()).toMatchObject({ verdict: "NonCompliant" });

    await s.apply({
      complianceConfig,
      subscription: { channel: "stable", source: "new", sourceNamespace: s.namespace },
    });
    expect(await catalog()).toMatchObject({ status: "True", reason: "CatalogSourcesNotFound" });
    const metadata = { name: "new", namespace: s.namespace };
    await context.hub.apply({
      apiVersion: "operators.coreos.com/v1alpha1",
      kind: "CatalogSource",
      metadata,
      spec: { sourceType: "grpc" },
    });
    await s.step();
    expect(await catalog()).toMatchObject({ status: "True", reason: "CatalogSourcesFoundUnhealthy" });
    expect(await s.summary()).not.toHaveProperty("CatalogSourcesUnknownState");
  });

  test("the widest deprecation is reported, with an Event, and fails only if configured to", async () => {
    const s = await context.scene();
    const parent = await s.parent();
    await s.apply({}, parent);
    const deprecated = {};
    for (const [subject, reason] of [
      [s.csv(3), "BundleDeprecated"],
      ["stable", "ChannelDeprecated"],
      [s.name, "PackageDeprecated"],
    ]) {
      deprecated[subject] = `leave ${subject}`;
      await context.olm.publish({ name: s.name, channels: { stable: [s.csv(3)] }, deprecated });
      s.state.now += 1000;
      expect((await s.step()).writes).toContain("create Event");
      expect(await s.summary()).toMatchObject({ verdict: "Compliant", NoDeprecations: reason });
    }
    await s.apply({ complianceConfig: { deprecationsPresent: "NonCompliant" } }, parent);
    expect(await s.message("Compliant")).toMatch(new RegExp(`^NonCompliant; .*leave ${s.name}$`));
  });

  test("a higher minor channel is reported under automatic upgrades", async () => {
    const channels = Object.fromEntries(
      ["v4.9", "v4.10", "v4.8", "v5.11", "v4.12.x", "beta-4.13"].map((name) => [name, ["minor.v1"]]),
    );
    const s = await context.scene({ name: "minor", channels });
    const complianceConfig = { minorChannelUpgradeAvailable: "NonCompliant" };
    for (const [spec, verdict, reason] of [
      [{}, "Compliant", "UpgradeAvailable"],
      [{ complianceConfig, upgradeApproval: "None" }, "Compliant", "Skipped"],
      [{ complianceConfig, subscription: { channel: "v4.10" } }, "Compliant", "Recommended"],
      [{ complianceConfig }, "NonCompliant", "UpgradeAvailable"],
    ]) {
      await s.apply(spec);
      expect(await s.summary()).toMatchObject({ verdict, MinorChannelUpgradeAvailable: reason });
    }
    expect(await s.message("MinorChannelUpgradeAvailable")).toMatch(/\(v4\.10\)$/);
  });
}
