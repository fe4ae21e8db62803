import { PermanentError } from "../errors.ts";
import { HubUnavailableError } from "../hub/errors.ts";
import { sha256 } from "../json.ts";
import type { Message } from "../queues/message.ts";
import { nextTick } from "../time.ts";

/** With the back-off below, a key that fails alone is dead-lettered after 10 to 20 minutes. */
export const MAX_ATTEMPTS = 13;

const LONGEST_RETRY_MS = 256_000;
const LONGEST_OUTAGE_WAIT_MS = 8000;
/** For each failure that an instance has seen in this window, its retries lie this much further apart. */
const FAILURE_WINDOW_MS = 60_000;
const SPACING_PER_FAILURE_MS = 500;

function backOff(tries: number, longest: number): number {
  return Math.min(longest, 1000 * 2 ** tries);
}

/** The next time on a grid of the key's own, so that keys which failed together do not return together. */
function nextTurn(key: string, now: number, period: number): number {
  const offset = (Number.parseInt(sha256(key).slice(0, 8), 16) * 1000) % period;
  return nextTick(now - offset, period) + offset;
}

/**
 * Decides when failed steps are tried again (G7). When many fail at once, it spreads them out, or their retries would
 * crowd healthy keys off the queue and the hub. That count is one instance's, and affects only the timing.
 */
export class Retries {
  /** Oldest first. */
  #failures: { time: number; family: string }[] = [];

  /**
   * The message to send, or undefined when the key is out of attempts. Each grid contains the coarser ones, so the
   * retries of one key merge rather than multiply.
   */
  after(message: Message, error: unknown, now: number): (Message & { due: number }) | undefined {
    const { key, attempt = 0, waits = 0 } = message;
    if (error instanceof HubUnavailableError) {
      const due = nextTick(now + error.retryAfterMs, backOff(waits, LONGEST_OUTAGE_WAIT_MS));
      return { ...message, due, waits: waits + 1 };
    }
    if (error instanceof PermanentError || attempt + 1 >= MAX_ATTEMPTS) return undefined;
    const family = key.slice(0, key.lastIndexOf("/") + 1);
    this.#failures = [...this.#failures, { time: now, family }]
      .filter(({ time }) => now - time < FAILURE_WINDOW_MS)
      .slice(-LONGEST_RETRY_MS / SPACING_PER_FAILURE_MS);
    // A first failure may be a passing one, and waits only for keys that differ from its own in their last part.
    const crowd = this.#failures.filter((failure) => attempt > 0 || failure.family === family);
    const crowding = Math.ceil(Math.log2((crowd.length * SPACING_PER_FAILURE_MS) / 1000));
    const due = nextTurn(key, now, backOff(Math.max(attempt, crowding), LONGEST_RETRY_MS));
    return { ...message, due, attempt: attempt + 1, waits: undefined };
  }
}

/**
 * The due time to send for a wanted one. The relay drops a second timer of the same key and time, so a time that has
 * passed, or that woke this very step (early, on a skewed clock), moves to the next free second.
 */
export function unusedDue(wanted: number, now: number, wokenAt = 0): number {
  const used = Math.max(now, wokenAt);
  return wanted > used ? Math.ceil(wanted) : nextTick(used, 1000);
}
