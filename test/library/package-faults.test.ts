import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { packageFaults } from "../../scripts/package-faults.ts";

test("the check of the package names stray files, local paths and wrong dependencies", () => {
  const directory = mkdtempSync(join(tmpdir(), "hubstep-faults-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const dependencies = { "@scope/used": "1", unused: "1", "@types/only": "1" };
  const files = {
    "package.json": JSON.stringify({ dependencies, peerDependencies: { peer: "1" } }),
    "dist/main.js": 'import "node:fs"; import "@scope/used/part"; import "peer"; await import("./later.js");',
    "dist/later.js": 'await import("undeclared"); export const file = "/builder/checkout/file";',
    "dist/bench/main.d.ts": "",
    "dist/main.test.d.ts": "",
    "node_modules/peer/test/index.js": "",
  };
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, file)), { recursive: true });
    writeFileSync(join(directory, file), text);
  }
  expect(packageFaults(directory, ["/builder/checkout"]).sort()).toEqual([
    "dist/bench/main.d.ts is not for users",
    "dist/later.js names /builder/checkout",
    "dist/main.test.d.ts is not for users",
    "undeclared is imported, but is no dependency",
    "unused is a dependency, but nothing imports it",
  ]);
});
