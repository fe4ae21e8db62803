// Compiles the package into dist/. Plain JavaScript, since npm runs it with whichever Node installs or packs.
import { spawnSync } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
rmSync("dist", { recursive: true, force: true });
const tsc = ["node_modules/typescript/bin/tsc", "--project", "tsconfig.build.json"];
const { status } = spawnSync(process.execPath, tsc, { stdio: ["ignore", 2, 2] });
if (status !== 0) process.exit(status ?? 1);

// The demos read these relative to their own code.
for (const name of ["catalog", "hub-installer"]) {
  cpSync(`examples/${name}`, `dist/examples/${name}`, { recursive: true });
}
