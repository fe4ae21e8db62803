import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import controller from "../../../functions/hub-installer/controller.ts";
import { parseManifests } from "../../../functions/hub-installer/manifests.ts";
import { MultiClusterHubs } from "../../../functions/hub-installer/resources.ts";
import demo, { finishRollouts } from "../../../local/demos/hub-installer.ts";
import { deploy } from "../../../local/index.ts";
import { ConfigMaps, Deployments } from "../../../shared/index.ts";
import { useHub } from "../../support/hub.ts";
import { catalogOf, configMap, deployment, EXAMPLES, POLICY, service, siteOn } from "./support.ts";

const context = useHub(controller.resources);

async function start(catalog, tuning = { batchSeconds: 0 }) {
  const settings = { [controller.name]: { catalog } };
  const stack = await deploy(context.hub, { controllers: [controller], settings, tuning });
  onTestFinished(() => stack.stop());
  return stack;
}

test("settings and the user's own annotations start a step at once, and others start none", async () => {
  const site = await siteOn(context.hub);
  await site.create({}, { "mch-kubeconfig": "a" });
  const causes = [];
  const spy = {
    ...controller,
    async reconcile(step) {
      causes.push(step.cause);
    },
  };
  const settings = { [controller.name]: { catalog: catalogOf({}) } };
  const stack = await deploy(context.hub, { controllers: [spy], settings, tuning: { batchSeconds: 600 } });
  onTestFinished(() => stack.stop());
  await expect.poll(() => causes).toEqual(["resync"]);

  const ignored = [
    { "kubectl.kubernetes.io/last-applied-configuration": "{}" },
    { "mch-kubeconfig": null, "installer.open-cluster-management.io/kubeconfig": "a" },
    { "example.com/again": "2" },
  ];
  const triggers = [{ [POLICY]: "Adopt" }, { "example.com/again": "1" }, { "example.com/again": null }];
  for (const [index, trigger] of triggers.entries()) {
    await site.annotate(ignored[index]);
    await stack.idle();
    expect(causes).toHaveLength(1 + index);
    await site.annotate(trigger);
    await expect.poll(() => causes).toHaveLength(2 + index);
  }
});

test("events alone drive install, readiness, repair, pruning and uninstall, and a converged hub gets no writes", async () => {
  const site = await siteOn(context.hub);
  const stack = await start(catalogOf({ web: [deployment("web"), service("web")], extra: [configMap("extra")] }));
  await site.put(configMap("extra", { from: "hand" }));
  await site.create();
  await expect
    .poll(() => site.status())
    .toMatchObject({ phase: "Installing", components: { web: { status: "Unknown" } } });
  await stack.idle();
  await finishRollouts(context.hub.admin);
  await expect.poll(() => site.status()).toMatchObject({ phase: "Running", currentVersion: "1.0.0" });
  expect(stack.recorder.metrics.get("hub-installer/SkippedObjects")).toBeGreaterThan(0);

  await site.annotate({ [POLICY]: "Adopt" });
  await expect.poll(() => site.get("ConfigMap", "extra")).toMatchObject({ data: { from: "chart" } });
  await stack.idle();
  await site.patch("ConfigMap", "extra", { data: { from: "hand" } });
  await expect.poll(() => site.get("ConfigMap", "extra")).toMatchObject({ data: { from: "chart" } });
  await stack.idle();
  await site.remove("Service", "web");
  await expect.poll(() => site.get("Service", "web")).toBeDefined();

  await stack.idle();
  const writes = stack.recorder.writes.length;
  await stack.retry(controller.name);
  await stack.idle();
  expect(stack.recorder.writes).toHaveLength(writes);

  await site.patch("ConfigMap", "extra", { metadata: { finalizers: ["example.com/hold"] } });
  await site.enable("extra", false);
  await expect.poll(() => site.condition("Progressing")).toMatchObject({ reason: "OldResourceDeleteFailed" });
  await stack.idle();
  await site.patch("ConfigMap", "extra", { metadata: { finalizers: null } });
  await expect.poll(() => site.status()).toMatchObject({ phase: "Running", conditions: [{ type: "Complete" }] });

  await site.remove("MultiClusterHub", "hub");
  await expect.poll(() => site.get("MultiClusterHub", "hub")).toBeUndefined();
  await expect.poll(() => context.hub.admin.list(ConfigMaps, { namespace: site.namespace })).toEqual([]);
  expect(await site.get("Deployment", "web")).toBeUndefined();
  expect(stack.recorder.problems).toEqual([]);
});

test("the demo tells its story on the example catalogue, and every example hub installs", async () => {
  const { hub } = context;
  const lines = [];
  await demo.run({
    hub,
    say: (line) => lines.push(line),
    defer: (stop) => onTestFinished(async () => void (await stop())),
  });
  expect(lines.join("\n")).toMatch(
    /console: Unlabelled.*still "Made by hand".*managed: "Fleet console".*put back.*is Running:.*Deployment/s,
  );

  const directory = join(EXAMPLES, "hub-installer");
  expect(readdirSync(directory).sort()).toEqual(["customised.yaml", "hub.yaml"]);
  await hub.apply(...parseManifests(readFileSync(join(directory, "customised.yaml"), "utf8"), "example"));
  const namespace = "open-cluster-management";
  await expect.poll(() => hub.admin.get(ConfigMaps, { name: "backup", namespace: "hub-backup" })).toBeDefined();
  expect((await hub.admin.get(Deployments, { name: "console", namespace })).spec).toMatchObject({
    replicas: 1,
    template: { spec: { containers: [{ env: [{ name: "LOG_LEVEL", value: "debug" }] }] } },
  });
  await expect.poll(() => hub.admin.list(MultiClusterHubs)).toMatchObject([{ status: { phase: "Running" } }]);
  expect(await hub.admin.list(await hub.admin.resolve("example.hubstep.io/v1", "Report"))).toHaveLength(1);
});
