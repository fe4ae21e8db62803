import type { Message } from "../../shared/queues/message.ts";
import { messageId } from "./outbox.ts";

const LULL_MS = 400;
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
    if (!this.#timer) this.#since = performance.now();
    this.#timer ??= setTimeout(() => this.#flush(), LULL_MS);
    if (performance.now() - this.#since < LONGEST_WAIT_MS) this.#timer.refresh();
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
