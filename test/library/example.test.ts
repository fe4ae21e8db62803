import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { LocalHub } from "../../local/index.ts";
import { ConfigMaps, objectSchema, readYamlFile } from "../../shared/index.ts";
import { hubstep } from "../cli/hubstep.ts";

// The example's own test runs against the installed package, in `npm run check-package`.
const cwd = join(import.meta.dirname, "../../examples/banners");
const manifest = (name) => readYamlFile(join(cwd, name), objectSchema);
let hub: LocalHub;

beforeAll(async () => {
  hub = await LocalHub.start({ crds: [await manifest("crd.yaml")] });
  await hub.apply(await manifest("banner.yaml"));
});
afterAll(() => hub?.stop());

const env = { NODE_OPTIONS: "--conditions=hubstep-source" };
const run = (...args) => hubstep([...args, "--kubeconfig", hub.kubeconfig], { cwd, env });

test("the example gets plan and explain without more code, and leaves another's ConfigMap alone", async () => {
  const plan = await run("plan");
  expect(plan).toMatchObject({ code: 1, stdout: expect.stringContaining("create ConfigMap default/upgrade") });
  expect(plan.stdout).toContain("Notice: Upgrade tonight");

  await hub.admin.create(ConfigMaps, { metadata: { namespace: "default", name: "upgrade" } });
  const { stdout } = await run("explain", "banner/upgrade", "-n", "default");
  expect(stdout).toContain("Waiting: the ConfigMap upgrade belongs to something else.");
  expect(stdout).not.toContain("Upgrade tonight");
});
