import type { ChildProcess } from "node:child_process";
import { setMaxListeners } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CreateSecretCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { SQSClient } from "@aws-sdk/client-sqs";
import type { SQSBatchResponse } from "aws-lambda";
import * as z from "zod";
import { type Emulator, startEmulator } from "../../local/emulator.ts";
import { poll } from "../../local/poller.ts";
import { type Daemon, freePorts, startDaemon } from "../../local/process.ts";
import { findProgram } from "../../local/programs.ts";
import { Recorder } from "../../local/recorder.ts";
import { waitFor } from "../../local/wait.ts";
import { BUNDLE_FILE } from "../bundle.ts";
import { type Gateway, OPERATOR, startGateway } from "./gateway.ts";
import { type FunctionResource, functionsOf, mappingsOf, queuesOf, watcherOf } from "./resources.ts";
import { awsEnvironment } from "./synth.ts";
import { REGION, Template } from "./template.ts";
import { type Datum, Instance, metricsIn, startNode, type UnitOptions } from "./unit.ts";

export interface Invocation {
  function: string;
  messages: number;
  ms: number;
  memoryMiB: number;
}

export function clientOptions(
  endpoint: string,
  accessKeyId: string,
): {
  endpoint: string;
  region: string;
  credentials: { accessKeyId: string; secretAccessKey: string };
  defaultsMode: "standard";
} {
  return { endpoint, region: REGION, credentials: { accessKeyId, secretAccessKey: "local" }, defaultsMode: "standard" };
}

/** A synthesized stack on this machine: its bundles, given the template's environment and held to its IAM policies. */
export class Cloud {
  readonly template: Template;
  /** What the units printed, by which the metrics are published too. */
  readonly lines: string[] = [];
  readonly metrics: Datum[] = [];
  readonly invocations: Invocation[] = [];
  emulator!: Emulator;
  gateway!: Gateway;
  watcher: ChildProcess | undefined;
  readonly #directory: string;
  readonly #abort = new AbortController();
  readonly #instances: Instance[] = [];
  #moto: Daemon | undefined;
  #pollers: Promise<void>[] = [];

  constructor(directory: string, stack: string) {
    this.#directory = directory;
    this.template = new Template(directory, stack);
    setMaxListeners(0, this.#abort.signal);
  }

  /** The environment of a person with every permission. */
  get operator(): Record<string, string> {
    return awsEnvironment(this.gateway.endpoint);
  }

  /** What `cdk deploy` does. Schedules do not run: call `invoke`. */
  async deploy(): Promise<void> {
    const [secretsmanager, emulator] = await Promise.all([
      this.#startSecretsManager(),
      startEmulator(queuesOf(this.template)),
    ]);
    this.emulator = emulator;
    this.gateway = await startGateway(this.template, { sqs: emulator.endpoint, secretsmanager });
    const { signal } = this.#abort;
    this.#pollers = mappingsOf(this.template).map(({ unit, queue, queueArn, batchSize, concurrency }) => {
      const instances = Array.from({ length: concurrency }, () => this.instance(unit)).map(
        (instance) => (event: { Records: unknown[] }) =>
          this.#invoke(unit, instance, event, event.Records.length) as Promise<SQSBatchResponse>,
      );
      // Lambda polls with the function's role.
      const sqs = new SQSClient({ ...clientOptions(this.gateway.endpoint, unit.role), useQueueUrlAsEndpoint: false });
      return poll({
        sqs,
        queueUrl: emulator.queueUrl(queue),
        queueArn,
        batchSize,
        instances,
        log: new Recorder().log,
        signal,
      });
    });
    this.#startWatcher();
  }

  #startWatcher(): void {
    const { args, role, environment } = watcherOf(this.template);
    this.watcher = startNode(args, this.#options(role, environment));
  }

  /** A cold instance of a function. */
  instance({ directory, role, environment }: FunctionResource): Instance {
    const instance = new Instance(join(directory, BUNDLE_FILE), this.#options(role, environment));
    this.#instances.push(instance);
    return instance;
  }

  /** Invokes a cold instance, whose clock may be set ahead. */
  async invoke(name: string, event: unknown, aheadMs = 0): Promise<unknown> {
    const unit = functionsOf(this.template).find((each) => each.name === name);
    if (!unit) throw new Error(`the template has no function ${name}`);
    const instance = this.instance({ ...unit, environment: { ...unit.environment, CLOCK_AHEAD_MS: String(aheadMs) } });
    return this.#invoke(unit, instance, event, 0).finally(() => instance.stop());
  }

  /** Resolves once no unit has called AWS for two seconds, which is longer than an event waits to be batched. */
  async idle(timeoutMs = 600_000): Promise<void> {
    const busy = async ({ name }: { name: string }): Promise<boolean> => {
      const { visible, inFlight } = await this.emulator.depth(name);
      return visible + inFlight > 0;
    };
    const consumed = queuesOf(this.template).filter(({ consumer }) => consumer && !this.#abort.signal.aborted);
    const quiet = async (): Promise<boolean> => {
      const before = this.gateway.calls.length;
      await sleep(2000);
      return !(await Promise.all(consumed.map(busy))).includes(true) && this.gateway.calls.length === before;
    };
    await waitFor("the stack to go quiet", quiet, { timeoutMs });
  }

  /** Replaces the watcher, and resolves once the new one is watching. */
  async restartWatcher(): Promise<void> {
    const from = this.lines.length;
    this.watcher?.kill("SIGKILL");
    this.#startWatcher();
    await waitFor("the watcher", () => this.lines.slice(from).some((line) => line.includes('"message":"watching"')), {
      timeoutMs: 300_000,
    });
  }

  /** Ends the watcher and the functions. The queues and secrets stay. */
  async stopUnits(): Promise<void> {
    this.#abort.abort();
    this.watcher?.kill("SIGKILL");
    for (const instance of this.#instances) instance.stop();
    await Promise.all(this.#pollers);
  }

  async stop(): Promise<void> {
    await this.stopUnits();
    this.gateway?.stop();
    await Promise.all([this.emulator?.stop(), this.#moto?.stop()]);
  }

  async #invoke(unit: FunctionResource, instance: Instance, event: unknown, messages: number): Promise<unknown> {
    await instance.start();
    const started = performance.now();
    const result = await instance.invoke(event, unit.timeoutSeconds);
    this.invocations.push({
      function: unit.name,
      messages,
      ms: performance.now() - started,
      memoryMiB: unit.memoryMiB,
    });
    return result;
  }

  #options(role: string, environment: Record<string, string>): UnitOptions {
    return {
      env: { ...environment, ...awsEnvironment(this.gateway?.endpoint, role) },
      onLine: (line) => {
        this.lines.push(line);
        this.metrics.push(...metricsIn(line));
      },
    };
  }

  async #startSecretsManager(): Promise<string> {
    const [program, [port]] = await Promise.all([findProgram("moto_server"), freePorts(1)]);
    const moto = await startDaemon(program, ["--host", "127.0.0.1", "--port", String(port)], {
      logFile: join(this.#directory, "moto.log"),
      env: awsEnvironment(),
    });
    this.#moto = moto;
    const endpoint = `http://127.0.0.1:${port}`;
    await waitFor("moto", () => {
      moto.check();
      return fetch(`${endpoint}/moto-api/`).catch(() => undefined);
    });
    const client = new SecretsManagerClient(clientOptions(endpoint, OPERATOR));
    for (const { Name } of this.template.all("AWS::SecretsManager::Secret", z.object({ Name: z.string() }))) {
      await client.send(new CreateSecretCommand({ Name }));
    }
    return endpoint;
  }
}
