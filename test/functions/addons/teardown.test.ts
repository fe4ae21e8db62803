import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { ClusterManagementAddOns, ManagedClusterAddOns } from "../../../functions/addons/api/addon.ts";
import { ManagedClusters } from "../../../functions/addons/api/cluster.ts";
import { AddOnDeploymentConfigs, AddOnTemplates } from "../../../functions/addons/api/config.ts";
import { ManifestWorks } from "../../../functions/addons/api/work.ts";
import { addClusters, applyManagement, applyTemplate, schedule, templateConfig } from "../../../local/fleet.ts";
import { findProgram } from "../../../local/index.ts";
import { observe } from "../../../local/observe.ts";
import { httpTransport } from "../../../shared/hub/transport.ts";
import { movableClock, useFleet } from "./support.ts";

const fleet = useFleet({ clusters: 20, shared: false });
const [first] = fleet.clusters;
const isHook = ({ metadata }) => metadata.name.endsWith("pre-delete");
const remove = async (resource, name, namespace = undefined) =>
  fleet.admin.delete(resource, await fleet.admin.get(resource, { name, namespace }));

/** Installs an add-on with a hook. `hooked` gains each cluster whose hook completes. */
async function install(name, clusters, options = {}) {
  await schedule(fleet.admin, name, clusters);
  await applyTemplate(fleet.admin, name, { hook: true });
  await fleet.admin.apply(AddOnDeploymentConfigs, {
    metadata: { namespace: "default", name },
    spec: { agentInstallNamespace: "moved" },
  });
  const config = {
    group: AddOnDeploymentConfigs.group,
    resource: AddOnDeploymentConfigs.plural,
    namespace: "default",
    name,
  };
  await applyManagement(fleet.admin, name, {
    placements: [{ name, rolloutStrategy: options.strategy }],
    configs: [templateConfig(name), config],
  });
  const stack = await fleet.start(options);
  await expect.poll(() => fleet.ready(name)).toBe(clusters.length);
  await stack.idle();
  const hooked = new Set();
  const works = await observe(fleet.hub, ManifestWorks, (work) => {
    const done =
      work?.metadata.name === `addon-${name}-pre-delete` && JSON.stringify(work.status ?? "").includes("JobComplete");
    if (done && work.spec.workload.manifests[0].metadata.namespace === "moved") hooked.add(work.metadata.namespace);
  });
  onTestFinished(works.stop);
  async function gone() {
    await expect.poll(async () => [await fleet.installed(name), await fleet.works(name)]).toEqual([[], []]);
  }
  return { stack, hooked, gone };
}

async function deleteEverything(name) {
  await remove(AddOnTemplates, name);
  await remove(AddOnDeploymentConfigs, name, "default");
  await remove(ClusterManagementAddOns, name);
}

test("every hook runs though the add-on, template and config went while hubstep was down, and it is killed half-way", async () => {
  const { stack, hooked, gone } = await install("down", fleet.clusters);
  await stack.stop();
  fleet.answers.set("down", ({ metadata }) => (metadata.namespace < fleet.clusters[10] ? "succeed" : "silent"));
  await deleteEverything("down");
  const second = await fleet.start();
  await expect.poll(() => fleet.installed("down")).toHaveLength(10);
  await second.stop();
  fleet.answers.delete("down");
  fleet.agent.revisit();
  await fleet.start();
  await gone();
  expect(hooked.size).toBe(20);
});

test("a foreground deletion runs the hook", async () => {
  const { hooked, gone } = await install("fore", [first]);
  await remove(AddOnTemplates, "fore");
  const path = `/apis/${await fleet.admin.apiVersion(ClusterManagementAddOns)}/clustermanagementaddons/fore`;
  await httpTransport(fleet.hub.connection)({ method: "DELETE", path, body: '{"propagationPolicy":"Foreground"}' });
  await gone();
  expect([...hooked]).toEqual([first]);
});

