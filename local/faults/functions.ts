import { relayHandler } from "../../functions/relay/relay.ts";
import type { Configured } from "../../shared/controller.ts";
import { HubUnavailableError } from "../../shared/hub/errors.ts";
import type { HubRequest, HubResponse } from "../../shared/hub/transport.ts";
import { FUNCTION_TIMEOUT_SECONDS, workQueue } from "../../shared/queues/topology.ts";
import { controllerHandler } from "../../shared/runtime/controller-handler.ts";
import type { Handler, Services } from "../../shared/runtime/handler.ts";
import type { Lease } from "./queues.ts";

/** One call of a handler. */
export interface Invocation {
  lease: Lease;
  /** From then on nothing that it does reaches the hub or SQS, and none of its messages is deleted. */
  crashed: boolean;
  /** How many of its requests are waiting for virtual time. */
  stalled: number;
}

interface Instance {
  handler: Handler;
  invocation: Invocation;
}

export interface FunctionsOptions extends Services {
  configured: Configured;
  transport(request: HubRequest, invocation: Invocation): Promise<HubResponse>;
  fail(problem: string): void;
}

/** The real relay and controller handlers. As on Lambda, an instance serves one batch at a time. */
export class Functions {
  readonly running = new Set<Invocation>();
  readonly #options: FunctionsOptions;
  readonly #warm = new Map<string, Instance[]>();

  constructor(options: FunctionsOptions) {
    this.#options = options;
  }

  /** Whether any invocation can get further without time moving. */
  get busy(): boolean {
    return this.running.values().some(({ stalled }) => stalled === 0);
  }

  async invoke(lease: Lease): Promise<void> {
    const { queue, records } = lease;
    const invocation = { lease, crashed: false, stalled: 0 };
    const warm = this.#warm.get(queue) ?? [];
    this.#warm.set(queue, warm);
    const instance = Object.assign(warm.pop() ?? this.#coldStart(invocation), { invocation });
    this.running.add(invocation);
    try {
      const context = { getRemainingTimeInMillis: () => FUNCTION_TIMEOUT_SECONDS * 1000 };
      const { batchItemFailures } = await instance.handler({ Records: records }, context);
      const failed = batchItemFailures.map(({ itemIdentifier }) => itemIdentifier);
      lease.finish(invocation.crashed ? records.map(({ messageId }) => messageId) : failed);
      if (!invocation.crashed) warm.push(instance);
    } catch (error) {
      this.#options.fail(`the handler of ${queue} threw ${error}`);
    } finally {
      this.running.delete(invocation);
    }
  }

  #coldStart(invocation: Invocation): Instance {
    const { configured, transport, send } = this.#options;
    const { name } = configured.controller;
    const alive = async <T>(act: () => Promise<T>): Promise<T> => {
      if (instance.invocation.crashed) throw new HubUnavailableError("the function has crashed");
      return act();
    };
    const services: Parameters<typeof controllerHandler>[1] = {
      ...this.#options,
      send: (envelope) => alive(() => send(envelope)),
      transport: (request) => alive(() => transport(request, instance.invocation)),
    };
    const isRelay = invocation.lease.queue !== workQueue(name);
    const handler = isRelay ? relayHandler([name], services) : controllerHandler(configured, services);
    const instance = { handler, invocation };
    return instance;
  }
}
