import { type Message, messageId } from "../../shared/queues/message.ts";

/** The more has been written, the longer a pause must be to mean that the work is over. */
const SHORTEST_LULL_MS = 200;
const LULL_PER_KEY_MS = 20;
const LONGEST_LULL_MS = 2000;
const LONGEST_WAIT_MS = 60_000;
/** Bulk keys are the cheaper way to check this share of a watch's objects, and at least this many. */
const BULK_SHARE = 0.25;
const BULK_MINIMUM = 20;

/** Holds the events of one controller's own writes until it pauses. Losing them is harmless, as for `Settler`. */
export class Echoes {
  readonly #own = new Map<string, Message>();
  readonly #bulk = new Map<string, Message>();
  readonly #release: (message: Message) => void;
  #objects = 0;
  #since = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(release: (message: Message) => void) {
    this.#release = release;
  }

  get idle(): boolean {
    return this.#timer === undefined;
  }

  /** Either `own` or `bulk` will be sent. `objects` is the size of the watch. */
  hold(own: readonly Message[], bulk: readonly Message[], objects: number): void {
    for (const message of own) this.#own.set(messageId(message), message);
    for (const message of bulk) this.#bulk.set(messageId(message), message);
    this.#objects = Math.max(this.#objects, objects);
    const now = performance.now();
    if (!this.#timer) this.#since = now;
    const lull = Math.min(LONGEST_LULL_MS, SHORTEST_LULL_MS + this.#own.size * LULL_PER_KEY_MS);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#flush(), Math.max(0, Math.min(lull, this.#since + LONGEST_WAIT_MS - now)));
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#objects = 0;
    this.#own.clear();
    this.#bulk.clear();
  }

  #flush(): void {
    const many = this.#own.size >= Math.max(BULK_MINIMUM, this.#objects * BULK_SHARE);
    for (const message of (many ? this.#bulk : this.#own).values()) this.#release(message);
    this.stop();
  }
}
