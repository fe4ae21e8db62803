import { messageId } from "../queues/message.ts";
import type { Delivery } from "./handler.ts";

/** Both times are SQS's own, but may come from different servers of it. */
const SKEW_MS = 100;
const MAX_KEYS = 20_000;

/**
 * Collapses a key's backlog: a message needs no step if one began after it was sent, and finished (G1).
 * This only saves work. Another instance of the function knows none of it, and runs the step.
 */
export class Backlog {
  /** For each key, or part of one, a time before its last successful step began, least recent first. */
  readonly #began = new Map<string, number>();

  /** Timers and people's retries always get their step. */
  covers({ message, record }: Delivery): boolean {
    if (message.due !== undefined || message.cause === "injected") return false;
    const began = [message, { ...message, part: undefined }].map((each) => this.#began.get(messageId(each)) ?? 0);
    return Number(record.attributes.SentTimestamp) + SKEW_MS < Math.max(...began);
  }

  finished({ message, record }: Delivery): void {
    const id = messageId(message);
    this.#began.delete(id);
    this.#began.set(id, Number(record.attributes.ApproximateFirstReceiveTimestamp));
    for (const oldest of this.#began.keys().take(Math.max(0, this.#began.size - MAX_KEYS))) this.#began.delete(oldest);
  }
}
