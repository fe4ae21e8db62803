import { expect, test } from "vitest";
import controller from "../../../../functions/hub-installer/controller.ts";
import { finishRollouts } from "../../../../local/demos/hub-installer.ts";
import { ConfigMaps } from "../../../../shared/index.ts";
import { catalogOf, clusterRole, configMap, deployment, object, P, service, siteOn, stepperOn } from "../support.ts";

const HOLD = { metadata: { finalizers: ["example.com/hold"] } };
const RELEASE = { metadata: { finalizers: null } };

export default function removal(context) {
  test("removal waits for the operand and for finalizers, and then the pruning condition clears", async () => {
    const site = await siteOn(context.hub);
    const charts = { old: [configMap("old")], stays: [configMap("stays")], later: [configMap("later")] };
    const { step, settle } = await stepperOn(context.hub, catalogOf(charts, { off: ["later"] }));
    await site.create();
    await settle();
    await site.patch("InternalHubComponent", "old", HOLD);
    await site.patch("ConfigMap", "old", HOLD);
    await site.enable("old", false);
    await site.enable("later", true);
    await site.remove("ConfigMap", "stays");
    await step();
    expect(await site.condition("Progressing")).toMatchObject({ status: "True", reason: "OldResourceDeleted" });
    expect((await settle()).metrics).toEqual({});
    expect((await site.get("ConfigMap", "old")).metadata.deletionTimestamp).toBeUndefined();
    expect(await site.get("ConfigMap", "later")).toBeUndefined();
    expect(await site.get("ConfigMap", "stays")).toBeDefined();

    await site.patch("InternalHubComponent", "old", RELEASE);
    expect((await settle({ clock: () => Date.now() + 601_000 })).metrics).toEqual({ StuckRemovals: 1 });
    expect(await site.phase()).toBe("Pending");
    expect(await site.condition("Progressing")).toMatchObject({
      status: "False",
      reason: "OldResourceDeleteFailed",
      message: `ConfigMap ${site.namespace}/old is still being deleted (finalizers: example.com/hold)`,
    });

    await site.patch("ConfigMap", "old", RELEASE);
    expect((await step()).next).toEqual(["hub"]);
    expect(await site.condition("Progressing")).toMatchObject({ reason: "AllOldResourcesDeleted" });
    await step();
    expect(await site.status()).toMatchObject({ phase: "Running", conditions: [{ type: "Complete", status: "True" }] });
    expect(await site.get("ConfigMap", "later")).toBeDefined();
  });

  test("an upgrade prunes dropped objects, fields and components, and keeps what moved or is to be kept", async () => {
    const site = await siteOn(context.hub);
    const kept = configMap("kept", undefined, { annotations: { "helm.sh/resource-policy": "keep" } });
    const v1 = {
      app: [configMap("app", { a: "1", b: "1" }), configMap("dropped"), kept, deployment("web")],
      retired: [configMap("retired"), configMap("moved")],
    };
    await site.create();
    await (await stepperOn(context.hub, catalogOf(v1))).settle();
    const { uid } = (await site.get("ConfigMap", "moved")).metadata;
    const v2 = { app: [configMap("app", { a: "2" }), configMap("moved"), deployment("web", { image: "main:2" })] };
    const { step, settle } = await stepperOn(context.hub, catalogOf(v2, { version: "2.0.0" }));
    for (let count = 0; count < 3; count++) await step();
    expect(await site.status()).toMatchObject({ phase: "Updating", currentVersion: "1.0.0", desiredVersion: "2.0.0" });
    expect(await site.condition("Progressing")).toMatchObject({ reason: "UpdatingComponentResource" });
    await finishRollouts(context.hub.admin);
    await settle();
    expect(await site.status()).toMatchObject({ phase: "Running", currentVersion: "2.0.0" });
    for (const name of ["dropped", "retired"]) expect(await site.get("ConfigMap", name)).toBeUndefined();
    expect(await site.get("ConfigMap", "kept")).toBeDefined();
    expect((await site.get("ConfigMap", "moved")).metadata).toMatchObject({
      uid,
      annotations: { [`${P}release-version`]: "2.0.0" },
    });
    expect((await site.get("ConfigMap", "app")).data).toEqual({ a: "2" });
    expect((await site.get("MultiClusterHub", "hub")).spec.overrides.components).toEqual([
      { name: "app", enabled: true },
    ]);
  });

  test("a kind that the catalogue has lost is named until the proposed permissions let it be pruned", async () => {
    const site = await siteOn(context.hub);
    await site.create();
    await (await stepperOn(context.hub, catalogOf({ app: [service("last")] }))).settle();
    const catalog = catalogOf({ app: [] });
    const { settle, configured } = await stepperOn(context.hub, catalog);
    expect((await settle()).metrics).toEqual({ StuckRemovals: 1 });
    expect((await site.condition("Progressing")).message).toContain(
      "add {apiVersion: v1, kind: Service} to the setting",
    );
    const proposed = await controller.propose({ hub: context.hub.admin, settings: configured.settings });
    await (await stepperOn(context.hub, catalog, proposed)).settle();
    expect(await site.get("Service", "last")).toBeUndefined();
    expect(await site.phase()).toBe("Running");
  });

  test("a chart that fails to render is named, deletes nothing, and blocks neither others nor uninstall", async () => {
    const site = await siteOn(context.hub);
    await site.create();
    await (await stepperOn(context.hub, catalogOf({ broken: [configMap("broken")], fine: [] }))).settle();
    const before = await site.get("ConfigMap", "broken");
    const charts = { broken: ['{{ fail "the licence key is missing" }}'], fine: [configMap("fine")] };
    const { settle } = await stepperOn(context.hub, catalogOf(charts));
    expect((await settle()).metrics).toEqual({ InstallFailures: 1 });
    expect(await site.phase()).toBe("Error");
    expect((await site.condition("ComponentFailure: broken (Kind:Chart)")).message).toMatch(
      /^cannot render broken: .*templates\/all.yaml:1.*the licence key is missing$/,
    );
    expect(await site.get("ConfigMap", "broken")).toEqual(before);
    expect(await site.get("ConfigMap", "fine")).toBeDefined();
    await site.remove("MultiClusterHub", "hub");
    await settle();
    expect([await site.get("ConfigMap", "broken"), await site.status()]).toEqual([undefined, undefined]);
  });

  test("uninstall goes on while paused and misconfigured, outlives its inventory's deletion, and names its blocker", async () => {
    const site = await siteOn(context.hub);
    const files = { "roles/a.yaml": JSON.stringify(clusterRole("static")) };
    const { settle } = await stepperOn(
      context.hub,
      catalogOf({ app: [configMap("app"), clusterRole("app")] }, { files }),
    );
    await site.create();
    await settle();
    await site.patch("ConfigMap", "app", HOLD);
    await site.annotate({ [`${P}pause`]: "true", [`${P}image-overrides-configmap`]: "absent" });
    await site.remove("ConfigMap", "hubstep-inventory-hub");
    await site.remove("MultiClusterHub", "hub");
    expect((await settle({ clock: () => 0 })).requeueAt).toBe(20_000);
    expect(await site.phase()).toBe("Uninstalling");
    expect((await site.condition("Terminating")).message).toContain(`ConfigMap ${site.namespace}/app is still being`);
    await site.patch("ConfigMap", "app", RELEASE);
    await settle();
    const left = [
      ["ClusterRole", "app"],
      ["ClusterRole", "static"],
      ["ConfigMap", "hubstep-inventory-hub"],
      ["MultiClusterHub", "hub"],
    ];
    for (const [kind, name] of left) expect(await site.get(kind, name)).toBeUndefined();
  });

  test("a component's namespace goes once it is empty of our objects, and the hub's own never does", async () => {
    const site = await siteOn(context.hub);
    const name = `${site.namespace}-owned`;
    const charts = {
      owner: [object("v1", "Namespace", name), object("v1", "Namespace", site.namespace)],
      tenant: [configMap("tenant", undefined, { namespace: name })],
    };
    const { settle } = await stepperOn(context.hub, catalogOf(charts));
    await site.create({}, { [`${P}resource-adoption-policy`]: "Adopt" });
    await settle();
    await site.enable("owner", false);
    expect((await settle()).writes.filter((write) => write.includes("Namespace"))).toEqual([]);
    expect((await site.condition("ResourcesSkipped")).message).toContain(`Namespace ${name}: InUse`);
    await site.enable("tenant", false);
    expect((await settle()).writes.filter((write) => write.includes("Namespace"))).toEqual([
      `delete Namespace ${name}`,
    ]);
  });

  test("an adopted namespace is never deleted, even after its component was enabled again", async () => {
    const site = await siteOn(context.hub);
    const namespace = object("v1", "Namespace", `${site.namespace}-adopted`);
    await context.hub.apply(namespace);
    const { settle } = await stepperOn(context.hub, catalogOf({ app: [namespace] }));
    await site.create({}, { [`${P}resource-adoption-policy`]: "Adopt" });
    await settle();
    for (const enabled of [false, true, false]) {
      await site.enable("app", enabled);
      expect((await settle()).writes).not.toContain(`delete Namespace ${namespace.metadata.name}`);
    }
  });

  test("a skipped object keeps a namespace that we created, until it is gone", async () => {
    const site = await siteOn(context.hub);
    const name = `${site.namespace}-shared`;
    const labels = { "installer.name": "other", "installer.namespace": "elsewhere" };
    const charts = { owner: [object("v1", "Namespace", name)], tenant: [configMap("theirs", {}, { namespace: name })] };
    const { settle } = await stepperOn(context.hub, catalogOf(charts, { off: ["tenant"] }));
    await site.create();
    await settle();
    const theirs = await context.hub.admin.create(ConfigMaps, {
      metadata: { name: "theirs", namespace: name, labels },
    });
    await site.enable("tenant", true);
    await settle();
    for (const component of ["tenant", "owner"]) await site.enable(component, false);
    expect((await settle()).writes.filter((write) => write.includes(name))).toEqual([]);
    expect((await site.condition("ResourcesSkipped")).message).toContain(`InUse (it holds ConfigMap ${name}/theirs)`);
    await context.hub.admin.delete(ConfigMaps, theirs);
    expect((await settle()).writes).toContain(`delete Namespace ${name}`);
  });

  test("while a chart fails to render, what may have moved to it stays, and a disabled component goes", async () => {
    const site = await siteOn(context.hub);
    await site.create();
    const v1 = { a: [configMap("moved"), configMap("dropped")], old: [configMap("renamed")], off: [configMap("off")] };
    await (await stepperOn(context.hub, catalogOf(v1))).settle();
    const b = [configMap("moved"), configMap("renamed")];
    const deleted = async (chart) => {
      const { writes } = await (await stepperOn(context.hub, catalogOf({ a: [], b: chart, off: v1.off }))).settle();
      return writes.filter((write) => write.startsWith("delete ConfigMap")).map((write) => write.split("/")[1]);
    };
    await site.enable("off", false);
    expect(await deleted([...b, '{{ fail "oops" }}'])).toEqual(["off"]);
    expect(await deleted(b)).toEqual(["dropped"]);
  });

  test("a live object that someone annotated to be kept outlives its component and the hub", async () => {
    const site = await siteOn(context.hub);
    const { settle } = await stepperOn(context.hub, catalogOf({ app: [configMap("data"), configMap("other")] }));
    await site.create();
    await settle();
    await site.patch("ConfigMap", "data", { metadata: { annotations: { "helm.sh/resource-policy": "keep" } } });
    await site.enable("app", false);
    await settle();
    await site.remove("MultiClusterHub", "hub");
    await settle();
    expect([await site.get("ConfigMap", "other"), await site.status()]).toEqual([undefined, undefined]);
    expect(await site.get("ConfigMap", "data")).toBeDefined();
  });

  test("a damaged inventory, or a hub whose finalizer was removed by hand, causes no deletion", async () => {
    const site = await siteOn(context.hub);
    const { settle } = await stepperOn(context.hub, catalogOf({ app: [configMap("app")] }));
    await site.create();
    await settle();
    await site.patch("ConfigMap", "hubstep-inventory-hub", { data: { "inventory.json": '{"v":2}' } });
    await settle();
    expect((await site.condition("Progressing")).message).toMatch(/hubstep-inventory-hub is damaged, or from a newer/);
    await site.discard();
    await settle();
    expect(await site.get("ConfigMap", "app")).toBeDefined();
    expect((await site.get("ConfigMap", "hubstep-inventory-hub")).metadata.finalizers).toBeUndefined();
  });
}
