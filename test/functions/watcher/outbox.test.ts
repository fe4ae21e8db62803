import { afterEach, expect, test, vi } from "vitest";
import { Outbox } from "../../../functions/watcher/outbox.ts";
import { Recorder } from "../../../local/index.ts";

afterEach(() => vi.restoreAllMocks());

const message = (key) => ({ v: 1, controller: "widgets", key, cause: "test" });

function outbox(send) {
  return new Outbox({ send, log: new Recorder().log, batchSeconds: 1, signal: new AbortController().signal });
}

test("events share a message only within its window, and no two windows or watchers share an ID", async () => {
  const sent = [];
  const [first, second] = [1, 2].map(() => outbox(async (envelope) => void sent.push(envelope.deduplicationId)));
  const now = vi.spyOn(performance, "now");
  for (const [box, time, total] of [
    [first, 5000, 1],
    [first, 5999, 1],
    [first, 6000, 2],
    [second, 6000, 3],
  ]) {
    now.mockReturnValue(time);
    box.batched(message("a"));
    await expect.poll(() => box.idle, { interval: 5 }).toBe(true);
    expect([sent.length, new Set(sent).size]).toEqual([total, total]);
  }
});

test("an event that calls for a whole step never merges into one that calls for a part", async () => {
  const parts = [];
  const box = outbox(async ({ body }) => void parts.push(JSON.parse(body).part));
  for (const part of ["status", undefined, "status"]) box.prompt({ ...message("a"), part });
  await expect.poll(() => box.idle, { interval: 5 }).toBe(true);
  expect(parts).toEqual(["status", undefined]);
});

test("an event that comes while its key is being sent gets a message of its own", async () => {
  const accepted = Promise.withResolvers();
  const send = vi.fn(() => accepted.promise);
  const box = outbox(send);
  box.prompt(message("a"));
  await expect.poll(() => send.mock.calls.length, { interval: 5 }).toBe(1);
  for (let count = 0; count < 100; count++) box.prompt(message("a"));
  accepted.resolve();
  await expect.poll(() => box.idle, { interval: 5 }).toBe(true);
  expect(send).toHaveBeenCalledTimes(2);
});
