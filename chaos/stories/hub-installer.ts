import { join } from "node:path";
import controller from "../../functions/hub-installer/controller.ts";
import { InternalHubComponents, MultiClusterHubs } from "../../functions/hub-installer/resources.ts";
import { destroy } from "../../local/faults/objects.ts";
import { type Run, type Story, untouched } from "../../local/index.ts";
import { ConfigMaps, Namespaces, ServiceAccounts } from "../../shared/index.ts";

/** A cluster has one hub, so these stories share their scope and take turns. */
const namespace = "hub-components";
const ADOPTION = "installer.open-cluster-management.io/resource-adoption-policy";

const handMadeObjectsStay = untouched(
  ConfigMaps,
  ({ metadata, data }, moment) =>
    data?.from === "hand" &&
    !metadata.labels &&
    !moment.changes(MultiClusterHubs).some(({ object }) => object.metadata.annotations?.[ADOPTION] === "Adopt"),
);

function putHub(
  { admin }: Run,
  { adoption = "Strict", availabilityConfig = "High", reports = false },
): Promise<unknown> {
  const components = [
    { name: "console", enabled: true },
    { name: "reports", enabled: reports },
  ];
  const metadata = { namespace, name: "hub", annotations: { [ADOPTION]: adoption } };
  return admin.apply(MultiClusterHubs, { metadata, spec: { availabilityConfig, overrides: { components } } });
}

function makeByHand({ admin }: Run, name: string): Promise<unknown> {
  return admin.create(ConfigMaps, { metadata: { namespace, name }, data: { from: "hand" } });
}

function dataOf(run: Run, name: string): Record<string, string> | undefined {
  return run.list(ConfigMaps).find(({ metadata }) => metadata.name === name)?.data;
}

function running(run: Run, what: string, also: () => unknown): Promise<void> {
  const phase = (): unknown => run.list(MultiClusterHubs)[0]?.status?.phase;
  return run.until(`the hub runs ${what}`, () => phase() === "Running" && Boolean(also()));
}

function story(name: string, play: Story["play"]): Story {
  return {
    name,
    controller,
    settings: { catalog: join(import.meta.dirname, "catalog") },
    scope: namespace,
    ownsKey: () => true,
    resources: [MultiClusterHubs, InternalHubComponents, ConfigMaps, ServiceAccounts],
    recreatable: [InternalHubComponents],
    setUp: (admin) => admin.apply(Namespaces, { metadata: { name: namespace } }),
    play,
    invariants: [handMadeObjectsStay],
  };
}

const lifecycle = story("installer-lifecycle", async (run) => {
  run.begin();
  await putHub(run, {});
  await running(run, "two replicas", () => dataOf(run, "console")?.replicas === "2");
  await putHub(run, { availabilityConfig: "Basic" });
  await running(run, "one replica", () => dataOf(run, "console")?.replicas === "1");
  for (const hub of run.list(MultiClusterHubs)) await run.admin.delete(MultiClusterHubs, hub);
  await run.until("all is gone", () => run.list(MultiClusterHubs).length + run.list(ConfigMaps).length === 0);
});

const adoption = story("installer-adoption", async (run) => {
  await makeByHand(run, "console");
  await putHub(run, {});
  await running(run, "around a hand-made object", () => true);
  run.begin();
  await putHub(run, { adoption: "Adopt" });
  await running(run, "the adopted object", () => dataOf(run, "console")?.from === "chart");
});

const pruning = story("installer-pruning", async (run) => {
  await putHub(run, { reports: true });
  await running(run, "reports", () => run.list(ServiceAccounts).length === 1);
  run.begin();
  run.race(/^DELETE .*configmaps\/reports$/, async () => {
    await destroy(run.admin, ConfigMaps, { namespace, name: "reports" });
    await makeByHand(run, "reports");
  });
  await putHub(run, { reports: false });
  await running(run, "without reports", () => run.list(ServiceAccounts).length === 0);
});

export default [lifecycle, adoption, pruning];
