// Sets a checkout up on first use, then runs a file under Node 24. Plain JavaScript, so that Node 20 can start it.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { runNode } from "../bin/node.mjs";

const root = dirname(dirname(fileURLToPath(import.meta.url)));

function installPackages() {
  const stamp = join(root, "node_modules/.hubstep-lock");
  const lock = createHash("sha256")
    .update(readFileSync(join(root, "package-lock.json")))
    .digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === lock) return;
  console.error("Installing packages…");
  const flags = ["--include=dev", "--ignore-scripts", "--no-save", "--no-audit", "--no-fund", "--loglevel=error"];
  const { status } = spawnSync("npm", ["install", ...flags], { cwd: root, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
  writeFileSync(stamp, lock);
}

/** Node 20 cannot run TypeScript, so the code that finds programs is compiled for it. */
async function loadPrograms() {
  const { build } = await import("esbuild");
  const outfile = join(root, `node_modules/.cache/hubstep/programs-${process.pid}.mjs`);
  const entryPoints = [join(root, "local/programs.ts")];
  await build({ entryPoints, outfile, bundle: true, packages: "external", platform: "node", format: "esm" });
  return import(pathToFileURL(outfile).href).finally(() => rmSync(outfile));
}

installPackages();
const [file, ...args] = process.argv.slice(2);
// The condition makes "hubstep" mean this checkout's sources, so that the examples need no build.
await runNode(["--conditions=hubstep-source", join(root, file), ...args], loadPrograms);
