import { Watcher } from "../../functions/watcher/watcher.ts";
import type { Configured } from "../../shared/controller.ts";
import type { Send } from "../../shared/queues/envelope.ts";
import { Recorder } from "../recorder.ts";
import type { Gateway } from "./gateway.ts";
import { BATCH_SECONDS } from "./queues.ts";

/** The real watcher of one story, or two of them, or none. It lasts from run to run unless a fault ends it. */
export class Watchers {
  /** Where keys go. Between runs they are dropped. */
  send: Send | undefined;
  cutOff = false;
  readonly #configured: Configured;
  readonly #gateway: Gateway;
  #running: Watcher[] = [];

  constructor(configured: Configured, gateway: Gateway) {
    this.#configured = configured;
    this.#gateway = gateway;
  }

  get count(): number {
    return this.#running.length;
  }

  /** Whether they have sent all that they can. */
  get idle(): boolean {
    return this.cutOff || this.#running.every(({ idle }) => idle);
  }

  /** Whether all their watches are open. */
  get healthy(): boolean {
    return this.#running.every(({ healthy }) => healthy);
  }

  start(): void {
    const watcher: Watcher = new Watcher({
      controllers: [this.#configured],
      connection: this.#gateway.connection,
      log: new Recorder().log,
      batchSeconds: BATCH_SECONDS,
      watchSeconds: 3600,
      send: async (envelope) => {
        if (this.cutOff) throw new Error("SQS is out of reach");
        if (this.#running.includes(watcher)) await this.send?.(envelope);
      },
    });
    this.#running.push(watcher);
  }

  resync(): void {
    for (const watcher of this.#running) watcher.resync();
  }

  /** Ends all but the first `spared`. Whatever they have not sent is lost. */
  kill(spared = 0): void {
    for (const watcher of this.#running.splice(spared)) watcher.stop();
  }
}
