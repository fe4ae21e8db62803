import { PermanentError } from "../errors.ts";
import { HubUnavailableError } from "../hub/errors.ts";
import type { Message } from "../queues/message.ts";
import { nextTick } from "../time.ts";

/** With the back-off below, a key is dead-lettered after failing for 10 to 20 minutes. */
export const MAX_ATTEMPTS = 13;

const LONGEST_RETRY_MS = 256_000;
const LONGEST_OUTAGE_WAIT_MS = 8000;

function backOff(tries: number, longest: number): number {
  return Math.min(longest, 1000 * 2 ** tries);
}

/**
 * When and how a failed step is tried again, or undefined when it is out of attempts (G7).
 * Due times lie on a grid, so that the retries of one key merge rather than multiply.
 */
export function retryOf(message: Message, error: unknown, now: number): (Message & { due: number }) | undefined {
  const { attempt = 0, waits = 0 } = message;
  if (error instanceof HubUnavailableError) {
    const due = nextTick(now + error.retryAfterMs, backOff(waits, LONGEST_OUTAGE_WAIT_MS));
    return { ...message, due, waits: waits + 1 };
  }
  if (error instanceof PermanentError || attempt + 1 >= MAX_ATTEMPTS) return undefined;
  const due = nextTick(now, backOff(attempt, LONGEST_RETRY_MS));
  return { ...message, due, attempt: attempt + 1, waits: undefined };
}

/**
 * The due time to send for a wanted one. The relay drops a second timer of the same key and time, so a time that has
 * passed, or that woke this very step (early, on a skewed clock), moves to the next free second.
 */
export function unusedDue(wanted: number, now: number, wokenAt = 0): number {
  const used = Math.max(now, wokenAt);
  return wanted > used ? Math.ceil(wanted) : nextTick(used, 1000);
}
