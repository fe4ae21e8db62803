import { type Message, messageId } from "../../shared/queues/message.ts";

/** For each pace, in milliseconds, when the key's step lists this many objects, and this many keys wait at that pace. */
const TIMINGS = {
  settled: (objects: number): Timing => {
    const lull = Math.max(25, objects / 6);
    return { lull, longestWait: Math.max(2500, 15 * lull), rest: lull };
  },
  summary: (objects: number, keys: number): Timing => {
    const lull = Math.max(500, objects / 2);
    // The hub may have to read the whole watch for each key, so keys that storm together share one allowance.
    return { lull, longestWait: Math.min(900_000, Math.max(5000, 20 * objects * keys)), rest: lull };
  },
};

interface Timing {
  /** The pause in events that releases the key. */
  lull: number;
  /** A storm that never pauses still gets a step after this long. */
  longestWait: number;
  /** A trickle gets no second step sooner. */
  rest: number;
}

interface Held {
  timer: NodeJS.Timeout;
  /** Undefined while the key is only resting after a send. */
  since: number | undefined;
  notBefore: number;
}

/** Holds fan-in keys until their events pause. Losing them is harmless: a new watcher sends every key. */
export class Settler {
  readonly #held = new Map<string, Held>();
  readonly #release: (message: Message) => void;

  constructor(release: (message: Message) => void) {
    this.#release = release;
  }

  get idle(): boolean {
    return this.#held.values().every(({ since }) => since === undefined);
  }

  /** `objects` is the size of the list that the key's step will read. */
  hold(message: Message, objects: number, pace: keyof typeof TIMINGS): void {
    const id = `${pace} ${messageId(message)}`;
    const now = performance.now();
    const alike = [...this.#held].filter(([other, { since }]) => other !== id && other.startsWith(pace) && since);
    const { lull, longestWait, rest } = TIMINGS[pace](objects, alike.length + 1);
    const { timer, since = now, notBefore = 0 } = this.#held.get(id) ?? {};
    clearTimeout(timer);
    const due = Math.max(notBefore, Math.min(now + lull, since + longestWait));
    const release = (): void => {
      const resting = setTimeout(() => this.#held.delete(id), rest);
      this.#held.set(id, { timer: resting, since: undefined, notBefore: performance.now() + rest });
      this.#release(message);
    };
    this.#held.set(id, { timer: setTimeout(release, Math.max(0, due - now)), since, notBefore });
  }

  stop(): void {
    for (const { timer } of this.#held.values()) clearTimeout(timer);
    this.#held.clear();
  }
}
