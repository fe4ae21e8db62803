import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { PREFIX } from "../../functions/hub-installer/annotations.ts";
import controller from "../../functions/hub-installer/controller.ts";
import { dig, parseManifests } from "../../functions/hub-installer/manifests.ts";
import { SKIPPED } from "../../functions/hub-installer/notices.ts";
import { NAME_LABEL } from "../../functions/hub-installer/ownership.ts";
import { type MultiClusterHub, MultiClusterHubs, WholeDeployments } from "../../functions/hub-installer/resources.ts";
import { ConfigMaps, Deployments, findCondition, type Hub, isConflict, timestamp } from "../../shared/index.ts";
import { deploy } from "../deploy.ts";
import { waitFor } from "../wait.ts";
import type { Demo, DemoContext } from "./demo.ts";

const EXAMPLES = join(import.meta.dirname, "../../examples");
const namespace = "open-cluster-management";
const HUB = { name: "multiclusterhub", namespace };
const CONSOLE = { name: "console", namespace };

/** Stands in for the Deployment controller and kubelets, which a throwaway hub lacks: every rollout succeeds. */
export async function finishRollouts(admin: Hub): Promise<void> {
  for (const deployment of await admin.list(WholeDeployments, { labels: { [NAME_LABEL]: true } })) {
    const { generation } = deployment.metadata;
    if (deployment.status?.observedGeneration === generation) continue;
    const replicas = Number(dig(deployment, "spec", "replicas"));
    const available = { type: "Available", status: "True", reason: "MinimumReplicasAvailable" };
    const status = {
      observedGeneration: generation,
      ...{ replicas, updatedReplicas: replicas, readyReplicas: replicas, availableReplicas: replicas },
      conditions: [{ ...available, lastTransitionTime: timestamp(Date.now()) }],
    };
    await admin.updateStatus(WholeDeployments, { ...deployment, status }).catch((error: unknown) => {
      if (!isConflict(error)) throw error;
    });
  }
}

async function run({ hub, say, defer }: DemoContext): Promise<void> {
  const { admin } = hub;
  const settings = { [controller.name]: { catalog: join(EXAMPLES, "catalog") } };
  const stack = await deploy(hub, { controllers: [controller], settings });
  defer(() => stack.stop());
  const kubelets = setInterval(() => finishRollouts(admin).catch(() => undefined), 200);
  defer(() => clearInterval(kubelets));
  const title = async (): Promise<unknown> => (await admin.get(ConfigMaps, CONSOLE))?.data?.TITLE;
  const edit = (spec: object): Promise<unknown> =>
    admin.apply(MultiClusterHubs, {
      metadata: { ...HUB, annotations: { [`${PREFIX}resource-adoption-policy`]: "Adopt" } },
      spec,
    });
  const running = (also: () => Promise<boolean>): Promise<MultiClusterHub> =>
    waitFor("the hub to run", async () => {
      const current = (await also()) && (await admin.get(MultiClusterHubs, HUB));
      return current && current.status?.phase === "Running" && current;
    });

  const file = join(EXAMPLES, "hub-installer/hub.yaml");
  const manifests = parseManifests(await readFile(file, "utf8"), file);
  await hub.apply(...manifests.filter(({ kind }) => kind === "Namespace"));
  await admin.create(ConfigMaps, { metadata: CONSOLE, data: { TITLE: "Made by hand" } });
  say("A team made ConfigMap console by hand. The catalogue's console chart renders one of the same name.");

  await hub.apply(...manifests);
  const { status } = await running(async () => true);
  say(
    `\n1. Create a MultiClusterHub. It is ${status?.phase} at ${status?.currentVersion}, and its status names a skip:`,
  );
  say(`   ${findCondition(status?.conditions, SKIPPED)?.message}`);
  say(`   The title is still "${await title()}".`);

  await edit({});
  await running(async () => (await title()) === "Fleet console");
  say(`\n2. Set the adoption policy to Adopt. The ConfigMap is labelled and managed: "${await title()}".`);

  await admin.apply(ConfigMaps, { metadata: CONSOLE, data: { TITLE: "Edited" } });
  await running(async () => (await title()) === "Fleet console");
  say(`\n3. Edit the title by hand. It is put back: "${await title()}".`);

  await edit({ overrides: { components: [{ name: "console", enabled: false }] } });
  await waitFor("the console to go", async () => !(await admin.get(Deployments, CONSOLE)));
  await stack.idle();
  const after = await running(async () => (await title()) === undefined);
  say(`\n4. Disable the console. What the inventory lists for it is deleted, and the hub is ${after.status?.phase}:`);
  for (const { verb, object } of stack.recorder.writes) if (verb === "delete") say(`   ${object}`);
}

export default { controller, inspect: "describe multiclusterhub -n open-cluster-management", run } satisfies Demo;
