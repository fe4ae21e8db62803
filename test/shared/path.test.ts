import { setTimeout as sleep } from "node:timers/promises";
import { ReceiveMessageCommand, SendMessageCommand } from "@aws-sdk/client-sqs";
import { describe, expect, onTestFinished, test } from "vitest";
import { locateAsset } from "../../local/assets.ts";
import { deploy, generateCrd } from "../../local/index.ts";
import { toRecord } from "../../local/poller.ts";
import { Recorder } from "../../local/recorder.ts";
import { configure } from "../../shared/controller.ts";
import { httpTransport } from "../../shared/hub/transport.ts";
import { CustomResourceDefinitions, HubError, MissingApiError, PermanentError, Secrets } from "../../shared/index.ts";
import { controllerHandler } from "../../shared/runtime/controller-handler.ts";
import { useHub } from "../support/hub.ts";
import { Widgets, widgetController } from "../support/widgets.ts";

const context = useHub([Widgets]);

async function start(reconcile?, { watch = {}, ...options } = {}) {
  const widgets = widgetController(reconcile, watch);
  const stack = await deploy(context.hub, { controllers: [widgets.controller], ...options });
  onTestFinished(() => stack.stop());
  await stack.idle();
  const { sqs, queueUrl } = stack.emulator;
  return {
    ...widgets,
    stack,
    inject: (queue, MessageBody, more = {}) =>
      sqs.send(new SendMessageCommand({ QueueUrl: queueUrl(queue), MessageBody, ...more })),
    async deadLetters(queue) {
      const input = { QueueUrl: queueUrl(queue), MaxNumberOfMessages: 10, MessageAttributeNames: ["All"] };
      const { Messages = [] } = await sqs.send(new ReceiveMessageCommand({ ...input, VisibilityTimeout: 0 }));
      return Messages.map(({ Body, MessageAttributes }) => [Body, MessageAttributes.reason.StringValue]);
    },
  };
}

const put = (name, size = 0) => context.hub.admin.apply(Widgets, { metadata: { name }, spec: { size } });

describe("events", () => {
  test("a burst on one key causes one step, and an update just after it another", async () => {
    const seen = [];
    const { stack, of } = await start(async ({ hub, key }) => {
      if (key === "burst") seen.push((await hub.get(Widgets, { name: key })).spec.size);
    });
    for (const size of [1, 2, 3]) await put("burst", size);
    await expect.poll(() => seen, { interval: 5 }).toEqual([3]);
    await put("burst", 4);
    await expect.poll(() => seen).toEqual([3, 4]);
    await stack.idle();
    expect(of("burst")).toHaveLength(2);
  });

  test("a deletion skips the delay that an update waits for", async () => {
    const { of } = await start(undefined, { tuning: { batchSeconds: 600 } });
    await put("slow");
    await context.hub.admin.delete(Widgets, await put("gone"));
    await expect.poll(() => of("gone")).toMatchObject([{ cause: "Widget gone deleted" }]);
    expect(of("slow")).toEqual([]);
  });

  test("an update that leaves the digest alone causes no step", async () => {
    const { stack, of } = await start(undefined, { watch: { digest: ({ spec }) => spec?.size } });
    const widget = await put("digest");
    await expect.poll(() => of("digest")).toHaveLength(1);
    await context.hub.admin.patch(Widgets, widget, { metadata: { labels: { a: "b" } } });
    await stack.idle();
    expect(of("digest")).toHaveLength(1);
  });

  test("a new watcher, and a retry of everything, each send all keys", async () => {
    await put("old");
    const { stack, of, inject } = await start();
    expect(of("old")).toMatchObject([{ cause: "resync" }]);
    await inject("timers", '{"controller":"widgets"}');
    await stack.idle();
    expect(of("old")).toHaveLength(2);
  });

  test("a CRD that appears later is watched, and its absence is no missing object", async () => {
    const resource = { ...Widgets, kind: "Gadget", plural: "gadgets" };
    const { of } = await start(undefined, { watch: { resource } });
    await expect(context.hub.admin.get(resource, { name: "late" })).rejects.toThrow(MissingApiError);
    await context.hub.admin.create(CustomResourceDefinitions, generateCrd(resource));
    await context.hub.apply({ apiVersion: "test.hubstep.io/v1", kind: "Gadget", metadata: { name: "late" } });
    await expect.poll(() => of("late")).not.toEqual([]);
  });
});

