import { generateKeyPairSync } from "node:crypto";
import { globSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { afterAll, expect, test } from "vitest";
import { loadConfig } from "../../infra/config.ts";
import { configurationPage } from "../../infra/reference.ts";
import { DEFAULT_TUNING } from "../../shared/queues/topology.ts";

const root = join(import.meta.dirname, "../..");
const directory = mkdtempSync(join(tmpdir(), "hubstep-config-"));
afterAll(() => rmSync(directory, { recursive: true }));
const names = ({ controllers }) => controllers.map(({ controller }) => controller.name);

function load(text, options = {}) {
  const file = join(directory, "c.yaml");
  writeFileSync(file, text);
  return loadConfig({ file, ...options });
}

test("no file, an empty one and empty sections all give the defaults", async () => {
  for (const config of [
    await loadConfig(),
    await load(""),
    await load("controllers:\n  addons:\ntuning:\nalarms:\n"),
  ]) {
    expect([config.name, names(config), config.tuning]).toEqual(["hubstep", ["addons"], DEFAULT_TUNING]);
  }
});

test("flags choose among the controllers, and override single settings", async () => {
  const text = "controllers:\n  addons: { graceSeconds: 5, managerNamespace: a }\n  propagation:\n";
  expect(names(await load(text))).toEqual(["addons", "propagation"]);
  const config = await load(text, { only: ["addons"], overrides: { addons: { graceSeconds: 9 } } });
  expect(config.controllers).toMatchObject([{ settings: { graceSeconds: 9, managerNamespace: "a" } }]);
});

const hub = "hub:\n  server: https://hub.example.com\n";

test.each([
  ["hub:\n  server: http://hub.example.com\n", "c.yaml:2: hub.server: expected an https URL"],
  ["hub:\n  server: https://me:hunter2@hub.example.com\n", "c.yaml:2: hub.server: must hold no credentials"],
  [`${hub}  insecureSkipTLSVerify: true\n`, "c.yaml:3: hub.insecureSkipTLSVerify: unknown field"],
  [`${hub}  authentication: eks\n`, "c.yaml:1: hub.eksCluster: give this if"],
  [`${hub}  caFile: absent.pem\n`, "c.yaml:3: hub.caFile: ENOENT"],
  [`${hub}  caData: aHVudGVyMg==\n`, "c.yaml:3: hub.caData: holds no PEM certificate"],
  ["name: Prod\n", "c.yaml:1: name: expected 2 to 30 lowercase"],
  ["tuning:\n  batchSize: 11\n", "c.yaml:2: tuning.batchSize: Too big"],
  ["network:\n  vpcId: vpc-01234567\n  subnetIds:\n    - nope\n", "c.yaml:4: network.subnetIds.0: expected an ID"],
  ["controllers:\n  adons:\n", 'c.yaml:2: controllers.adons: unknown controller "adons": choose from addons'],
  ["controllers:\n  addons:\n    graceSeconds: soon\n", "c.yaml:3: controllers.addons.graceSeconds: Invalid input"],
  ["controllers:\n  addons: true\n", "c.yaml:2: controllers.addons: Invalid input"],
  ["modules: [absent.mjs]\n", "cannot load "],
])("%j is refused", async (text, message) => {
  const error = await load(text).catch((error) => error);
  expect(error.message).toContain(message);
  expect(error.message).not.toContain("hunter2");
});

test("a controller may not take the name of one of the runtime's accounts", async () => {
  writeFileSync(join(directory, "rotator.mjs"), 'export default { name: "rotator", reconcile() {} };');
  await expect(load("modules: [rotator.mjs]")).rejects.toThrow("the name rotator is reserved");
});

test("a private key beside the authority's certificate is left out", async () => {
  const key = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem" });
  writeFileSync(join(directory, "ca.pem"), `${key}${rootCertificates[0]}\n`.replaceAll("\n", "\r\n"));
  const { ca } = (await load(`${hub}  caFile: ca.pem\n`)).hub;
  expect(ca.replace(/\s/g, "")).toBe(rootCertificates[0].replace(/\s/g, ""));
});

test("the examples load, and the same when saved on Windows", async () => {
  const files = globSync(join(root, "examples/*.yaml"));
  expect(files.length).toBeGreaterThan(1);
  for (const file of files) {
    const windows = await load(`\ufeff${readFileSync(file, "utf8")}\n\n`.replaceAll("\n", "\r\n"));
    expect({ ...windows, file }).toEqual(await loadConfig({ file }));
  }
});

test("docs/configuration.md is current: npm run docs rewrites it", async () => {
  expect(readFileSync(join(root, "docs/configuration.md"), "utf8")).toBe(await configurationPage());
});
