import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { sqsRefusal } from "../../local/faults/wire.ts";
import { parseStatus } from "../../shared/hub/errors.ts";
import { byBytes, canonicalJson, clone, joinKey, parseJson, sameJson, splitKey } from "../../shared/index.ts";
import { toBatch, toDeadLetters, toTimer, toWork } from "../../shared/queues/envelope.ts";
import { deduplicationId, groupId, parseMessage } from "../../shared/queues/message.ts";
import { unusedDue } from "../../shared/runtime/retry.ts";

const check = (...args) => fc.assert(fc.property(...args), { seed: 1, numRuns: 300 });
const text = fc.string({ unit: "binary" });

describe("keys", () => {
  const part = fc.oneof(text, fc.string({ unit: fc.constantFrom("/", "%", "%2F", "%25", "2", "5", "F") }));
  const parts = fc.array(part, { minLength: 1, maxLength: 5 });

  test("any parts come back as they went in", () =>
    check(parts, (given) => void expect(splitKey(joinKey(...given))).toEqual(given)));

  test("keys share a message group only if they are the same", () =>
    check(fc.nat(140), text, text, (length, a, b) => {
      const [first, second] = [a, b].map((end) => "k".repeat(length) + end);
      expect(groupId(first) === groupId(second)).toBe(a === b);
    }));

  test("moving the boundary between two parts changes a deduplication ID", () =>
    check(
      text,
      fc.string({ minLength: 1 }),
      text,
      (a, b, c) => deduplicationId(a + b, c) !== deduplicationId(a, b + c),
    ));
});

describe("messages", () => {
  const message = fc.record(
    {
      v: fc.constant(1),
      controller: fc.constant("widgets"),
      key: fc.string({ unit: "binary", minLength: 1, maxLength: 1024, size: "large" }),
      cause: text,
      hint: text,
      part: fc.constantFrom("feedback"),
      due: fc.nat(),
      attempt: fc.nat(),
    },
    { requiredKeys: ["v", "controller", "key", "cause", "due"] },
  );

  test("SQS accepts every envelope of any key, and its body reads back whole", () =>
    check(message, fc.nat(), (sent, now) => {
      for (const envelope of [toWork(sent), toBatch(sent, deduplicationId(sent.key)), toTimer(sent, now)]) {
        expect(sqsRefusal(envelope)).toBeUndefined();
        expect(parseMessage(envelope.body)).toEqual({ message: sent });
      }
    }));

  test("a timer is never early, unless it is chained, and never reuses the time that woke its step", () =>
    check(message, fc.nat(), fc.nat(), (sent, now, wokenAt) => {
      const due = unusedDue(sent.due, now, wokenAt);
      const { delaySeconds } = toTimer({ ...sent, due }, now);
      expect(due).toBeGreaterThan(Math.max(now, wokenAt, sent.due - 1));
      expect(delaySeconds === 900 || now + delaySeconds * 1000 >= due).toBe(true);
    }));

  const damaged = fc.tuple(message, fc.nat(), fc.nat(5), text).map(([sent, at, length, insert]) => {
    const body = JSON.stringify(sent);
    return body.slice(0, at % body.length) + insert + body.slice((at % body.length) + length);
  });
  const mistyped = fc
    .tuple(message, fc.constantFrom("v", "controller", "key", "due", "waits", "other"), fc.jsonValue())
    .map(([sent, field, value]) => JSON.stringify({ ...sent, [field]: value }));

  test("any body gives a message that reads the same again, or a reason that can be dead-lettered", () =>
    check(fc.oneof(text, fc.json(), damaged, mistyped), (body) => {
      const { message: read, problem } = parseMessage(body);
      if (read) return void expect(parseMessage(JSON.stringify(read))).toEqual({ message: read });
      const letter = toDeadLetters("widgets.fifo", body, problem);
      expect(sqsRefusal(letter)).toBeUndefined();
      expect(letter.reason).toMatch(/^\P{Cc}{1,1024}$/u);
    }));

  test("any error body from the hub gives a reason and a message", () =>
    check(fc.oneof(text, fc.json()), (body) => {
      expect(parseStatus(body)).toMatchObject({ reason: expect.any(String), message: expect.any(String) });
    }));
});

describe("canonical JSON", () => {
  const json = fc.json({ stringUnit: "binary" }).map((source) => JSON.parse(JSON.stringify(JSON.parse(source))));
  const reversed = (value) => {
    if (Array.isArray(value)) return value.map(reversed);
    if (typeof value !== "object" || value === null) return value;
    return Object.fromEntries(
      Object.entries(value)
        .toReversed()
        .map(([key, each]) => [key, reversed(each)]),
    );
  };

  test("it reads back as the same value, and ignores the order of keys", () =>
    check(json, (value) => {
      expect(JSON.parse(canonicalJson(value))).toEqual(value);
      expect(canonicalJson(reversed(value))).toBe(canonicalJson(value));
      expect(sameJson(reversed(value), value)).toBe(true);
    }));

  test("two values are the same exactly if their canonical forms are", () => {
    const { small } = fc.letrec((tie) => ({
      small: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom(null, 0, "", "0", false),
        fc.array(tie("small"), { maxLength: 1 }),
        fc.dictionary(fc.constantFrom("0", "length", "constructor"), tie("small"), { maxKeys: 1 }),
      ),
    }));
    return check(small, small, (a, b) => sameJson(a, b) === (canonicalJson(a) === canonicalJson(b)));
  });

  test("keys are ordered by their UTF-8 bytes", () =>
    check(text, text, text, (prefix, a, b) => {
      const [first, second] = [prefix + a, prefix + b];
      expect(Math.sign(byBytes(first, second))).toBe(Buffer.compare(Buffer.from(first), Buffer.from(second)));
    }));

  test("every 64-bit integer keeps its digits", () =>
    check(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), (integer) => {
      const source = `{"a":[${integer}],"b":${integer}}`;
      expect(canonicalJson(clone(parseJson(source)))).toBe(source);
    }));
});
