/** Milliseconds since the epoch. */
export type Clock = () => number;

/** A time as Kubernetes stores it: RFC 3339, whole seconds, rounded down. */
export function timestamp(time: number): string {
  return `${new Date(time).toISOString().slice(0, 19)}Z`;
}

/**
 * The first multiple of `period` after `time`. Use it for periodic wake-ups: steps that ask for the same
 * time share one timer, whereas `now + period` would start one more endless chain on every event.
 */
export function nextTick(time: number, period: number): number {
  return (Math.floor(time / period) + 1) * period;
}