describe("messages", () => {
  test("a malformed message is dead-lettered with its reason and holds up nothing", async () => {
    const { stack, of, inject, deadLetters } = await start();
    const group = (id) => ({ MessageGroupId: "next", MessageDeduplicationId: id });
    await inject("widgets.fifo", "{oops", group("1"));
    await inject("widgets.fifo", '{"v":2,"controller":"widgets"}', group("2"));
    await inject("widgets.fifo", '{"controller":"widgets","key":"next"}', group("3"));
    await inject("timers", '{"controller":"nobody"}');
    await stack.idle();
    expect(of("next")).toHaveLength(1);
    expect(await deadLetters("dead-widgets.fifo")).toEqual([
      ["{oops", "malformed message: the body is not JSON"],
      ['{"v":2,"controller":"widgets"}', "malformed message: v: this release reads only version 1"],
    ]);
    expect(await deadLetters("dead-timers")).toEqual([
      ['{"controller":"nobody"}', "malformed message: controller: expected one of widgets"],
    ]);
  });

  test("messages in the wrong group never run beside each other, and no repeated retry is lost", async () => {
    let running = 0;
    let most = 0;
    const { stack, of, inject } = await start(async ({ key }) => {
      if (key !== "one key") return;
      most = Math.max(most, ++running);
      await sleep(200);
      running--;
    });
    const body = '{"controller":"widgets","key":"one key"}';
    for (const id of ["a", "b"]) await inject("widgets.fifo", body, { MessageGroupId: id, MessageDeduplicationId: id });
    await inject("timers", body);
    await inject("timers", body);
    await stack.idle();
    expect([of("one key").length, most]).toEqual([4, 1]);
  });
});

test("a key's backlog collapses into the one step that begins after it was sent", async () => {
  const gate = Promise.withResolvers();
  const { stack, of, inject } = await start(({ key }) => (key === "busy" ? gate.promise : undefined), {
    tuning: { concurrency: 1 },
  });
  const send = (id) =>
    inject("widgets.fifo", '{"controller":"widgets","key":"busy","cause":"event"}', {
      MessageGroupId: "busy",
      MessageDeduplicationId: id,
    });
  await send("first");
  await expect.poll(() => of("busy")).toHaveLength(1);
  for (const id of "abcde") await send(id);
  await sleep(200);
  gate.resolve();
  await stack.idle();
  expect(of("busy")).toHaveLength(2);
});

describe("a part of a step", () => {
  const watch = { part: "size", pace: "prompt" };

  test("is asked for by its watch's events, and never by a resync or a retry", async () => {
    const parts = [];
    const { stack } = await start(
      async ({ key, part }) => {
        if (key === "part" && parts.push(part) === 1) throw new Error("boom");
      },
      { watch },
    );
    await put("part");
    await expect.poll(() => parts).toEqual(["size", undefined]);
    stack.watcher.resync();
    await put("part", 1);
    await stack.idle();
    expect(parts.slice(2).sort()).toEqual(["size", undefined]);
  });

  test("stands in for no message that asks for the whole", async () => {
    const parts = [];
    const { controller } = widgetController(async ({ part }) => void parts.push(part));
    const handler = controllerHandler(await configure(controller, {}, locateAsset), {
      transport: httpTransport(context.hub.connection),
      send: async () => undefined,
      telemetry: new Recorder(),
      clock: Date.now,
    });
    const invoke = (sent, ...wanted) => {
      const Attributes = { MessageGroupId: "k", SentTimestamp: sent, ApproximateFirstReceiveTimestamp: sent + 1000 };
      const bodies = wanted.map((part) => JSON.stringify({ controller: "widgets", key: "k", cause: "event", part }));
      const Records = bodies.map((Body) => toRecord({ Body, Attributes }, ""));
      return handler({ Records }, { getRemainingTimeInMillis: () => 60_000 });
    };
    await invoke(1000, "size", "size");
    await invoke(1000, undefined);
    await invoke(5000, "size", undefined);
    expect(parts).toEqual(["size", undefined, undefined]);
  });
});

