import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Retries } from "../../shared/runtime/retry.ts";

const START = Date.UTC(2027, 0, 1);
const fail = (retries, key, now, attempt = 0) =>
  retries.after({ v: 1, controller: "c", key, cause: "", attempt }, new Error("boom"), now);

test("a key that fails alone is retried within a second, and dead-lettered after 10 to 20 minutes", async () => {
  await fc.assert(
    fc.property(fc.string(), fc.nat(1_000_000), (key, offset) => {
      const retries = new Retries();
      const times = [START + offset];
      for (let retry = fail(retries, key, times[0]); retry; retry = fail(retries, key, retry.due, retry.attempt)) {
        times.push(retry.due);
      }
      expect(times).toHaveLength(13);
      expect(times[1] - times[0]).toBeLessThanOrEqual(1000);
      expect((times[12] - times[0]) / 60_000).toSatisfy((minutes) => minutes > 10 && minutes < 22);
    }),
    { seed: 7 },
  );
});

test("chains that different events start on one failing key merge", () => {
  const ends = [0, 700, 3300, 41_000].map((delay) => {
    let retry = { due: START + delay, attempt: 0 };
    while (retry.due < START + 600_000) retry = fail(new Retries(), "key", retry.due, retry.attempt);
    return retry.due;
  });
  expect(new Set(ends).size).toBe(1);
});

test.each([250, 2500])("when %i keys fail together, no second brings more than 25 of them back", (count) => {
  const retries = new Retries();
  let waiting = Array.from({ length: count }, (_, index) => fail(retries, `key-${index}`, START + index * 20));
  let most = 0;
  for (let now = START; now < START + 300_000; now += 1000) {
    const { due = [], later = [] } = Object.groupBy(waiting, (retry) => (retry.due <= now ? "due" : "later"));
    most = Math.max(most, due.length);
    waiting = [...later, ...due.map(({ key, attempt }) => fail(retries, key, now, attempt))];
  }
  expect(most).toBeLessThanOrEqual(25);
});

test("a storm does not delay the first retry of an unrelated key", () => {
  const retries = new Retries();
  for (let index = 0; index < 1000; index++) fail(retries, `addon/broken/cluster-${index}`, START);
  for (const key of ["rollout/healthy", "addon/healthy/cluster-1"]) {
    expect(fail(retries, key, START).due).toBe(START + 1000);
  }
});

test("a minute after such a storm, a failure is retried promptly again", () => {
  const retries = new Retries();
  for (let index = 0; index < 1000; index++) fail(retries, `key-${index}`, START);
  expect(fail(retries, "later", START + 60_000).due).toBe(START + 61_000);
});
