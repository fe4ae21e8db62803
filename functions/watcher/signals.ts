import { FUNCTION_TIMEOUT_SECONDS } from "../../shared/queues/topology.ts";

interface Follower {
  keys: readonly string[];
  follows: readonly string[];
}

/** No step runs for longer. */
const MEMORY_MS = FUNCTION_TIMEOUT_SECONDS * 1000;

/** One controller's index from a signal's name to the objects that follow it. */
export class Signals {
  readonly #followers = new Map<string, Set<Follower>>();
  /** When each recent signal was last raised, oldest first. */
  readonly #raised = new Map<string, number>();

  replace(before: Follower | undefined, after: Follower | undefined): void {
    for (const name of before?.follows ?? []) {
      const followers = this.#followers.get(name);
      if (before && followers?.delete(before) && followers.size === 0) this.#followers.delete(name);
    }
    for (const name of after?.follows ?? []) {
      if (after) this.#followers.set(name, (this.#followers.get(name) ?? new Set()).add(after));
    }
  }

  /** The keys that these signals call for. */
  raise(names: readonly string[]): string[] {
    const now = performance.now();
    for (const [name, time] of this.#raised) {
      if (now - time < MEMORY_MS) break;
      this.#raised.delete(name);
    }
    return [...new Set(names)].flatMap((name) => {
      this.#raised.delete(name);
      this.#raised.set(name, now);
      return [...(this.#followers.get(name) ?? [])].flatMap(({ keys }) => keys);
    });
  }

  /** Whether a step that has just created a follower of these names could have missed one of them (G1). */
  raisedLately(names: readonly string[]): boolean {
    const now = performance.now();
    return names.some((name) => now - (this.#raised.get(name) ?? Number.NEGATIVE_INFINITY) < MEMORY_MS);
  }
}
