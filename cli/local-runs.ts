import { globSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import * as z from "zod";
import { onDeath } from "../local/process.ts";
import { cacheDirectory } from "../local/programs.ts";
import { InputError, messageOf } from "../shared/errors.ts";
import { tell } from "./terminal.ts";

const runSchema = z.object({
  v: z.literal(1),
  pid: z.int().positive(),
  endpoint: z.string().regex(/^http:\/\/127\.0\.0\.1:\d+$/),
  controllers: z.array(z.string()),
  kubeconfig: z.string(),
  config: z.string().optional(),
  catalog: z.string().optional(),
});

/** A `hubstep run` on this machine, with the flags that it was given. */
export type LocalRun = z.infer<typeof runSchema>;

function directory(): string {
  return join(cacheDirectory(), "runs");
}

/** Lets other commands find this process's queues, until it dies or the returned function is called. */
export function announceRun({
  endpoint,
  controllers,
  kubeconfig,
  config,
  catalog,
}: Omit<LocalRun, "v" | "pid">): () => void {
  const file = join(directory(), `${process.pid}.json`);
  const paths = {
    kubeconfig: resolve(kubeconfig),
    config: config && resolve(config),
    catalog: catalog && resolve(catalog),
  };
  const run: LocalRun = { v: 1, pid: process.pid, endpoint, controllers, ...paths };
  try {
    mkdirSync(directory(), { recursive: true, mode: 0o700 });
    writeFileSync(`${file}.new`, JSON.stringify(run));
    renameSync(`${file}.new`, file);
  } catch (error) {
    tell(`other commands will not find this run: ${messageOf(error)}`);
    return () => undefined;
  }
  onDeath("rm", "-f", "--", file);
  return () => rmSync(file, { force: true });
}

export function localRuns(): LocalRun[] {
  return globSync("*.json", { cwd: directory() }).flatMap((file) => {
    try {
      const run = runSchema.parse(JSON.parse(readFileSync(join(directory(), file), "utf8")));
      process.kill(run.pid, 0);
      return [run];
    } catch {
      // Its process has ended.
      return [];
    }
  });
}

/** The run at this address, or the only one. */
export function chooseRun(endpoint?: string): LocalRun {
  const runs = localRuns().filter((run) => endpoint === undefined || run.endpoint === endpoint);
  const [run, another] = runs;
  if (!run) {
    throw new InputError(
      `no hubstep run is active ${endpoint ? `at ${endpoint}` : "on this machine"}: for a deployed stack, give --config or --stack`,
    );
  }
  if (another)
    throw new InputError(
      `several runs are active: choose ${runs.map((each) => `--local ${each.endpoint}`).join(" or ")}`,
    );
  return run;
}
