import { cpSync, globSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { readCatalog } from "../../../functions/hub-installer/catalog.ts";
import controller from "../../../functions/hub-installer/controller.ts";
import { renderAfresh } from "../../../functions/hub-installer/helm.ts";
import { withEnvironment } from "../../../functions/hub-installer/settings.ts";
import { InputError } from "../../../shared/index.ts";
import { catalogOf, configMap, crd, EXAMPLES, object, prepared, temporaryDirectory, writeFiles } from "./support.ts";

function example(files = {}) {
  const directory = temporaryDirectory();
  cpSync(join(EXAMPLES, "catalog"), directory, { recursive: true });
  return writeFiles(directory, files);
}

async function granted(catalog, verb) {
  const permissions = controller.permissions((await prepared(catalog)).settings);
  return permissions.filter(({ verbs }) => verbs.includes(verb)).map(({ resource }) => resource.plural);
}

describe("a bad catalogue fails at start-up", () => {
  const listing = (components) => ({ "catalog.yaml": `version: 1.0.0\ncomponents:\n${components}` });
  const bomb = Array.from({ length: 9 }, (_, i) => `a${i + 1}: &a${i + 1} [${Array(9).fill(`*a${i}`)}]`).join("\n");

  test.each([
    [
      "a misspelt key",
      listing("  - name: console\n    enabeld: true"),
      /catalog.yaml:4: components.0.enabeld: unknown/,
    ],
    ["a repeated name", listing("  - {name: backup, enabled: true}\n".repeat(2)), /yaml:4: .*backup is listed twice/],
    ["a path for a name", listing("  - {name: ../up, enabled: true}"), /yaml:3: components.0.name: must be lowercase/],
    ["a missing chart", listing("  - {name: absent, enabled: true}"), /absent has no chart: .*Chart.yaml is missing/],
    ["a numeric version", { "catalog.yaml": "version: 1.10\ncomponents: []" }, /yaml:1: version: .*in quotes/],
    ["a chart with no version", { "charts/backup/Chart.yaml": "name: backup" }, /backup\/Chart.yaml:1: version/],
    ["broken YAML", { "crds/a.yaml": "a: 1\n b: [" }, /crds\/a.yaml:2: /],
    ["another kind among CRDs", { "crds/a.json": JSON.stringify(configMap("a")) }, /ConfigMap a is not a CustomRes/],
    [
      "a CRD twice",
      { "crds/z.yaml": JSON.stringify(crd("Report", "example.hubstep.io")) },
      /is also in .*reports.yaml/,
    ],
    ["an incomplete CRD", { "crds/a.yaml": JSON.stringify(crd("A", "a.io", { names: {} })) }, /as.a.io: spec.names/],
    ["runaway aliases", { "roles/a.yaml": `a0: &a0 x\n${bomb}` }, /roles\/a.yaml: .*more than 1000000 values/],
  ])("%s", async (_, files, message) => {
    const error = await prepared(example(files)).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(message);
  });

  test("none at all", async () => {
    await expect(prepared(undefined)).rejects.toThrow(/needs a catalogue: pass --catalog DIR/);
    const gone = example();
    rmSync(gone, { recursive: true });
    await expect(prepared(gone)).rejects.toThrow(/does not exist/);
  });
});

test("a catalogue with CRLF, a BOM, comments and blank lines gives the same objects and permissions", async () => {
  const [clean, saved] = [example(), example()];
  for (const file of globSync(`${saved}/**/*.yaml`)) {
    writeFileSync(file, `\uFEFF# Saved on Windows\n${readFileSync(file, "utf8")}\n\n`.replaceAll("\n", "\r\n"));
  }
  async function meaning(directory) {
    const { settings, assets } = await prepared(directory);
    const { version, components, crds, roles } = await readCatalog(directory);
    const charts = components.map((chart) => renderAfresh(assets.helm, chart, { namespace: "a", values: {} }));
    const listed = components.map(({ name, enabled, kinds }) => [name, enabled, kinds]);
    return [version, listed, settings.kinds, crds.read(), roles.read(), await Promise.all(charts)];
  }
  expect(await meaning(saved)).toEqual(await meaning(clean));
});

describe("permissions", () => {
  test("cover the catalogue's kinds and no others, and never delete a CRD", async () => {
    expect((await granted(example(), "delete")).join(" ")).toBe(
      "clusterroles configmaps deployments internalhubcomponents namespaces networkpolicies reports serviceaccounts services",
    );
    const plain = catalogOf({ app: [configMap("a")] });
    for (const verb of ["escalate", "bind", "*"]) expect(await granted(plain, verb)).toEqual([]);
  });

  test("cover kinds behind a condition, in a chart that does not render yet, and with an irregular plural", async () => {
    const charts = {
      hidden: ["{{ if .Values.never }}\napiVersion: networking.k8s.io/v1\nkind: Ingress\n{{ end }}"],
      failing: ['apiVersion: batch/v1\nkind: "CronJob"\nmetadata: {name: {{ required "later" .Values.name }} }'],
      irregular: [object("zoo.example.com/v1", "Mouse", "a")],
    };
    const mice = crd("Mouse", "zoo.example.com", { names: { kind: "Mouse", plural: "mice" } });
    const files = {
      "crds/mice.yaml": JSON.stringify(mice),
      "charts/failing/charts/packed.tgz": gzipSync("\0\0apiVersion: apps/v1\nkind: StatefulSet\n"),
    };
    expect(await granted(catalogOf(charts, { files }), "create")).toEqual(
      expect.arrayContaining(["ingresses", "cronjobs", "mice", "statefulsets"]),
    );
  });
});

test("images come from OPERAND_IMAGE_ variables, or else from RELATED_IMAGE_ ones", () => {
  const settings = controller.settings.parse({ images: { kept: "k" } });
  const env = { RELATED_IMAGE_B: "b", TEMPLATE_OVERRIDE_CPU_LIMIT: "1" };
  expect(withEnvironment(settings, env)).toMatchObject({ images: { b: "b" }, templateOverrides: { cpu_limit: "1" } });
  expect(withEnvironment(settings, { ...env, OPERAND_IMAGE_MY_A: "a" }).images).toEqual({ kept: "k", my_a: "a" });
});
