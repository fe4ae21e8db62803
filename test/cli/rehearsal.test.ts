import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { printChanges } from "../../cli/print-changes.ts";
import { queueFigures } from "../../cli/queue-figures.ts";
import { fieldChanges } from "../../cli/rehearsal/changes.ts";
import { Mask } from "../../cli/rehearsal/mask.ts";
import { mergePatch } from "../../cli/rehearsal/merge.ts";
import { deployedStack } from "../../cli/stack-queues.ts";
import { startEmulator } from "../../local/emulator.ts";
import { resourcePath } from "../../shared/hub/paths.ts";
import { ConfigMaps, Namespaces, parseJson, sameJson } from "../../shared/index.ts";
import { DEFAULT_TUNING, queueDefinitions } from "../../shared/queues/topology.ts";
import { addressOf } from "../../shared/runtime/addresses.ts";

const seeded = { seed: 8, numRuns: 200 };

test("a diff is empty exactly when two values are the same", async () => {
  const value = fc.jsonValue({ maxDepth: 3 });
  const pairs = fc.tuple(value, value).map(([before, patch]) => [before, mergePatch(before, patch)]);
  const agrees = ([before, after]) =>
    fieldChanges(before, before).length === 0 && (fieldChanges(before, after).length === 0) === sameJson(before, after);
  await fc.assert(fc.property(pairs, agrees), seeded);
});

test("a path gives back the names that made it", async () => {
  const name = fc.string({ minLength: 1, unit: "grapheme" }).filter((text) => !/^\.{1,2}$|[/%]/.test(text));
  const check = (namespace, object) => {
    const path = `${resourcePath(ConfigMaps, "v1", namespace, object)}/status?a=b`;
    expect(addressOf(path)).toMatchObject({ plural: "configmaps", namespace, name: object, subresource: "status" });
    const own = addressOf(`${resourcePath(Namespaces, "v1", undefined, object)}/status`);
    expect(own).toMatchObject({ plural: "namespaces", namespace: undefined, name: object });
  };
  await fc.assert(fc.property(name, name, check), seeded);
});

test("a Secret's value is masked in it, in a manifest within a string, and where a step has copied it", () => {
  const mask = new Mask();
  const secret = { kind: "Secret", data: { long: btoa("hunter2-hunter2"), short: btoa("abc") } };
  mask.learn(secret);
  const shown = mask.object({
    secret,
    nested: [{ kind: "Secret", stringData: { other: "unseen-1" } }],
    text: JSON.stringify({ kind: "Secret", stringData: { other: "unseen-2" } }),
    env: ["postgres://me:hunter2-hunter2@db", "abc", "abcdef"],
  });
  expect(JSON.parse(JSON.stringify(shown))).toEqual({
    secret: { kind: "Secret", data: { long: "***", short: "***" } },
    nested: [{ kind: "Secret", stringData: { other: "***" } }],
    text: "***",
    env: ["***", "***", "abcdef"],
  });
  expect(mask.text("cannot use hunter2-hunter2 here")).toBe("cannot use *** here");
});

test("a long plan shows examples and every deletion, with plain text and exact integers", () => {
  const log = vi.spyOn(console, "log").mockImplementation(() => undefined);
  onTestFinished(() => log.mockRestore());
  const fields = fieldChanges({}, parseJson('{"size": 9007199254740993, "text": "\\u001b[2J"}'));
  const changes = ["change", "delete"].flatMap((action) =>
    Array.from({ length: 30 }, (_, index) => ({
      action,
      kind: "Widget",
      object: `Widget \u009b${index}`,
      ...(action === "change" && { fields }),
    })),
  );
  printChanges(changes);
  const text = log.mock.calls.join("\n");
  expect(text.match(/delete Widget \\u009b/g)).toHaveLength(30);
  expect(text).toContain("change the same fields of 28 more of kind Widget");
  expect(text).toContain("+ size: 9007199254740993");
  expect(text).not.toContain("\u001b[2J");
});

test("a deployed queue's age is CloudWatch's latest figure, and its absence spoils no other", async () => {
  const queues = queueDefinitions(["addons"], DEFAULT_TUNING).map((queue) => ({
    ...queue,
    name: `prod_${queue.name}`,
    consumer: undefined,
  }));
  const emulator = await startEmulator(queues);
  const asked = [];
  const cloudWatch = createServer(async (request, response) => {
    asked.push(await json(request));
    const Datapoints = [120, 180, 60].map((Timestamp) => ({ Timestamp, Maximum: Timestamp / 2 }));
    response.writeHead(asked.length === 1 ? 200 : 403, { "content-type": "application/x-amz-json-1.0" });
    response.end(
      JSON.stringify(asked.length === 1 ? { Datapoints } : { __type: "AccessDenied", message: "not allowed" }),
    );
  });
  await once(cloudWatch.listen(0, "127.0.0.1"), "listening");
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    cloudWatch.close().closeAllConnections();
    await emulator.stop();
  });
  vi.stubEnv("AWS_ENDPOINT_URL_SQS", emulator.endpoint);
  vi.stubEnv("AWS_ENDPOINT_URL_CLOUDWATCH", `http://127.0.0.1:${cloudWatch.address().port}`);
  const stack = await deployedStack("prod");
  await stack.send({ queue: "addons.fifo", body: "{}", groupId: "g", deduplicationId: "d" });
  const warnings = [];
  const figures = () => queueFigures(stack, "addons.fifo", (text) => warnings.push(text));
  expect(await figures()).toMatchObject({ waiting: 1, oldestSeconds: 90, deadLetters: 0 });
  expect(asked[0].Dimensions).toEqual([{ Name: "QueueName", Value: "prod_addons.fifo" }]);
  expect(await figures()).toMatchObject({ waiting: 1, oldestSeconds: null });
  expect(warnings).toEqual(["cannot read the age of messages: not allowed"]);
});
