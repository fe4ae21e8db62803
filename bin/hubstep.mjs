#!/usr/bin/env node
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { isNewEnough, runNode } from "./node.mjs";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const args = process.argv.slice(2);
// Help runs on Node 20 as it is, so nobody waits for a download to read it.
const asksForHelp = args.length <= 2 && ["-h", "--help", "-V", "--version", undefined].includes(args.at(-1));

if (existsSync(path("../cli/main.ts"))) {
  // A checkout runs its sources, since its dist/ may be missing or stale.
  process.argv.splice(2, 0, "cli/main.ts");
  await import("../scripts/launch.mjs");
} else if (isNewEnough || asksForHelp) {
  await import("../dist/cli/main.js");
} else {
  await runNode([path("../dist/cli/main.js"), ...args], () => import("../dist/local/programs.js"));
}
