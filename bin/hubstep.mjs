#!/usr/bin/env node
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { isNewEnough, runNode } from "./node.mjs";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

if (existsSync(path("../cli/main.ts"))) {
  // A checkout runs its sources, since its dist/ may be missing or stale.
  process.argv.splice(2, 0, "cli/main.ts");
  await import("../scripts/launch.mjs");
} else if (isNewEnough) {
  await import("../dist/cli/main.js");
} else {
  await runNode([path("../dist/cli/main.js"), ...process.argv.slice(2)], () => import("../dist/local/programs.js"));
}
