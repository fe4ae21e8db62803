import { execFile } from "node:child_process";
import { join } from "node:path";

export const CLI = join(import.meta.dirname, "../../cli/main.ts");

/** Runs the command line as a user would, and gives its output and exit code. */
export function hubstep(args, { cwd, env = {} } = {}) {
  return new Promise((resolve) => {
    const options = { cwd, env: { ...process.env, HUBSTEP_CONFIG: "", ...env } };
    execFile(process.execPath, [CLI, ...args], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}
