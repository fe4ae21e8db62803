import { describe, expect, test } from "vitest";
import { ManagedClusters } from "../../../functions/addons/api/cluster.ts";
import { AddOnDeploymentConfigs, AddOnTemplates } from "../../../functions/addons/api/config.ts";
import { ManifestWorks } from "../../../functions/addons/api/work.ts";
import { specHash } from "../../../functions/addons/spec-hash.ts";
import { addClusters, applyManagement, applyTemplate, schedule, templateConfig } from "../../../local/fleet.ts";
import { MIXED, useFleet } from "./support.ts";

const fleet = useFleet({ versions: MIXED });
const configMap = (name, text) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace: "agents" },
  data: { text },
});
const deploymentConfig = (name) => ({
  group: AddOnDeploymentConfigs.group,
  resource: AddOnDeploymentConfigs.plural,
  namespace: "default",
  name,
});

async function install(name, template = {}, { configs = undefined, clusters = fleet.clusters.slice(0, 1) } = {}) {
  await schedule(fleet.admin, name, clusters);
  await applyTemplate(fleet.admin, name, template);
  await applyManagement(fleet.admin, name, { placements: [{ name }], configs });
  await expect.poll(() => fleet.ready(name)).toBe(clusters.length);
  await fleet.stack.idle();
  return fleet.works(name);
}

test("an add-on takes four writes to install, three to upgrade and none to resync", async () => {
  const writes = () => fleet.stack.recorder.writes.filter(({ key }) => key === `addon/cost/${fleet.clusters[0]}`);
  const since = (count) =>
    writes()
      .slice(count)
      .map(({ verb, object, subresource = "" }) => `${verb} ${object.split(" ")[0]} ${subresource}`.trim());
  const status = "update ManagedClusterAddOn status";
  await install("cost", { hook: true }, { clusters: fleet.clusters });
  expect(since(0)).toEqual(["create ManagedClusterAddOn", status, "create ManifestWork", status]);
  const hash = specHash(await applyTemplate(fleet.admin, "cost", { hook: true, image: "example.com/agent:2" }));
  await expect.poll(() => fleet.ready("cost", hash)).toBe(3);
  await fleet.stack.idle();
  expect(since(4)).toEqual([status, "update ManifestWork", status]);
  const before = fleet.stack.recorder.writes.length;
  fleet.stack.watcher.resync();
  await fleet.stack.idle();
  expect(fleet.stack.recorder.writes.slice(before)).toEqual([]);
  expect(fleet.stack.recorder.problems).toEqual([]);
});

test("a variable arrives as the text that it holds", async () => {
  const value = 'a "quoted" \\ {{CLUSTER_NAME}} }} $& \n second line';
  await fleet.admin.apply(AddOnDeploymentConfigs, {
    metadata: { namespace: "default", name: "text" },
    spec: { customizedVariables: [{ name: "TEXT", value }] },
  });
  const [work] = await install(
    "text",
    { extra: [configMap("text", "<{{TEXT}}|{{UNKNOWN}}|{{open")] },
    { configs: [templateConfig("text"), deploymentConfig("text")] },
  );
  expect(work.spec.workload.manifests[2].data.text).toBe(`<${value}||{{open`);
});

describe("bad input names its cause and leaves the running Work alone", () => {
  const broken = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "broken" },
    spec: { template: { spec: {} } },
  };
  test.for([
    [
      "broken",
      "manifest 3 of AddOnTemplate broken: spec.template.spec.containers",
      (name) => applyTemplate(fleet.admin, name, { extra: [broken] }),
    ],
    [
      "huge",
      "ConfigMap big is too large",
      (name) => applyTemplate(fleet.admin, name, { extra: [configMap("big", "x".repeat(600_000))] }),
    ],
    [
      "deleted",
      "AddOnTemplate deleted does not exist",
      async (name) => fleet.admin.delete(AddOnTemplates, await fleet.admin.get(AddOnTemplates, { name })),
    ],
    [
      "unconfigured",
      "AddOnDeploymentConfig default/nope does not exist",
      (name) =>
        applyManagement(fleet.admin, name, {
          placements: [{ name }],
          configs: [templateConfig(name), deploymentConfig("nope")],
        }),
    ],
  ])("%s", async ([name, cause, spoil]) => {
    const before = await install(name, { hook: true });
    await spoil(name);
    await expect
      .poll(() => fleet.condition(name, "ManifestApplied"))
      .toMatchObject({ status: "False", reason: "ManifestWorkApplyFailed", message: expect.stringContaining(cause) });
    await fleet.stack.idle();
    expect(await fleet.works(name)).toEqual(before);
    expect((await fleet.addon(name)).metadata.finalizers).toHaveLength(1);
    await applyTemplate(fleet.admin, name, { hook: true });
    await applyManagement(fleet.admin, name, { placements: [{ name }] });
    await expect.poll(() => fleet.condition(name, "ManifestApplied")).toMatchObject({ status: "True" });
    expect(await fleet.works(name)).toEqual(before);
  });
});