describe("timers and failures", () => {
  test("steps that ask for the same time share one wake-up, which is never early", async () => {
    let due = 0;
    const { stack, of } = await start(async ({ key, now }) => {
      if (key !== "alarm") return;
      due ||= now() + 2000;
      return now() < due ? { requeueAt: due } : undefined;
    });
    for (let count = 0; count < 3; count++) await stack.retry("widgets", "alarm");
    await expect.poll(async () => of("alarm").length > 3 && (await stack.emulator.depth("timers")).delayed).toBe(0);
    await stack.idle();
    const woken = of("alarm").filter(({ cause }) => cause === "timer");
    expect(woken).toHaveLength(1);
    expect(woken[0].at).toBeGreaterThanOrEqual(due);
  });

  test("a step that asks again for the time that woke it is woken again", async () => {
    const due = Date.now() + 1000;
    const { stack, of } = await start(async ({ key }) => (key === "early" ? { requeueAt: due } : undefined));
    await stack.retry("widgets", "early");
    await expect.poll(() => of("early").length).toBeGreaterThanOrEqual(3);
  });

  test("a failing key is retried with back-off, and dead-lettered at its last attempt", async () => {
    const { stack, of, inject, deadLetters } = await start(async ({ key }) => {
      if (key === "hopeless") throw new PermanentError("never");
      if (key === "flaky" || key === "tired") throw new Error("boom");
    });
    await stack.retry("widgets", "flaky");
    await stack.retry("widgets", "hopeless");
    await inject("timers", '{"controller":"widgets","key":"tired","attempt":12}');
    await expect.poll(() => of("flaky").length).toBeGreaterThanOrEqual(2);
    const dead = await deadLetters("dead-widgets.fifo");
    expect(dead.map(([body, reason]) => [JSON.parse(body).key, reason]).sort()).toEqual([
      ["hopeless", "never"],
      ["tired", "boom"],
    ]);
  });

  test("follow-ups sent ahead run beside their step, and not once for each failure", async () => {
    const early = Promise.withResolvers();
    const failures = [new HubError(409, "Conflict", "lost a race"), new Error("boom"), new Error("boom")];
    const sent = [];
    const send = (inner) => (envelope) => {
      sent.push(JSON.parse(envelope.body).key);
      return inner(envelope);
    };
    const { stack, of } = await start(
      async ({ key, sendAhead }) => {
        if (key === "ahead") early.resolve();
        if (key !== "leader") return;
        await sendAhead([{ key: "ahead" }]);
        await early.promise;
        if (failures.length > 0) throw failures.shift();
        return { next: ["ahead"] };
      },
      { intercept: { send } },
    );
    await stack.retry("widgets", "leader");
    await expect.poll(() => of("leader")).toHaveLength(4);
    await stack.idle();
    // Once ahead of the first try, and once in the result of the last.
    expect(sent.filter((key) => key === "ahead")).toHaveLength(2);
  });

  test("a throttling hub uses up no attempts", async () => {
    let throttled = 0;
    const transport = (inner) => (request) => (throttled++ < 2 ? { status: 429, body: "" } : inner(request));
    const { of, inject, deadLetters } = await start(
      async ({ hub, key }) => void (key === "last" && (await hub.list(Widgets))),
      { intercept: { transport } },
    );
    await inject("timers", '{"controller":"widgets","key":"last","attempt":12}');
    await expect.poll(() => of("last")).toHaveLength(3);
    expect(await deadLetters("dead-widgets.fifo")).toEqual([]);
  });
});

describe("writes", () => {
  test("each is logged with its controller, key, cause, verb and object, and without its body", async () => {
    await put("logged");
    const { stack } = await start(async ({ hub, key }) => {
      const widget = key === "logged" && (await hub.get(Widgets, { name: key }));
      if (widget && !widget.spec.colour) await hub.patch(Widgets, widget, { spec: { colour: "mauve" } });
    });
    expect(stack.recorder.writes).toMatchObject([
      { controller: "widgets", key: "logged", cause: "resync", verb: "patch", object: "Widget logged" },
    ]);
    expect(JSON.stringify(stack.recorder.logs)).not.toContain("mauve");
  });

  test("a stale or recreated object is neither changed nor deleted", async () => {
    const { admin } = context.hub;
    const stale = await put("contested", 1);
    const current = await put("contested", 2);
    const conflict = { status: 409 };
    await expect(admin.patch(Widgets, stale, { spec: { size: 3 } })).rejects.toMatchObject(conflict);
    await expect(admin.delete(Widgets, stale)).rejects.toMatchObject(conflict);
    const impostor = { ...current, metadata: { ...current.metadata, uid: "another" } };
    await expect(admin.delete(Widgets, impostor)).rejects.toMatchObject(conflict);
  });

  test("64-bit integers survive a read and a write", async () => {
    const { admin } = context.hub;
    const created = await admin.create(Widgets, {
      metadata: { name: "long" },
      spec: { id: JSON.rawJSON("9007199254740993") },
    });
    expect(JSON.stringify((await admin.update(Widgets, created)).spec)).toBe('{"id":9007199254740993}');
  });

  test("text that YAML treats specially survives an apply", async () => {
    const spec = { text: "a\u007f \u0085 b \u2028 \ufeff😀\t" };
    expect((await context.hub.admin.apply(Widgets, { metadata: { name: "text" }, spec })).spec).toEqual(spec);
  });

  test("a refused Secret's error quotes none of it", async () => {
    const draft = { metadata: { name: "s", namespace: "default", labels: { a: "hunter2 hunter2" } } };
    await expect(context.hub.admin.create(Secrets, draft)).rejects.toThrow(
      /^cannot create Secret default\/s: Invalid$/,
    );
  });
});
