import { expect, test } from "vitest";
import { GUARDS, withoutGuard } from "../../chaos/guards.ts";
import { STORIES } from "../../chaos/stories/index.ts";
import { FAULTS, Schedule } from "../../local/faults/schedule.ts";
import { sqsRefusal } from "../../local/faults/wire.ts";

test.each(GUARDS)("the $name is still where npm run chaos takes it out", (guard) => {
  expect(withoutGuard(guard)).not.toContain(guard.text);
  expect(STORIES.map(({ name }) => name)).toContain(guard.story);
});

function strikes(seed, faults = FAULTS) {
  const lines = [];
  const schedule = Object.assign(new Schedule(seed, (line) => lines.push(line)), { armed: true });
  for (const fault of faults) for (let count = 0; count < 20; count++) schedule.strikes(fault, `write ${count}`);
  return lines.sort();
}

test("a seed chooses the same faults whatever the order of the questions, and forty seeds reach them all", () => {
  const all = Array.from({ length: 40 }, (_, seed) => strikes(seed));
  expect(all.map((_, seed) => strikes(seed, FAULTS.toReversed()))).toEqual(all);
  expect(FAULTS.filter((fault) => !all.join().includes(`FAULT ${fault}:`))).toEqual([]);
  expect(strikes(undefined)).toEqual([]);
});

test.each([
  ["a spaced group ID", { queue: "a.fifo", groupId: "a b", deduplicationId: "a" }],
  ["an overlong deduplication ID", { queue: "a.fifo", groupId: "a", deduplicationId: "a".repeat(129) }],
  ["a delay on a FIFO queue", { queue: "a.fifo", groupId: "a", deduplicationId: "a", delaySeconds: 1 }],
  ["a delay of 901 s", { queue: "timers", delaySeconds: 901 }],
])("the layer refuses %s, as SQS does", (_what, envelope) => {
  expect(sqsRefusal(envelope)).toBeDefined();
});
