import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import { type Envelope, type Send, toBatch, toWork } from "../../shared/queues/envelope.ts";
import { deduplicationId, type Message, messageId } from "../../shared/queues/message.ts";
import type { Log } from "../../shared/telemetry.ts";

const ROUND_SIZE = 40;
/** After a round that filled no SQS batch, events get this long to gather. The first event never waits. */
const LINGER_MS = 40;
/** With this many messages unsent, the watches stop reading. */
const HIGH_WATER = 10_000;

export interface OutboxOptions {
  send: Send;
  log: Log;
  batchSeconds: number;
  signal: AbortSignal;
}

/** Gets keys to SQS, however long that takes. Events for a key that is still unsent merge into it. */
export class Outbox {
  readonly #options: OutboxOptions;
  readonly #instance = randomUUID();
  readonly #unsent = new Map<string, Envelope>();
  /** When each open batching window began, oldest first. */
  readonly #windows = new Map<string, number>();
  #round: Promise<unknown> | undefined;
  #failing = false;

  constructor(options: OutboxOptions) {
    this.#options = options;
  }

  get idle(): boolean {
    return this.#round === undefined;
  }

  get healthy(): boolean {
    return !this.#failing;
  }

  prompt(message: Message): void {
    this.#add(`prompt ${messageId(message)}`, toWork(message));
  }

  /**
   * A key's first event opens a window as long as the queue's delay. Its message cannot be seen before the window
   * closes, so the step starts after every event in it (G1). The next window has another ID, so SQS keeps it.
   */
  batched(message: Message): void {
    const windowMs = this.#options.batchSeconds * 1000;
    if (windowMs === 0) {
      this.prompt(message);
      return;
    }
    const now = performance.now();
    for (const [id, opened] of this.#windows) {
      if (now - opened < windowMs) break;
      this.#windows.delete(id);
    }
    const id = messageId(message);
    if (this.#windows.has(id)) return;
    this.#windows.set(id, now);
    this.#add(`batched ${id}`, toBatch(message, deduplicationId(id, this.#instance, now)));
  }

  /** Whether a batched message for this key is yet to become visible, so that its step starts later than now. */
  isBatching(message: Message): boolean {
    const opened = this.#windows.get(messageId(message)) ?? Number.NEGATIVE_INFINITY;
    return performance.now() - opened < this.#options.batchSeconds * 1000;
  }

  /** Resolves when there is room for more. */
  async room(): Promise<void> {
    while (this.#unsent.size >= HIGH_WATER && this.#round) await this.#round;
  }

  #add(id: string, envelope: Envelope): void {
    if (!this.#unsent.has(id)) this.#unsent.set(id, envelope);
    if (!this.#round) void this.#drain();
  }

  async #drain(): Promise<void> {
    this.#round = sleep(0);
    await this.#round;
    while (this.#unsent.size > 0 && !this.#options.signal.aborted) {
      const entries = this.#unsent.entries().take(ROUND_SIZE).toArray();
      for (const [id] of entries) this.#unsent.delete(id);
      const sends = entries.map(([, envelope]) => this.#deliver(envelope));
      this.#round = Promise.allSettled([...sends, entries.length < 10 && sleep(LINGER_MS)]);
      await this.#round;
      this.#failing = false;
    }
    this.#round = undefined;
  }

  #deliver(envelope: Envelope): Promise<void> {
    const { send, log, signal } = this.#options;
    // p-retry gives up on a TypeError, which nothing here may do.
    const attempt = (): Promise<void> =>
      send(envelope).catch((cause: unknown) => Promise.reject(new Error(`${cause}`)));
    return pRetry(attempt, {
      retries: Number.POSITIVE_INFINITY,
      minTimeout: 200,
      maxTimeout: 5000,
      signal,
      onFailedAttempt: ({ error }) => {
        if (!this.#failing) log.warn("cannot send to SQS; retrying", { error: error.message });
        this.#failing = true;
      },
    });
  }
}