test("an add-on that waits for its rollout slot still runs its hook", async () => {
  const clusters = fleet.clusters.slice(0, 2);
  const { hooked, gone } = await install("waiting", clusters, {
    strategy: { type: "Progressive", progressive: { maxConcurrency: 1 } },
  });
  fleet.answers.set("waiting", (work) => (isHook(work) ? "succeed" : "silent"));
  await applyTemplate(fleet.admin, "waiting", { hook: true, image: "example.com/agent:2" });
  await expect.poll(() => fleet.condition("waiting", "Configured", clusters[1])).toMatchObject({ status: "False" });
  await expect.poll(() => remove(ClusterManagementAddOns, "waiting")).toBeUndefined();
  await gone();
  expect(hooked.size).toBe(2);
});

test("a failed hook is reported, and run again after a growing pause", async () => {
  const clock = movableClock();
  const { stack, hooked, gone } = await install("flaky", [first], { clock });
  const runs = new Set();
  fleet.answers.set("flaky", ({ metadata }) => (runs.add(metadata.uid).size <= 2 ? "fail" : "succeed"));
  const pass = async (seconds) => {
    clock.advance(seconds);
    await stack.retry("addons", `addon/flaky/${first}`);
    await stack.idle();
  };
  const failed = (attempt) => ({ status: "False", message: expect.stringContaining(`failed (attempt ${attempt})`) });
  await deleteEverything("flaky");
  await expect.poll(() => fleet.condition("flaky", "HookManifestCompleted")).toMatchObject(failed(1));
  await pass(10);
  await expect.poll(() => fleet.condition("flaky", "HookManifestCompleted")).toMatchObject(failed(2));
  await pass(10);
  expect(runs.size).toBe(2);
  await pass(1800);
  await gone();
  expect([runs.size, hooked.size]).toEqual([3, 1]);
  expect((await fleet.events("flaky")).map(({ reason }) => reason)).toEqual(["HookFailed", "HookFailed"]);
  expect(stack.recorder.metrics.get("addons/TeardownsStuck")).toBeGreaterThan(0);
});

test("deleting the cluster frees an add-on whose hook cannot run", async () => {
  await addClusters(fleet.admin, ["doomed"]);
  const { gone } = await install("orphan", ["doomed"]);
  fleet.answers.set("orphan", () => "silent");
  await deleteEverything("orphan");
  await expect
    .poll(() => fleet.condition("orphan", "HookManifestCompleted", "doomed"))
    .toMatchObject({ status: "False" });
  await remove(ManagedClusters, "doomed");
  await gone();
  expect(await fleet.events("orphan")).toMatchObject([{ reason: "HookSkipped" }]);
});

test("the finalizer of an add-on that another controller deploys is left to it", async () => {
  const finalizers = ["addon.open-cluster-management.io/addon-pre-delete"];
  await fleet.admin.create(ManagedClusterAddOns, {
    metadata: { name: "theirs", namespace: "default", finalizers },
    spec: {},
  });
  await remove(ManagedClusterAddOns, "theirs", "default");
  await (await fleet.start()).idle();
  expect((await fleet.addon("theirs", "default")).metadata.finalizers).toEqual(finalizers);
});

test("the example installs, and kubectl delete -f tears it down through its hook", async () => {
  const program = await findProgram("kubectl");
  const flags = ["--kubeconfig", fleet.hub.kubeconfig, "--cache-dir", fleet.hub.directory];
  const kubectl = (verb) => promisify(execFile)(program, [verb, ...flags, "-f", "examples/addons/log-shipper.yaml"]);
  const hooked = new Set();
  fleet.answers.set("log-shipper", (work) => void (isHook(work) && hooked.add(work.metadata.namespace)));
  await schedule(fleet.admin, "edge", fleet.clusters.slice(0, 3));
  await fleet.start();
  await kubectl("apply");
  await expect.poll(() => fleet.ready("log-shipper")).toBe(3);
  await kubectl("delete");
  await expect.poll(() => fleet.installed("log-shipper")).toEqual([]);
  expect(hooked.size).toBe(3);
});
