/** Virtual time. It stands still until it is advanced, so a loaded machine cannot make a grace period run out. */
export class Timeline {
  readonly start = Date.now();
  #now = this.start;
  #planned: { at: number; act: () => void }[] = [];

  readonly clock = (): number => this.#now;

  /** When the next planned action is due, or infinity. */
  get next(): number {
    return Math.min(...this.#planned.map(({ at }) => at));
  }

  after(seconds: number, act: () => void): void {
    this.#planned.push({ at: this.#now + seconds * 1000, act });
  }

  /** Moves to `time`, and does all that is due by then. */
  advance(time: number): void {
    this.#now = Math.max(this.#now, time);
    const { due = [], later = [] } = Object.groupBy(this.#planned, ({ at }) => (at <= this.#now ? "due" : "later"));
    this.#planned = later;
    for (const { act } of due) act();
  }
}
