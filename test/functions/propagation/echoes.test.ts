import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Echoes } from "../../../functions/watcher/echoes.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Echoes of writes 100 ms apart, among some number of objects. */
function storm(writes, objects) {
  const sent = [];
  const echoes = new Echoes(({ key }) => sent.push(key));
  const message = (key) => ({ v: 1, controller: "c", key, cause: "test" });
  for (let index = 0; index < writes; index++) {
    echoes.hold([message(`object-${index}`)], [message("bulk")], objects);
    vi.advanceTimersByTime(100);
  }
  const during = sent.splice(0);
  vi.runAllTimers();
  return { during, after: sent, idle: echoes.idle };
}

test("a few of a controller's own writes are checked one by one, once they pause", () => {
  expect(storm(2, 2)).toEqual({ during: [], after: ["object-0", "object-1"], idle: true });
  expect(storm(30, 1000).after).toHaveLength(30);
});

test("many are checked in bulk", () => {
  expect(storm(30, 100)).toEqual({ during: [], after: ["bulk"], idle: true });
});

test("a storm that never pauses is checked every minute", () => {
  expect(storm(1300, 1300).during).toEqual(["bulk", "bulk"]);
});
