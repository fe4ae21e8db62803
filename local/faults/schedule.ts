import { sha256 } from "../../shared/json.ts";
import { Counts } from "../../shared/telemetry.ts";

/** Each fault, and its chance at each message, request or write where it could strike. */
const CHANCES = {
  duplicate: 0.15,
  reordering: 0.15,
  "late timer": 0.5,
  "dropped message": 0.1,
  "failed batch entry": 0.1,
  "several of a group": 0.15,
  "overlapping steps": 0.25,
  "purged queues": 0.15,
  "crash before a write": 0.15,
  "crash after a write": 0.15,
  "step out of time": 0.15,
  "409": 0.25,
  "429": 0.04,
  "500": 0.04,
  "slow reply": 0.04,
  "expired token": 0.1,
  "410 between pages": 0.5,
  "410 on a watch": 0.15,
  "silent watch": 0.15,
  "recreated object": 0.15,
  "killed watcher": 0.1,
  "doubled watcher": 0.1,
  "watcher cut off": 0.15,
} as const;

export type Fault = keyof typeof CHANCES;
export const FAULTS = Object.keys(CHANCES) as Fault[];

/** The share of the faults that one seed turns on. A few at a time reach further than all at once. */
const ENABLED_SHARE = 0.25;
/** Fewer than SQS's five receives, so that no fault dead-letters a message by persistence alone. */
const MOST_STRIKES = 2;

/**
 * Decides where faults strike. A decision depends on the seed, the subject and how often that has come up, and not on
 * the order of concurrent steps. A seed therefore repeats its faults as far as the run repeats its requests.
 */
export class Schedule {
  readonly struck = new Counts();
  armed = false;
  readonly #seed: number | undefined;
  readonly #enabled: ReadonlySet<Fault>;
  readonly #draws = new Counts();
  readonly #note: (line: string) => void;

  /** Without a seed, nothing strikes. */
  constructor(seed: number | undefined, note: (line: string) => void) {
    this.#seed = seed;
    this.#note = note;
    this.#enabled = new Set(seed === undefined ? [] : FAULTS.filter((fault) => this.#draw(fault) < ENABLED_SHARE));
  }

  strikes(fault: Fault, subject: string): boolean {
    if (!this.armed || !this.#enabled.has(fault) || (this.struck.get(fault) ?? 0) >= MOST_STRIKES) return false;
    if (this.#draw(`${fault} ${subject}`) >= CHANCES[fault]) return false;
    this.record(fault, subject);
    return true;
  }

  /** Counts a fault that did strike. */
  record(fault: Fault, subject: string): void {
    this.struck.add(fault);
    this.#note(`FAULT ${fault}: ${subject}`);
  }

  enables(fault: Fault): boolean {
    return this.armed && this.#enabled.has(fault) && !this.struck.has(fault);
  }

  /** A whole number of seconds, from 1 to `longest`. */
  seconds(longest: number): number {
    return 1 + Math.floor(this.#draw(`seconds ${longest}`) * longest);
  }

  #draw(subject: string): number {
    this.#draws.add(subject);
    return Number.parseInt(sha256(`${this.#seed} ${subject} ${this.#draws.get(subject)}`).slice(0, 8), 16) / 2 ** 32;
  }
}
