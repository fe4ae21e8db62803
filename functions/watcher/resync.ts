import { setTimeout as sleep } from "node:timers/promises";
import { type Message, messageId } from "../../shared/queues/message.ts";
import type { Outbox } from "./outbox.ts";

/** Slower than handlers confirm a converged key, so that no backlog forms in front of live events. */
export const RESYNC_KEYS_PER_SECOND = 150;
const KEYS_PER_TICK = 10;

/** Sends keys in order, at a steady pace (G4). */
export class Resync {
  readonly #waiting = new Map<string, Message>();
  readonly #outbox: Outbox;
  readonly #signal: AbortSignal;
  #running = false;

  constructor(outbox: Outbox, signal: AbortSignal) {
    this.#outbox = outbox;
    this.#signal = signal;
  }

  get idle(): boolean {
    return !this.#running;
  }

  add(messages: Iterable<Message>): void {
    for (const message of messages) this.#waiting.set(messageId(message), message);
    if (!this.#running) void this.#run();
  }

  /** A live event has sent this key already. */
  skip(message: Message): void {
    this.#waiting.delete(messageId(message));
  }

  async #run(): Promise<void> {
    this.#running = true;
    while (this.#waiting.size > 0 && !this.#signal.aborted) {
      await this.#outbox.room();
      for (const [id, message] of this.#waiting.entries().take(KEYS_PER_TICK).toArray()) {
        this.#waiting.delete(id);
        this.#outbox.prompt(message);
      }
      await sleep((KEYS_PER_TICK / RESYNC_KEYS_PER_SECOND) * 1000);
    }
    this.#running = false;
  }
}
