import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import controller from "../../../functions/propagation/controller.ts";
import * as api from "../../../functions/propagation/resources.ts";
import { type Deployed, deploy, generateCrd } from "../../../local/index.ts";
import { ConfigMaps, Deployments, Secrets } from "../../../shared/index.ts";
import { useHub } from "../../support/hub.ts";
import { custom, Gadgets, Globes, Latecomers, RayJobs, SETTINGS, Twins, typeOf } from "./kinds.ts";
import { CONFIG_MAPS, ID, IMMEDIATE, placementOn, selecting, space } from "./support.ts";

const { Bindings, Policies } = api;
const context = useHub([...controller.resources, Twins, Gadgets, Globes, RayJobs]);

describe("behind the watcher", () => {
  const examples = join(import.meta.dirname, "../../../examples/propagation");
  const example = (file) => readFileSync(join(examples, file), "utf8");
  const sent = [];
  let stack: Deployed;
  beforeAll(async () => {
    const send = (inner) => (envelope) => {
      sent.push(envelope.body);
      return inner(envelope);
    };
    const fromFile = parse(example("hubstep.yaml")).controllers.propagation;
    const extraKinds = [...fromFile.extraKinds, ...SETTINGS.extraKinds];
    const settings = { propagation: { ...fromFile, extraKinds } };
    stack = await deploy(context.hub, { controllers: [controller], settings, intercept: { send } });
    return () => stack.stop();
  });

  test.concurrent("a policy waits for its overrides and its priority class", async ({ expect }) => {
    const user = await space(context.hub, "waiting");
    const schedulePriority = { priorityClassSource: "KubePriorityClass", priorityClassName: "late" };
    await user.policy("A", { ...IMMEDIATE, dependentOverrides: ["images"], schedulePriority });
    await user.policy("B", { ...IMMEDIATE, priority: -1 }, "second");
    await user.deployment();
    await expect.poll(() => user.events("first")).toEqual([expect.stringContaining('OverridePolicy "images"')]);
    expect(await user.state()).toBe("unclaimed unbound");
    await user.create(api.Overrides, "images");
    await expect.poll(() => user.events("app")).toEqual([expect.stringMatching(/^PriorityClassUnavailable/)]);
    await context.hub.admin.create(api.PriorityClasses, { metadata: { name: "late" }, value: 1 });
    await expect.poll(() => user.state()).toBe("first on A");
  });

  test.concurrent("a kind that needs an interpreter is refused, until it no longer does", async ({ expect }) => {
    const user = await space(context.hub, "interpreted");
    const { admin } = context.hub;
    const spec = { target: typeOf(Gadgets), customizations: { replicaResource: { luaScript: "" } } };
    const script = await admin.create(api.Customizations, { metadata: { name: "gadgets" }, spec });
    const rules = [{ operations: ["*"], apiGroups: ["example.com"], apiVersions: ["*"], kinds: ["Deployment"] }];
    await admin.create(api.InterpreterWebhooks, { metadata: { name: "twins" }, webhooks: [{ rules }] });
    await user.policy("A", selecting(...[Gadgets, Twins, RayJobs].map(typeOf), CONFIG_MAPS));
    await Promise.all([
      user.create(Gadgets, "a"),
      user.create(Twins, "b"),
      user.create(RayJobs, "c"),
      user.configMap(),
    ]);
    await expect
      .poll(() => Promise.all(["a", "b", "c"].map(user.events)))
      .toEqual(
        ["Customization gadgets", "WebhookConfiguration twins", "bundled"].map((source) => [
          expect.stringMatching(`^InterpreterUnsupported: .*${source}`),
        ]),
      );
    await expect.poll(() => user.state("app", ConfigMaps)).toBe("first on A");
    expect(await user.state("a", Gadgets)).toBe("first unbound");
    await admin.delete(api.Customizations, script);
    await expect.poll(() => user.state("a", Gadgets)).toBe("first on A");
  });

  test.concurrent("a CRD that is installed after its policy is followed", async ({ expect }) => {
    const user = await space(context.hub, "late");
    await user.policy("A", selecting(typeOf(Latecomers)));
    await expect.poll(async () => (await user.get(Policies, "first")).metadata.finalizers).toBeDefined();
    await context.hub.installCrds([generateCrd(Latecomers)]);
    await context.hub.apply({ ...typeOf(Latecomers), metadata: { namespace: "late", name: "app" } });
    await expect.poll(() => user.state("app", Latecomers)).toMatch(/^first/);
  });

  test.concurrent("a binding that is deleted or tampered with is restored", async ({ expect }) => {
    const user = await space(context.hub, "restored");
    await user.policy("A", IMMEDIATE);
    await user.deployment();
    await expect.poll(() => user.state()).toBe("first on A");
    await user.patch(Bindings, "app-deployment", { spec: { placement: placementOn("Z") } });
    await expect.poll(() => user.state()).toBe("first on A");
    await user.remove(Bindings, "app-deployment");
    await user.patch(Bindings, "app-deployment", { metadata: { finalizers: null } });
    await expect.poll(() => user.state()).toBe("first on A");
  });

  test.concurrent("the examples do what they say", async ({ expect }) => {
    expect(readdirSync(examples).sort()).toEqual(["hubstep.yaml", "lazy.yaml", "move-west.yaml"]);
    const apply = (file) => context.hub.apply(...parseAllDocuments(example(file)).map((each) => each.toJS()));
    const user = await space(context.hub, "shop");
    await apply("lazy.yaml");
    await expect.poll(() => user.state("web")).toBe("shop on east");
    await apply("move-west.yaml");
    await user.patch(Deployments, "web", { spec: { replicas: 3 } });
    await expect.poll(() => user.state("web")).toBe("shop on west");
  });

  test.concurrent("a Secret's content reaches no message, log or Event", async ({ expect }) => {
    const user = await space(context.hub, "secret");
    const long = "s".repeat(250);
    await user.policy("A", selecting({ apiVersion: "v1", kind: "Secret" }));
    const metadata = { annotations: { "kubectl.kubernetes.io/last-applied-configuration": "hunter2" } };
    for (const name of ["db", long])
      await user.create(Secrets, name, { metadata, stringData: { password: "hunter2" } });
    await expect.poll(() => user.state("db", Secrets)).toBe("first on A");
    await expect.poll(() => user.events(long)).toHaveLength(1);
    const output = JSON.stringify([
      sent,
      stack.recorder.logs,
      await user.events(long),
      await user.binding("db", Secrets),
    ]);
    expect(output).not.toMatch(new RegExp(`hunter2|${btoa("hunter2")}`));
  });

  test("many templates under many policies cost two writes each, and few messages", async () => {
    const user = await space(context.hub, "many");
    const names = Array.from({ length: 60 }, (_, index) => `map-${index}`);
    await Promise.all(
      names.map((name, index) => user.create(ConfigMaps, name, { metadata: { labels: { n: `${index % 5}` } } })),
    );
    await stack.idle();
    const from = sent.length;
    const selector = (n) => ({ ...CONFIG_MAPS, labelSelector: { matchLabels: { n: `${n}` } } });
    await Promise.all([0, 1, 2, 3, 4].map((n) => user.policy("A", selecting(selector(n)), `policy-${n}`)));
    await expect.poll(() => context.hub.admin.list(Bindings, { namespace: "many" })).toHaveLength(60);
    await stack.idle();
    const writes = stack.recorder.writes.filter(({ object }) => object.includes(" many/map-"));
    expect(writes).toHaveLength(120);
    expect(sent.slice(from).filter((body) => /"key":"template/.test(body)).length).toBeLessThan(60);
    expect(stack.recorder.problems.filter(({ key }) => key?.includes("/many"))).toEqual([]);
  });

  test("the late CRD's template is bound, once the hub's own admission has learnt of the kind", async () => {
    const user = await space(context.hub, "late");
    const state = () =>
      stack.retry("propagation", "sweep/Latecomer.example.com/late").then(() => user.state("app", Latecomers));
    await expect.poll(state, { interval: 1000, timeout: 60_000 }).toBe("first on A");
  });

  test("only kinds that a policy selects are watched, and only listed kinds can be touched", async () => {
    const requests = (await context.hub.audit()).filter(({ user }) => user.endsWith(":hubstep-watcher"));
    const listed = new Set(requests.map(({ resource }) => resource));
    expect(["deployments", "latecomers", "statefulsets", "jobs"].map((each) => listed.has(each))).toEqual([
      true,
      true,
      false,
      false,
    ]);
    const patched = (settings) =>
      controller
        .permissions(controller.settings.parse(settings))
        .concat(controller.watches(controller.settings.parse(settings)))
        .map(({ resource }) => resource.plural);
    expect(patched({})).not.toContain("secrets");
    expect(patched({ kinds: ["Secret"] })).toContain("secrets");
    expect(patched({ kinds: ["Secret"] })).not.toContain("deployments");
  });

  test("a resync finds a claim on a kind that no policy selects any more", async () => {
    const Services = custom("", "Service");
    const user = await space(context.hub, "stray");
    const annotations = {
      "propagationpolicy.karmada.io/namespace": "stray",
      "propagationpolicy.karmada.io/name": "gone",
    };
    await user.create(Services, "app", {
      metadata: { labels: { [ID]: "gone" }, annotations },
      spec: { ports: [{ port: 80 }] },
    });
    stack.watcher.resync();
    await expect.poll(() => user.state("app", Services)).toBe("unclaimed unbound");
  });
});
