import type { Message } from "../../shared/queues/message.ts";
import { messageId } from "./outbox.ts";

const SHORTEST_LULL_MS = 50;
const LULL_PER_OBJECT_MS = 0.1;
/** A storm that never pauses still gets a step after this many lulls. */
const LONGEST_WAIT_IN_LULLS = 60;
/** A trickle gets a step at most once in this many lulls. */
const SPACING_IN_LULLS = 4;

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
  hold(message: Message, objects: number): void {
    const id = messageId(message);
    const now = performance.now();
    const lull = Math.max(SHORTEST_LULL_MS, objects * LULL_PER_OBJECT_MS);
    const { timer, since = now, notBefore = 0 } = this.#held.get(id) ?? {};
    clearTimeout(timer);
    const due = Math.max(notBefore, Math.min(now + lull, since + lull * LONGEST_WAIT_IN_LULLS));
    const release = (): void => {
      const rest = lull * SPACING_IN_LULLS;
      const resting = setTimeout(() => this.#held.delete(id), rest);
      this.#held.set(id, { timer: resting, since: undefined, notBefore: performance.now() + rest });
      this.#release(message);
    };
    this.#held.set(id, { timer: setTimeout(release, due - now), since, notBefore });
  }

  stop(): void {
    for (const { timer } of this.#held.values()) clearTimeout(timer);
    this.#held.clear();
  }
}
