import { globSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { crdsFor, referenceDirectory } from "../../../bench/crds.ts";
import { ClusterManagementAddOns, ManagedClusterAddOns } from "../../../functions/addons/api/addon.ts";
import { ManifestWorks } from "../../../functions/addons/api/work.ts";
import addons from "../../../functions/addons/controller.ts";
import { addClusters, schedule } from "../../../local/fleet.ts";
import { deploy, LocalHub } from "../../../local/index.ts";
import { startWorkAgent } from "../../../local/work-agent.ts";
import { canonicalJson, isRecord } from "../../../shared/index.ts";

const IGNORED = new Set([
  "uid",
  "resourceVersion",
  "creationTimestamp",
  "managedFields",
  "lastTransitionTime",
  "message",
]);

/** Drops what parity does not cover: wording, order of manifests and conditions, empty objects, and our own annotations. */
function essence(value, field = "") {
  if (Array.isArray(value)) {
    const items = value.map((item) => essence(item));
    return ["manifests", "conditions"].includes(field)
      ? items
          .map(canonicalJson)
          .sort()
          .map((text) => JSON.parse(text))
      : items;
  }
  if (!isRecord(value)) return value;
  const entries = Object.entries(value)
    .filter(([key]) => !IGNORED.has(key) && !key.startsWith("hubstep.io/"))
    .map(([key, each]) => [key, essence(each, key)]);
  return Object.fromEntries(entries.filter(([, each]) => !isRecord(each) || Object.keys(each).length > 0));
}

const cases = referenceDirectory ? globSync(`${referenceDirectory}/parity/*.json`) : [];
if (cases.length === 0) test.skip("the recorded cases are not beside this checkout", () => undefined);

test.for(cases.map((file) => [basename(file), file]))("%s yields what upstream wrote", async ([, file]) => {
  const { given, observed } = JSON.parse(readFileSync(file, "utf8"));
  const objects = [...given, ...Object.values(observed)];
  const versions = Object.fromEntries(objects.map(({ kind, apiVersion }) => [kind, apiVersion.split("/")[1]]));
  const hub = await LocalHub.start({ crds: crdsFor(addons.resources, versions) });
  onTestFinished(() => hub.stop());
  await addClusters(hub.admin, ["edge-1"]);
  await schedule(hub.admin, "all", ["edge-1"]);
  await hub.apply(...given);
  const agent = await startWorkAgent(hub);
  onTestFinished(agent.stop);
  const settings = { addons: await addons.propose({ hub: hub.admin, settings: addons.settings.parse({}) }) };
  const stack = await deploy(hub, { controllers: [addons], settings });
  onTestFinished(() => stack.stop());
  const actual = async () => ({
    addon: await hub.admin.get(ManagedClusterAddOns, observed.addon.metadata),
    work: { ...(await hub.admin.get(ManifestWorks, observed.work.metadata)), status: {} },
    management: await hub.admin.get(ClusterManagementAddOns, observed.management.metadata),
  });
  await expect.poll(async () => essence(await actual())).toEqual(essence(observed));
});
