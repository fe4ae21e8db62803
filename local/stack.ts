import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { relayHandler } from "../functions/relay/relay.ts";
import { Watcher, type WatcherOptions } from "../functions/watcher/watcher.ts";
import type { Configured } from "../shared/controller.ts";
import { HubUnavailableError } from "../shared/hub/errors.ts";
import { type Connection, httpTransport, type Transport } from "../shared/hub/transport.ts";
import { type Send, toWork } from "../shared/queues/envelope.ts";
import { ALL_KEYS } from "../shared/queues/message.ts";
import { sqsSender } from "../shared/queues/sender.ts";
import { DEFAULT_TUNING, queueDefinitions, TIMER_QUEUE, type Tuning } from "../shared/queues/topology.ts";
import { controllerHandler } from "../shared/runtime/controller-handler.ts";
import type { Handler, Services } from "../shared/runtime/handler.ts";
import type { Telemetry } from "../shared/telemetry.ts";
import type { Clock } from "../shared/time.ts";
import { type Emulator, queueArn, startEmulator } from "./emulator.ts";
import { poll } from "./poller.ts";
import { waitFor } from "./wait.ts";

export interface StackOptions extends Pick<WatcherOptions, "onMissing" | "watchSeconds"> {
  controllers: readonly Configured[];
  /** The connection of `watcher`, or of a controller by its name. */
  connect(role: string): Connection;
  telemetry: Telemetry;
  tuning?: Partial<Tuning>;
  clock?: Clock;
  /** Seams between the real parts, for observing them or injecting faults. */
  intercept?: {
    transport?(inner: Transport, controller: string): Transport;
    send?(inner: Send): Send;
    handler?(inner: Handler, queue: string): Handler;
  };
}

export interface LocalStack {
  emulator: Emulator;
  watcher: Watcher;
  /** Sends a key, or all of a controller's keys, without delay. */
  retry(controller: string, key?: string): Promise<void>;
  /** Resolves once no key is on its way or running. Timers that are not yet due do not count. */
  idle(timeoutMs?: number): Promise<void>;
  /** Ends everything as a crash would: running steps make no further request, and the queues are lost. */
  stop(): Promise<void>;
}

/** The watcher, the queues on an emulator, and the handlers behind pollers: what the CDK stack deploys. */
export async function startStack(options: StackOptions): Promise<LocalStack> {
  const { controllers, connect, telemetry, clock = Date.now, intercept = {} } = options;
  const tuning = { ...DEFAULT_TUNING, ...options.tuning };
  const names = controllers.map(({ controller }) => controller.name);
  const queues = queueDefinitions(names, tuning);
  const emulator = await startEmulator(queues);
  const { sqs, queueUrl } = emulator;
  const abort = new AbortController();
  const { signal } = abort;
  setMaxListeners(0, signal);
  let invocations = 0;

  function sender(): Send {
    const send = sqsSender(sqs, queueUrl);
    return intercept.send?.(send) ?? send;
  }

  function instance(name: string, queue: string): Handler {
    const services: Services = { send: sender(), telemetry, clock };
    const configured = controllers.find(({ controller }) => controller.name === name);
    let handler = relayHandler(names, services);
    if (configured) {
      const http = httpTransport(connect(name));
      const live: Transport = (request) =>
        signal.aborted ? Promise.reject(new HubUnavailableError("hubstep is stopping")) : http(request);
      handler = controllerHandler(configured, { ...services, transport: intercept.transport?.(live, name) ?? live });
    }
    const outer = intercept.handler?.(handler, queue) ?? handler;
    return (event, context) => {
      invocations++;
      return outer(event, context);
    };
  }

  const { log } = telemetry;
  const pollers = queues.map(({ name, consumer }) => {
    if (!consumer) return undefined;
    const instances = Array.from({ length: tuning.concurrency }, () => instance(consumer.function, name));
    return poll({ ...tuning, sqs, queueUrl: queueUrl(name), queueArn: queueArn(name), instances, log, signal });
  });
  const watcher = new Watcher({ ...options, ...tuning, connection: connect("watcher"), send: sender(), log });
  await watcher.started;

  async function empty(): Promise<boolean> {
    for (const { name, consumer } of watcher.idle ? queues : []) {
      const { visible, inFlight, delayed } = consumer ? await emulator.depth(name) : NO_MESSAGES;
      if (visible + inFlight + (name === TIMER_QUEUE ? 0 : delayed) > 0) return false;
    }
    return watcher.idle;
  }

  /** Empty twice, with a pause for the events of the last writes to arrive, and no invocation in between. */
  async function quiet(): Promise<boolean> {
    const before = invocations;
    if (!(await empty())) return false;
    await sleep(150);
    return (await empty()) && invocations === before;
  }

  const send = sender();
  return {
    emulator,
    watcher,
    retry: (controller, key = ALL_KEYS) => send(toWork({ v: 1, controller, key, cause: "injected" })),
    idle: async (timeoutMs) => void (await waitFor("the queues to drain", quiet, { timeoutMs })),
    async stop() {
      abort.abort();
      watcher.stop();
      await Promise.all(pollers);
      await emulator.stop();
    },
  };
}

const NO_MESSAGES = { visible: 0, inFlight: 0, delayed: 0 };
