import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Watcher } from "../../../functions/watcher/watcher.ts";
import { failure, Gateway } from "../../../local/faults/gateway.ts";
import { Recorder } from "../../../local/index.ts";
import { useHub } from "../../support/hub.ts";
import { Widgets, widgetController } from "../../support/widgets.ts";

const context = useHub([Widgets]);
let tests = 0;

/** A watcher of this test's widgets alone, behind a gateway. `sent` has the keys that SQS accepted. */
async function start({ existing = [], watch = {}, intercept = (path) => path, ...options } = {}) {
  const { hub } = context;
  const labels = { test: String(++tests) };
  const put = (name, size = 1) => hub.admin.apply(Widgets, { metadata: { name, labels }, spec: { size } });
  const remove = async (name) => hub.admin.delete(Widgets, await hub.admin.get(Widgets, { name }));
  for (const name of existing) await put(name);
  const gateway = Object.assign(new Gateway(hub, hub.connection), { intercept });
  const recorder = new Recorder();
  const sqs = { accept: async () => undefined };
  const sent = [];
  const watcher = new Watcher({
    controllers: [{ controller: widgetController(undefined, { labels, ...watch }).controller, settings: {} }],
    connection: gateway.connection,
    log: recorder.log,
    batchSeconds: 0,
    send: ({ body }) => sqs.accept().then(() => void sent.push(JSON.parse(body).key)),
    ...options,
  });
  onTestFinished(() => {
    watcher.stop();
    return gateway.stop();
  });
  await watcher.started;
  await expect.poll(() => watcher.idle && watcher.healthy).toBe(true);
  return { gateway, watcher, recorder, sqs, sent, first: sent.splice(0), put, remove };
}

test("after a 410 it lists again, and sends what changed or vanished meanwhile and nothing else", async () => {
  const { gateway, sent, put, remove, watcher } = await start({ existing: ["same", "changed", "deleted", "reborn"] });
  const drop = gateway.silence();
  await Promise.all([put("changed", 2), put("new"), remove("deleted"), remove("reborn").then(() => put("reborn"))]);
  let lists = 0;
  gateway.intercept = (path) => {
    if (!path.includes("watch=true")) lists++;
    return lists === 0 ? failure(410, "Expired") : path;
  };
  drop();
  await expect.poll(() => sent.toSorted()).toEqual(["changed", "deleted", "new", "reborn"]);
  await expect.poll(() => watcher.healthy).toBe(true);
  gateway.expire();
  await expect.poll(() => lists).toBe(2);
  await put("last");
  await expect.poll(() => sent.slice(4)).toEqual(["last"]);
});

test("a list that expires between pages is taken again, and no key is lost", async () => {
  let continued = 0;
  const { first } = await start({
    existing: ["page-1", "page-2", "page-3"],
    intercept: (path) =>
      path.includes("continue=") && ++continued === 2 ? failure(410, "Expired") : path.replace(/limit=\d+/, "limit=1"),
  });
  expect(continued).toBeGreaterThan(2);
  expect(first.toSorted()).toEqual(["page-1", "page-2", "page-3"]);
});

test("a watch that falls silent without ending is replaced, and its events arrive", async () => {
  const { gateway, sent, put, recorder } = await start({ watchSeconds: 2 });
  await expect
    .poll(async () => {
      // Silences the next watch too, should this one have just ended.
      if (recorder.problems.length === 0) gateway.silence();
      await put("unheard");
      return recorder.problems[0]?.error;
    })
    .toBeDefined();
  await expect.poll(() => sent).toEqual(["unheard"]);
});

test("cut off from SQS it says so once, merges each key's events, and sends them all afterwards", async () => {
  const { sqs, sent, put, watcher, recorder } = await start();
  sqs.accept = () => Promise.reject(new TypeError("fetch failed"));
  await put("early");
  await expect.poll(() => watcher.healthy).toBe(false);
  for (let size = 1; size <= 20; size++) await put("busy", size);
  sqs.accept = async () => undefined;
  await put("late");
  await expect.poll(() => sent.at(-1)).toBe("late");
  expect(sent.slice(0, 2)).toEqual(["early", "busy"]);
  expect(sent.length).toBeLessThan(10);
  await expect.poll(() => watcher.healthy).toBe(true);
  expect(recorder.problems.map(({ message }) => message)).toEqual(["cannot send to SQS; retrying"]);
});

test("with 10,000 keys unsent it stops reading, and loses nothing", async () => {
  const read = new Set();
  const keys = ({ metadata: { name } }) => {
    read.add(name);
    return name === "flood" ? Array.from({ length: 10_100 }, (_, index) => `key-${index}`) : [name];
  };
  const { sqs, sent, put } = await start({ watch: { keys } });
  const unblocked = Promise.withResolvers();
  sqs.accept = () => unblocked.promise;
  await put("flood");
  await expect.poll(() => read.has("flood")).toBe(true);
  await put("behind");
  await sleep(500);
  expect(read.has("behind")).toBe(false);
  unblocked.resolve();
  await expect.poll(() => sent.at(-1)).toBe("behind");
  expect(new Set(sent).size).toBe(10_101);
});