test("large templates are split, manifests stay in their Work, and an emptied Work goes", async () => {
  const [a, b, c] = ["a", "b", "c"].map((name) => configMap(name, name.repeat(250_000)));
  const layout = async () =>
    (await fleet.works("split")).map(({ metadata, spec }) => [
      metadata.name.at(-1),
      spec.workload.manifests.map((each) => each.metadata.name).join(),
    ]);
  await install("split", { extra: [a, b, c] });
  expect(await layout()).toEqual([
    ["0", "agent,agent,a"],
    ["1", "b"],
    ["2", "c"],
  ]);
  await applyTemplate(fleet.admin, "split", { extra: [c] });
  await expect.poll(layout).toEqual([
    ["0", "agent,agent"],
    ["2", "c"],
  ]);
});

describe("another's Work with the add-on's label counts towards its progress", () => {
  const [namespace] = fleet.clusters;
  const addCompanion = (name) =>
    fleet.admin.create(ManifestWorks, {
      metadata: { namespace, name: `beside-${name}`, labels: { "open-cluster-management.io/addon-name": name } },
      spec: {},
    });

  test("when it comes later, though a lone Work is read by name", async () => {
    await install("later");
    const lists = (await fleet.hub.audit()).filter(
      ({ verb, uri }) => verb === "list" && /namespaces.*manifestworks.*%3Dlater/.test(uri),
    );
    expect(lists).toEqual([]);
    await addCompanion("later");
    await expect.poll(() => fleet.condition("later", "Progressing")).toMatchObject({ status: "True" });
  });

  test("when it was there first", async () => {
    await addCompanion("first");
    await fleet.stack.idle();
    await schedule(fleet.admin, "first", [namespace]);
    await applyTemplate(fleet.admin, "first");
    await applyManagement(fleet.admin, "first", { placements: [{ name: "first" }] });
    await expect.poll(() => fleet.condition("first", "Available")).toMatchObject({ status: "True" });
    await fleet.stack.idle();
    expect(await fleet.condition("first", "Progressing")).toMatchObject({ status: "True" });
  });
});

test("an edited or deleted Work is put right", async () => {
  const [work] = await install("drift");
  fleet.answers.set("drift", () => "silent");
  await fleet.admin.update(ManifestWorks, { ...work, spec: { workload: { manifests: [configMap("other", "")] } } });
  await expect.poll(async () => (await fleet.works("drift"))[0].spec).toEqual(work.spec);
  await fleet.admin.delete(ManifestWorks, (await fleet.works("drift"))[0]);
  await expect.poll(async () => (await fleet.works("drift"))[0]?.spec).toEqual(work.spec);
});

test("a Work that has only lost a field is put right, without a word from its agent", async () => {
  const [work] = await install("trimmed");
  fleet.answers.set("trimmed", () => "silent");
  await fleet.admin.patch(ManifestWorks, work, { spec: { manifestConfigs: null } });
  await expect.poll(async () => (await fleet.works("trimmed"))[0].spec).toEqual(work.spec);
});

test("a cluster's registries annotation reaches its Work, and its health stands still while it is unreachable", async () => {
  await addClusters(fleet.admin, ["remote"]);
  await install("mirror", {}, { clusters: ["remote"] });
  const conditions = (status) => [
    {
      type: "ManagedClusterConditionAvailable",
      status,
      reason: "Lease",
      message: "",
      lastTransitionTime: "2027-01-01T00:00:00Z",
    },
  ];
  const cluster = await fleet.admin.updateStatus(ManagedClusters, {
    ...(await fleet.admin.get(ManagedClusters, { name: "remote" })),
    status: { conditions: conditions("Unknown") },
  });
  fleet.answers.set("mirror", () => "fail");
  const annotations = {
    "open-cluster-management.io/image-registries": '{"registries":[{"source":"example.com","mirror":"near.example"}]}',
  };
  const annotated = await fleet.admin.patch(ManagedClusters, cluster, { metadata: { annotations } });
  await expect.poll(() => fleet.running("mirror", "near.example/agent:1")).toEqual(["remote"]);
  await fleet.stack.idle();
  expect(await fleet.condition("mirror", "Available", "remote")).toMatchObject({ status: "True" });
  await fleet.admin.updateStatus(ManagedClusters, { ...annotated, status: { conditions: conditions("True") } });
  await expect
    .poll(() => fleet.condition("mirror", "Available", "remote"))
    .toMatchObject({ status: "False", reason: "ProbeUnavailable" });
});

test("a Work that another manager wrote for the current configs stays until the next change", async () => {
  const [work] = await install("takeover");
  const { "hubstep.io/rendered": _, ...annotations } = work.metadata.annotations;
  const theirs = { ...work.spec, workload: { manifests: work.spec.workload.manifests.toReversed() } };
  await fleet.admin.update(ManifestWorks, { ...work, metadata: { ...work.metadata, annotations }, spec: theirs });
  await fleet.stack.retry("addons");
  await fleet.stack.idle();
  expect((await fleet.works("takeover"))[0].spec).toEqual(theirs);
  await applyTemplate(fleet.admin, "takeover", { image: "example.com/agent:2" });
  await expect.poll(() => fleet.running("takeover", "example.com/agent:2")).toHaveLength(1);
});
