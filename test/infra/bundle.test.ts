import { cpSync, globSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readCatalog } from "../../functions/hub-installer/catalog.ts";
import { withBundle } from "../../infra/bundle.ts";
import { loadConfig } from "../../infra/config.ts";
import { controllerEntry } from "../../infra/entries.ts";
import { catalogOf, clusterRole, configMap, temporaryDirectory } from "../functions/hub-installer/support.ts";

test("a bundle holds the whole catalogue, and nothing that lies beside it", async () => {
  const strays = ["admin.kubeconfig", "hubstep.yaml", "roles/key.pem", "charts/unlisted/Chart.yaml"];
  const files = {
    "roles/more/a.YML": JSON.stringify(clusterRole("a")),
    ...Object.fromEntries(strays.map((path) => [path, "private"])),
  };
  const catalog = catalogOf({ app: [configMap("app")] }, { files });
  const { controllers } = await loadConfig({ values: { controllers: { "hub-installer": { catalog } } } });
  const { directories } = controllerEntry(controllers[0], { server: "https://hub.example.com" });
  const copy = temporaryDirectory();
  withBundle({ entry: "", directories }, (bundle) => cpSync(join(bundle, "assets/0"), copy, { recursive: true }));
  const shipped = globSync("**", { cwd: copy }).filter((path) => statSync(join(copy, path)).isFile());
  expect(shipped.sort()).toEqual([
    "catalog.yaml",
    "charts/app/Chart.yaml",
    "charts/app/templates/all.yaml",
    "roles/more/a.YML",
  ]);
  expect((await readCatalog(copy)).digest).toBe((await readCatalog(catalog)).digest);
});
