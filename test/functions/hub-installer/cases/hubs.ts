import { expect, test } from "vitest";
import { catalogOf, configMap, deployment, object, P, POLICY, siteOn, stepperOn } from "../support.ts";

export default function hubs(context) {
  test("defaults are written back, aliases migrate, product settings get a notice, and pause holds everything", async () => {
    const site = await siteOn(context.hub);
    const { step, settle } = await stepperOn(context.hub, catalogOf({ a: [deployment("a")], b: [] }, { off: ["b"] }));
    const aliases = { "mch-pause": "TRUE", "mch-kubeconfig": "old", [`${P}kubeconfig`]: "new", ignoreOCPVersion: "" };
    await site.create({ disableHubSelfManagement: true }, aliases);
    const { writes } = await settle();
    const { metadata, spec, status } = await site.get("MultiClusterHub", "hub");
    expect(metadata.annotations).toEqual({
      [`${P}pause`]: "TRUE",
      [`${P}kubeconfig`]: "new",
      [`${P}ignore-ocp-version`]: "",
      [POLICY]: "Strict",
    });
    expect(writes.filter((write) => write.startsWith("create Event"))).toHaveLength(3);
    expect(metadata.finalizers).toEqual(["finalizer.operator.open-cluster-management.io"]);
    expect(spec.overrides.components).toEqual([
      { name: "a", enabled: true },
      { name: "b", enabled: false },
    ]);
    expect(status.phase).toBe("Paused");
    expect((await site.condition("ProductSettingsIgnored")).message).toMatch(
      /: spec.disableHubSelfManagement, \S+ocp-version.$/,
    );
    expect(await site.get("Deployment", "a")).toBeUndefined();

    await site.annotate({ [`${P}pause`]: "false" });
    expect((await step()).notes).toContain("Deployment a is not available: The Deployment has no conditions yet.");
    expect(await site.condition("Progressing")).toMatchObject({ status: "True", reason: "MCHResumed" });
    await site.annotate({ [`${P}pause`]: "true" });
    await site.remove("Deployment", "a");
    expect((await settle({ clock: () => 0 })).requeueAt).toBe(300_000);
    expect(await site.get("Deployment", "a")).toBeUndefined();
    expect((await site.status()).components).toBeUndefined();
  });

  test("a second hub is refused until the first is gone", async () => {
    const site = await siteOn(context.hub);
    const { settle } = await stepperOn(context.hub, catalogOf({ app: [configMap("app")] }));
    await site.create();
    await settle();
    await site.create({}, {}, "another");
    expect((await settle()).writes).toEqual([`update MultiClusterHub ${site.namespace}/another`]);
    expect([await site.phase(), await site.phase("another")]).toEqual(["Running", "Error"]);
    expect(await site.condition("Refused", "another")).toMatchObject({ reason: "SecondHub" });
    await site.remove("MultiClusterHub", "hub");
    await settle();
    expect(await site.phase("another")).toBe("Running");
    expect((await site.get("ConfigMap", "app")).metadata.labels["installer.name"]).toBe("another");
  });

  test("a bad spec or a missing requirement is named in status, and nothing is installed", async () => {
    const site = await siteOn(context.hub);
    const { settle } = await stepperOn(context.hub, catalogOf({ console: [configMap("console")] }), {
      pullSecretNamespaces: [site.namespace],
    });
    const expectCondition = async (type, reason, message) => {
      expect((await settle()).metrics).toEqual({ InstallFailures: 1 });
      expect(await site.condition(type)).toMatchObject({ reason, message: expect.stringMatching(message) });
      expect(await site.get("ConfigMap", "console")).toBeUndefined();
    };
    await site.create({ overrides: { components: [{ name: "consle", enabled: false }] } });
    await expectCondition("Refused", "UnknownComponent", /no component "consle". It has console/);
    await site.edit({ overrides: null, availabilityConfig: "Low" });
    await site.annotate({ [`${P}image-repository`]: "a\nprivileged: true" });
    await expectCondition("Refused", "InvalidSpec", /availabilityConfig must be High or Basic; .*image-repository/);
    await site.edit({ availabilityConfig: null, imagePullSecret: "pull" });
    await site.annotate({ [`${P}image-repository`]: null, [`${P}image-overrides-configmap`]: "images" });
    await expectCondition("Progressing", "RequirementsNotMet", /ConfigMap \S+images, .* does not exist/);
    await site.put(configMap("images", { a: '[{"image-key": "a"}]' }));
    await expectCondition("Progressing", "RequirementsNotMet", /is not valid: 0.image-remote/);
    await site.put(configMap("images", { a: "[]" }));
    await expectCondition("Progressing", "RequirementsNotMet", /Secret \S+pull, .* does not exist/);
    await site.put(object("v1", "Secret", "pull"));
    await settle();
    expect(await site.status()).toMatchObject({ phase: "Running", conditions: [{ type: "Complete" }] });
  });
}
