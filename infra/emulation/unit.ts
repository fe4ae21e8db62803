import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import * as z from "zod";
import { onDeath } from "../../local/process.ts";
import { ownModule } from "../own-module.ts";

export interface Datum {
  namespace: string;
  name: string;
  dimensions: Record<string, unknown>;
  value: number;
}

const embeddedSchema = z.looseObject({
  _aws: z.object({
    CloudWatchMetrics: z.array(
      z.object({
        Namespace: z.string(),
        Dimensions: z.array(z.array(z.string())),
        Metrics: z.array(z.object({ Name: z.string() })),
      }),
    ),
  }),
});

/** The metrics that CloudWatch would take from a line in its embedded format. */
export function metricsIn(line: string): Datum[] {
  if (!line.includes('"_aws"')) return [];
  const record = embeddedSchema.parse(JSON.parse(line));
  return record._aws.CloudWatchMetrics.flatMap(({ Namespace: namespace, Dimensions, Metrics }) =>
    Dimensions.flatMap((keys) => {
      const dimensions = Object.fromEntries(keys.map((key) => [key, record[key]]));
      return Metrics.map(({ Name: name }) => ({ namespace, name, dimensions, value: Number(record[name]) }));
    }),
  );
}

export interface UnitOptions {
  env: NodeJS.ProcessEnv;
  onLine(line: string): void;
}

/** A Node process with this environment alone, which cannot outlive ours. */
export function startNode(args: readonly string[], { env, onLine }: UnitOptions): ChildProcess {
  const child = spawn(process.execPath, args, { env, stdio: ["ignore", "pipe", "pipe", "ipc"] });
  for (const input of [child.stdout, child.stderr]) createInterface({ input: input as Readable }).on("line", onLine);
  child.once("exit", onDeath("kill", "-9", String(child.pid)));
  return child;
}

const replySchema = z.object({ initMs: z.number(), result: z.unknown(), error: z.string() }).partial();

/** A function's bundle in a process of its own, started by its first invocation. It runs one at a time. */
export class Instance {
  readonly #bundle: string;
  readonly #options: UnitOptions;
  #child: ChildProcess | undefined;
  #ready: Promise<number> | undefined;

  constructor(bundle: string, options: UnitOptions) {
    this.#bundle = bundle;
    this.#options = options;
  }

  /** Resolves to the milliseconds that the bundle took to load and initialise. */
  start(): Promise<number> {
    this.#child ??= startNode([ownModule("infra/emulation/lambda-host"), this.#bundle], this.#options);
    this.#ready ??= this.#reply().then(({ initMs = Number.NaN }) => initMs);
    return this.#ready;
  }

  async invoke(event: unknown, timeoutSeconds: number): Promise<unknown> {
    await this.start();
    this.#child?.send({ event, deadline: Date.now() + timeoutSeconds * 1000 });
    const { result, error } = await this.#reply();
    if (error) throw new Error(error);
    return result;
  }

  stop(): void {
    this.#child?.kill("SIGKILL");
  }

  async #reply(): Promise<z.infer<typeof replySchema>> {
    const child = this.#child as ChildProcess;
    const exited = new AbortController();
    const abort = (): void => exited.abort(new Error(`${this.#bundle} exited`));
    child.once("exit", abort);
    try {
      return replySchema.parse((await once(child, "message", { signal: exited.signal }))[0]);
    } finally {
      child.off("exit", abort);
    }
  }
}
