// Gets from Node 20 or later to Node 24, for the `hubstep` command and a checkout's scripts alike.
import { spawn } from "node:child_process";
import { constants } from "node:os";
import { delimiter, dirname } from "node:path";

export const isNewEnough = Number.parseInt(process.versions.node, 10) >= 24;

function fail(error) {
  console.error(`hubstep: ${error.message}`);
  process.exit(2);
}

/**
 * Runs Node 24 with these arguments and first on the `PATH`, passes signals on, and exits as it does.
 * `loadPrograms` imports local/programs.ts as JavaScript. It is called only when this Node is too old.
 */
export async function runNode(args, loadPrograms) {
  const find = async () => (await loadPrograms()).findProgram("node");
  const node = isNewEnough ? process.execPath : await find().catch(fail);
  const env = { ...process.env, PATH: `${dirname(node)}${delimiter}${process.env.PATH}` };
  const child = spawn(node, args, { stdio: "inherit", env });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("error", fail);
  child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
}
