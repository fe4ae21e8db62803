import type { Configured, Result } from "../controller.ts";
import { messageOf } from "../errors.ts";
import { Discovery } from "../hub/discovery.ts";
import { HubUnavailableError } from "../hub/errors.ts";
import { SharedReader } from "../hub/shared-reader.ts";
import type { Transport } from "../hub/transport.ts";
import { type Envelope, toDeadLetters, toTimer, toWork } from "../queues/envelope.ts";
import { groupId, type Message } from "../queues/message.ts";
import { workQueue } from "../queues/topology.ts";
import type { Counts } from "../telemetry.ts";
import { Backlog } from "./backlog.ts";
import { createHandler, type Delivery, type Handler, type Invocation, type Services } from "./handler.ts";
import { Pauses } from "./pause-gate.ts";
import { isProbe, runProbe } from "./probes.ts";
import { Retries, unusedDue } from "./retry.ts";
import { runStep } from "./step.ts";

/** Kept back from the function's timeout, to send a timed-out step's retry. */
const WRAP_UP_MS = 10_000;

const TIMER = "timer";
/** Timers of one key that come closer together than this are a loop, not a periodic check. */
const SHORTEST_PERIOD_MS = 5000;

/** Whether a step that wrote nothing was a periodic check, of which an idle hub has any number. */
function isPeriodic({ cause, due = 0 }: Message, { requeueAt = Number.POSITIVE_INFINITY }: Result): boolean {
  return cause === TIMER && requeueAt - due >= SHORTEST_PERIOD_MS;
}

/** Several messages of one key need one step, since it starts after all of them were sent. */
function collapse(messages: [Message, ...Message[]]): Message {
  const most = (field: "due" | "attempt" | "waits"): number | undefined =>
    Math.max(...messages.map((message) => message[field] ?? 0)) || undefined;
  const [first] = messages;
  const part = messages.every((message) => message.part === first.part) ? first.part : undefined;
  return { ...first, part, due: most("due"), attempt: most("attempt"), waits: most("waits") };
}

/** The function of one controller: a step for each key, then its follow-ups, timer or retry. */
export function controllerHandler(configured: Configured, services: Services & { transport: Transport }): Handler {
  const { transport, send, clock, telemetry } = services;
  const { log } = telemetry;
  const controller = configured.controller.name;
  const queue = workQueue(controller);
  const discovery = new Discovery(transport);
  const backlog = new Backlog();
  const retries = new Retries();
  const pauses = new Pauses(configured, transport, discovery);

  /** Makes the messages for one step's follow-ups, each key at most once. */
  function followUpsOf({ key }: Message): (next: Result["next"]) => Envelope[] {
    const cause = `follow-up of ${key}`.slice(0, 1024);
    const made = new Set<string>();
    return (next = []) =>
      next
        .map((each) => (typeof each === "string" ? { key: each } : each))
        .filter((each) => !made.has(each.key) && made.add(each.key))
        .map((each) => toWork({ v: 1, controller, cause, ...each }));
  }

  function wakeUp({ key, due }: Message, { requeueAt }: Result): Envelope[] {
    if (requeueAt === undefined || requeueAt === Number.POSITIVE_INFINITY) return [];
    const now = clock();
    return [toTimer({ v: 1, controller, key, cause: TIMER, due: unusedDue(requeueAt, now, due) }, now)];
  }

  function afterFailure(message: Message, error: unknown, counts: Counts): Envelope[] {
    const now = clock();
    const retry = retries.after(message, error, now);
    const fields = { controller, key: message.key, cause: message.cause, error: messageOf(error) };
    counts.add(error instanceof HubUnavailableError ? "HubUnavailable" : "StepFailures");
    if (retry) {
      log.warn("step failed and will be retried", { ...fields, attempt: retry.attempt });
      // The relay keeps only one timer of a key and time, so each must call for the whole step.
      return [toTimer({ ...retry, part: undefined, due: unusedDue(retry.due, now, message.due) }, now)];
    }
    log.error("step failed and was dead-lettered", fields);
    counts.add("DeadLetters");
    const body = JSON.stringify({ v: 1, controller, key: message.key, cause: message.cause });
    return [toDeadLetters(queue, body, fields.error)];
  }

  /** Resolves to what must be sent next, and whether the step succeeded. */
  async function step(
    message: Message,
    shared: SharedReader,
    { counts, remainingMs }: Invocation,
  ): Promise<[Envelope[], boolean]> {
    const { key, cause } = message;
    if (isProbe(key)) return [await runProbe(message, services, counts), false];
    counts.add("Steps");
    const followUps = followUpsOf(message);
    let wrote = false;
    const countBusy = (result: Result): void => {
      if (wrote || !isPeriodic(message, result)) counts.add("BusySteps");
    };
    return runStep(configured, message, {
      transport,
      discovery,
      shared,
      pauses,
      clock,
      timeoutMs: remainingMs() - WRAP_UP_MS,
      send: message.attempt || message.waits ? undefined : (next) => Promise.all(followUps(next).map(send)),
      metric: (name, value) => counts.add(name, value),
      onHold: (why) => log.info("step held", { controller, key, cause, why }),
      onWrite: (write) => {
        wrote = true;
        log.info("hub write", { controller, key, cause, ...write });
      },
    }).then(
      (result) => {
        countBusy(result);
        return [[...followUps(result.next), ...wakeUp(message, result)], true];
      },
      (error: unknown) => {
        countBusy({});
        return [afterFailure(message, error, counts), false];
      },
    );
  }

  function begin(invocation: Invocation): (deliveries: Delivery[]) => Promise<void> {
    const shared = new SharedReader(transport, discovery);
    return async (deliveries) => {
      // A message in the wrong group could run beside another step of its key, so it is sent again, not run (G2).
      const { grouped = [], astray = [] } = Object.groupBy(deliveries, ({ message, record }) =>
        record.attributes.MessageGroupId === groupId(message.key) ? "grouped" : "astray",
      );
      await Promise.all(astray.map(({ message }) => send(toWork(message))));
      const [first, ...rest] = grouped.filter((delivery) => !backlog.covers(delivery));
      if (!first) return;
      const message = collapse([first.message, ...rest.map((delivery) => delivery.message)]);
      const [envelopes, succeeded] = await step(message, shared, invocation);
      await Promise.all(envelopes.map(send));
      if (succeeded) backlog.finished({ ...first, message });
    };
  }

  const refuse = (message: Message): string | undefined =>
    message.controller === controller ? undefined : `this is the queue of ${controller}, not ${message.controller}`;
  return createHandler({ name: controller, source: () => queue, refuse, begin }, services);
}
