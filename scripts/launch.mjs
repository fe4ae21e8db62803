// Sets a checkout up on first use, then runs a file under Node 24. Plain JavaScript, so that Node 20 can start it.
import { spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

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

async function findNode() {
  if (Number.parseInt(process.versions.node, 10) >= 24) return process.execPath;
  // Node 20 cannot run TypeScript, so the code that finds programs is compiled for it.
  const { build } = await import("esbuild");
  const outfile = join(root, `node_modules/.cache/hubstep/programs-${process.pid}.mjs`);
  const entryPoints = [join(root, "local/programs.ts")];
  await build({ entryPoints, outfile, bundle: true, packages: "external", platform: "node", format: "esm" });
  const { findProgram } = await import(pathToFileURL(outfile).href);
  rmSync(outfile);
  return findProgram("node");
}

installPackages();
const node = await findNode().catch((error) => {
  console.error(`hubstep: ${error.message}`);
  process.exit(2);
});
const [file, ...args] = process.argv.slice(2);
const env = { ...process.env, PATH: `${dirname(node)}${delimiter}${process.env.PATH}` };
const child = spawn(node, [join(root, file), ...args], { stdio: "inherit", env });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
