import assert from "node:assert/strict";
import { after, test } from "node:test";
import { ConfigMaps, objectSchema, readYamlFile } from "hubstep";
import { deploy, LocalHub, waitFor } from "hubstep/testing";
import controller, { Banners } from "./controller.ts";

const hub = await LocalHub.start({ crds: [await readYamlFile("crd.yaml", objectSchema)] });
after(() => hub.stop());

test("a banner shows, is repaired, and ends on time", async (t) => {
  const settings = { banners: { prefix: "Notice: " } };
  const stack = await deploy(hub, { controllers: [controller], settings, tuning: { batchSeconds: 0 } });
  t.after(() => stack.stop());
  const metadata = { namespace: "default", name: "upgrade" };
  const read = () => hub.admin.get(ConfigMaps, metadata);

  const spec = { text: "Upgrade tonight", until: "2100-01-01T00:00:00Z" };
  const banner = await hub.admin.create(Banners, { metadata, spec });
  const shown = await waitFor("the ConfigMap", read);
  assert.equal(shown.data?.text, "Notice: Upgrade tonight");

  await hub.admin.patch(ConfigMaps, shown, { data: { text: "Defaced" } });
  await waitFor("the repair", async () => (await read())?.data?.text === shown.data?.text);

  const until = new Date(Date.now() + 2000);
  await hub.admin.patch(Banners, banner, { spec: { until } });
  await waitFor("the end", async () => !(await read()));
  assert.ok(new Date() >= until);

  await stack.idle();
  assert.deepEqual(stack.recorder.problems, []);
});
