import { nextTick } from "../../shared/index.ts";

/** When to look again at something that is stuck until a person acts: a refused write, a hold or a teardown. */
export function nextLook(now: number): number {
  return nextTick(now, 300_000);
}
