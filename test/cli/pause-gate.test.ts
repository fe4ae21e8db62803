import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Signals } from "../../functions/watcher/signals.ts";
import { Tracker } from "../../functions/watcher/tracker.ts";
import { HubUnavailableError, PermanentError } from "../../shared/index.ts";
import { Pauses } from "../../shared/runtime/pause-gate.ts";
import { PAUSE_CACHE_MS, PAUSES, PAUSES_FIELD, pauseWatch, RESUME_KEY } from "../../shared/runtime/pauses.ts";
import { runStep } from "../../shared/runtime/step.ts";
import { Widgets, widgetController } from "../support/widgets.ts";

/** Orders of events that a real hub cannot be made to give on demand. test/cli/operate.test.ts uses a real one. */

const widget = { apiVersion: "test.hubstep.io/v1", kind: "Widget", metadata: { name: "w", resourceVersion: "1" } };
const PAUSED = { v: 1, pauses: [{ controller: "widgets", since: "2027-01-01T00:00:00Z" }], resumes: {} };
const RESUMED = { v: 1, pauses: [], resumes: { widgets: 1 } };
const paint = ({ hub }) => hub.patch(Widgets, widget, {}).then(() => ({ requeueAt: 5 }));

function configMap(state) {
  const data = { [PAUSES_FIELD]: JSON.stringify(state) };
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { ...PAUSES, uid: "u" }, data };
}

function scene(reconcile = paint) {
  const hub = { state: undefined, status: undefined, reads: 0, writes: 0 };
  const transport = async ({ method, path }) => {
    if (!path.endsWith(PAUSES.name)) {
      hub.writes += Number(method !== "GET");
      return { status: 200, body: JSON.stringify(widget) };
    }
    hub.reads++;
    return { status: hub.status ?? (hub.state ? 200 : 404), body: JSON.stringify(configMap(hub.state)) };
  };
  const configured = { controller: widgetController(reconcile).controller, settings: {}, assets: {} };
  const options = { transport, pauses: new Pauses(configured, transport), clock: Date.now, timeoutMs: 30_000 };
  return Object.assign(hub, { step: (key = "w") => runStep(configured, { key, cause: "test" }, options) });
}

test("steps that write share one read, and those that only read make none", async () => {
  const [writing, reading] = [scene(), scene(async ({ hub }) => void (await hub.get(Widgets, { name: "w" })))];
  await Promise.all(Array.from({ length: 10 }, () => [writing.step(), reading.step()]).flat());
  expect([writing.reads, writing.writes, reading.reads]).toEqual([1, 10, 0]);
});

test("a pause stops a step that is already running, which then leaves no timer", async () => {
  const hub = scene(async (step) => {
    await paint(step);
    hub.state = PAUSED;
    await sleep(PAUSE_CACHE_MS + 20);
    return paint(step);
  });
  expect([await hub.step(), hub.writes]).toEqual([{}, 1]);
});

test("a key that comes just after a resumption is not dropped on the word of an older reading", async () => {
  const hub = scene();
  hub.state = PAUSED;
  await hub.step();
  hub.state = RESUMED;
  expect([await hub.step(), hub.writes]).toEqual([{ requeueAt: 5 }, 1]);
  expect(await hub.step(RESUME_KEY)).toEqual({ next: ["*"] });
});

test("a failure is excused only during a pause", async () => {
  const fail = () => Promise.reject(new PermanentError("hopeless"));
  await expect(scene(fail).step()).rejects.toThrow("hopeless");
  expect(await Object.assign(scene(fail), { state: PAUSED }).step()).toEqual({});
});

test("nothing is written while the pauses are of a later format, or the hub fails to give them", async () => {
  const [later, failing] = [Object.assign(scene(), { state: { v: 2 } }), Object.assign(scene(), { status: 500 })];
  await later.step();
  await expect(failing.step()).rejects.toThrow(HubUnavailableError);
  expect(later.writes + failing.writes).toBe(0);
});

test("an identity that may not read the pauses works, but losing that right ends no pause", async () => {
  const [never, lost] = [Object.assign(scene(), { status: 403 }), Object.assign(scene(), { state: PAUSED })];
  await Promise.all([never.step(), lost.step()]);
  await Object.assign(lost, { status: 403 }).step();
  expect([never.writes, lost.writes]).toEqual([1, 0]);
});

test("the watcher sends a key for a resumption, even if it missed the pause, and none for a pause or another's", () => {
  const keysFor = (...states) => {
    const tracker = new Tracker("widgets", pauseWatch("widgets"), new Signals());
    return states.map((state) => [...(tracker.update("id", configMap(state))?.keys ?? [])]);
  };
  expect(keysFor(PAUSED, { ...PAUSED, resumes: { addons: 1 } }, RESUMED)).toEqual([[], [], [RESUME_KEY]]);
  expect(keysFor(RESUMED)).toEqual([[RESUME_KEY]]);
});
