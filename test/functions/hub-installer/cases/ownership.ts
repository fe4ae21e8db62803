import { expect, test } from "vitest";
import controller from "../../../../functions/hub-installer/controller.ts";
import { catalogOf, clusterRole, configMap, crd, deployment, P, POLICY, siteOn, stepperOn } from "../support.ts";

const HAND = { from: "hand" };

export default function ownership(context) {
  test("Strict leaves an unlabelled object alone, Adopt takes it, and neither touches another's", async () => {
    const site = await siteOn(context.hub);
    const names = ["half", "other", "plain"];
    const { settle } = await stepperOn(context.hub, catalogOf({ app: names.map((name) => configMap(name)) }));
    const [half, other, plain] = await site.put(
      configMap("half", HAND, { labels: { "installer.name": "hub" } }),
      configMap("other", HAND, { labels: { ...site.labels, "installer.namespace": "elsewhere" } }),
      configMap("plain", HAND),
    );
    const all = () => Promise.all(names.map((name) => site.get("ConfigMap", name)));
    await site.create();
    expect((await settle()).metrics).toEqual({ SkippedObjects: 3 });
    expect(await all()).toEqual([half, other, plain]);
    expect((await site.condition("ResourcesSkipped")).message.split("\n")).toEqual([
      `ConfigMap ${site.namespace}/half: PartlyLabelled (it lacks the label installer.namespace)`,
      `ConfigMap ${site.namespace}/other: OtherHub (it belongs to the hub elsewhere/hub)`,
      `ConfigMap ${site.namespace}/plain: Unlabelled (it has no installer labels, and the adoption policy is Strict)`,
    ]);
    expect(await controller.report({ hub: context.hub.admin })).toMatchObject(
      names.map((name) => ({ topic: "skipped adoptions", object: `ConfigMap ${site.namespace}/${name}` })),
    );

    await site.enable("app", false);
    await settle();
    await site.enable("app", true);
    await site.annotate({ [POLICY]: "adopt" });
    await settle();
    expect(await all()).toEqual([half, other, plain]);
    expect((await site.condition("InvalidAdoptionPolicy")).message).toMatch(/"adopt" is neither .* Strict applies/);

    await site.annotate({ [POLICY]: "Adopt" });
    expect((await settle()).metrics).toEqual({ SkippedObjects: 2 });
    const adopted = { metadata: { uid: plain.metadata.uid, labels: site.labels }, data: { from: "chart" } };
    expect(await all()).toMatchObject([half, other, adopted]);
    expect(await site.condition("InvalidAdoptionPolicy")).toBeUndefined();

    await site.remove("MultiClusterHub", "hub");
    await settle();
    expect(await all()).toEqual([half, other, undefined]);
  });

  test("a component that was never enabled deletes nothing, even under Adopt and on uninstall", async () => {
    const site = await siteOn(context.hub);
    const catalog = catalogOf({ app: [configMap("plain"), configMap("labelled")] }, { off: ["app"] });
    const { settle } = await stepperOn(context.hub, catalog);
    const made = await site.put(configMap("plain", HAND), configMap("labelled", HAND, { labels: site.labels }));
    await site.create({}, { [POLICY]: "Adopt" });
    await settle();
    expect(await site.phase()).toBe("Running");
    await site.remove("MultiClusterHub", "hub");
    await settle();
    expect([await site.get("ConfigMap", "plain"), await site.get("ConfigMap", "labelled")]).toEqual(made);
  });

  test.each(["Strict", "Adopt"])("under %s, removal checks each object again", async (policy) => {
    const site = await siteOn(context.hub);
    const charts = { app: ["given-away", "remade", "stripped"].map((name) => configMap(name)) };
    const { settle } = await stepperOn(context.hub, catalogOf(charts));
    await site.create({}, { [POLICY]: policy });
    await settle();
    await site.patch("ConfigMap", "given-away", { metadata: { labels: { "installer.name": "another" } } });
    await site.patch("ConfigMap", "stripped", { metadata: { labels: null } });
    await site.remove("ConfigMap", "remade");
    await site.put(configMap("remade", HAND));
    await site.enable("app", false);
    const { writes } = await settle();
    expect(writes.filter((write) => write.startsWith("delete ConfigMap"))).toEqual(
      policy === "Adopt" ? [`delete ConfigMap ${site.namespace}/stripped`] : [],
    );
    expect((await site.condition("ResourcesSkipped")).message).toMatch(/given-away: OtherHub.*\n.*remade: Unlabelled/);
    expect(await site.phase()).toBe("Running");
  });

  test("an object that appears, or changes hands, between the read and the write is not overwritten", async () => {
    const site = await siteOn(context.hub);
    const { settle } = await stepperOn(context.hub, catalogOf({ app: [configMap("new"), configMap("old")] }));
    await site.put(configMap("old", HAND, { labels: site.labels }));
    await site.create();
    const races = new Map([
      ["new", () => site.put(configMap("new", HAND))],
      ["old", () => site.patch("ConfigMap", "old", { metadata: { labels: null } })],
    ]);
    const wrap = (transport) => async (request) => {
      const name = request.method === "PATCH" && /configmaps\/(\w+)\?/.exec(request.path)?.[1];
      const race = races.get(name);
      races.delete(name);
      await race?.();
      return transport(request);
    };
    await settle({ wrap });
    expect(races.size).toBe(0);
    for (const name of ["new", "old"]) expect((await site.get("ConfigMap", name)).data).toEqual(HAND);
  });

  test("CRDs, static roles and the image map are subject to the policy too", async () => {
    const site = await siteOn(context.hub);
    const [definition, role] = [crd("Held", "held.example.com"), clusterRole("held")];
    const files = { "crds/a.yaml": JSON.stringify(definition), "roles/a.yaml": JSON.stringify(role) };
    const { settle } = await stepperOn(context.hub, catalogOf({}, { files }));
    await context.hub.apply(definition, role);
    await site.put(configMap("mch-image-manifest-1.0.0", HAND));
    await site.create();
    const { writes, metrics } = await settle();
    expect(writes.filter((write) => !/MultiClusterHub|inventory/.test(write))).toEqual([]);
    expect(metrics).toEqual({ SkippedObjects: 3 });
  });

  test("adoption only labels a create-only object, and replaces a Deployment that has other containers", async () => {
    const site = await siteOn(context.hub);
    const editable = configMap("editable", undefined, { annotations: { [`${P}is-editable`]: "true" } });
    const env = [{ name: "OLD", value: "1" }];
    const first = await stepperOn(context.hub, catalogOf({ app: [editable, deployment("web", { env })] }));
    await site.put(configMap("editable", HAND), deployment("web", { name: "by-hand" }));
    await site.create({}, { [POLICY]: "Adopt" });
    await first.settle();
    const containers = async () => (await site.get("Deployment", "web")).spec.template.spec.containers;
    expect(await site.get("ConfigMap", "editable")).toMatchObject({ data: HAND, metadata: { labels: site.labels } });
    expect(await containers()).toMatchObject([{ name: "main", env }]);

    await (await stepperOn(context.hub, catalogOf({ app: [editable, deployment("web")] }))).settle();
    expect((await containers())[0].env).toBeUndefined();
  });
}
