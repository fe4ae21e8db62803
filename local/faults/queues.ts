import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { SQSRecord } from "aws-lambda";
import type { Envelope, Send } from "../../shared/queues/envelope.ts";
import { deduplicationId, type Message, parseMessage } from "../../shared/queues/message.ts";
import { BATCH_QUEUE, DEFAULT_TUNING, type QueueDefinition } from "../../shared/queues/topology.ts";
import type { Emulator } from "../emulator.ts";
import type { Schedule } from "./schedule.ts";
import type { Timeline } from "./timeline.ts";
import { sqsRefusal, wire } from "./wire.ts";

/** The watcher times its batching windows on the real clock, so they are made short, and the queue's delay with them. */
export const BATCH_SECONDS = 0.005;

export interface QueuesOptions {
  emulator: Emulator;
  definitions: readonly QueueDefinition[];
  schedule: Schedule;
  timeline: Timeline;
  ownsKey(key: string): boolean;
  /** Messages were destroyed. */
  lost(): void;
  fail(problem: string): void;
}

/** A batch that is in flight. */
export interface Lease {
  queue: string;
  records: SQSRecord[];
  /** Its visibility ends at once, though it is still being handled. */
  expire(): void;
  /** Deletes its messages, apart from these, which return when their visibility ends. */
  finish(failed: readonly string[]): void;
}

function subjectOf(body: string): string {
  return parseMessage(body).message?.key ?? body;
}

function groupOf({ eventSourceARN, attributes, messageId }: SQSRecord): string {
  return `${eventSourceARN} ${attributes.MessageGroupId ?? messageId}`;
}

/**
 * The queues of one run. Each message passes through the emulator, which deduplicates it. Delays, visibility, group
 * blocking and redrive are kept here, where they can follow virtual time and be as unkind as SQS.
 */
export class Queues {
  readonly #options: QueuesOptions;
  readonly #wire: Send;
  /** Keeps the deduplication IDs of an earlier run on the same emulator from counting. */
  readonly #run = randomUUID();
  readonly #visible = new Map<string, SQSRecord[]>();
  readonly #hidden = new Set<SQSRecord>();
  readonly #blocked = new Set<string>();
  readonly #timers = new Set<Envelope>();
  readonly #failures = new WeakMap<SQSRecord, number>();
  #sending = 0;

  constructor(options: QueuesOptions) {
    const { schedule } = options;
    this.#options = options;
    this.#wire = wire(options.emulator, {
      fails: (body) => schedule.strikes("failed batch entry", subjectOf(body)),
      arrived: (queue, record) => {
        const subject = `${queue} ${subjectOf(record.body)}`;
        Object.assign(record.attributes, { SentTimestamp: this.#stamp(), ApproximateFirstReceiveTimestamp: "" });
        const copy = { ...record, messageId: randomUUID() };
        if (schedule.strikes("duplicate", subject)) this.#hide(queue, { ...record }, schedule.seconds(60));
        if (schedule.strikes("several of a group", subject)) this.#queue(queue).push(copy);
        if (schedule.strikes("reordering", subject)) this.#hide(queue, record, schedule.seconds(20));
        else this.#queue(queue).push(record);
      },
    });
  }

  /** Whether a message is on the wire. */
  get busy(): boolean {
    return this.#sending > 0;
  }

  /** How many messages are yet to be handled, apart from timers that are not due. */
  get depth(): number {
    return this.#hidden.size + [...this.#visible.values()].flat().length;
  }

  get timers(): Message[] {
    return [...this.#timers].flatMap(({ body }) => parseMessage(body).message ?? []);
  }

  readonly send: Send = async (envelope) => {
    const { definitions, schedule, timeline, ownsKey, lost, fail } = this.#options;
    const { queue, delaySeconds } = envelope;
    const key = subjectOf(envelope.body);
    if (!ownsKey(key)) return;
    const refusal = sqsRefusal(envelope);
    if (refusal) return fail(`SQS would refuse the message for ${key}: ${refusal}`);
    if (!definitions.find(({ name }) => name === queue)?.consumer) {
      return fail(`${key} was dead-lettered: ${envelope.reason}`);
    }
    if (schedule.strikes("dropped message", key)) return lost();
    if (!delaySeconds) return this.#transmit(envelope);
    this.#timers.add(envelope);
    timeline.after(delaySeconds + (schedule.strikes("late timer", key) ? schedule.seconds(60) : 0), () => {
      if (!this.#timers.delete(envelope)) return;
      this.#transmit({ ...envelope, delaySeconds: 0 }).catch((error: Error) => fail(error.message));
    });
  };

  /** The next batch of any queue. Unlike the emulator's, it may hold several messages of one group. */
  receive(): Lease | undefined {
    for (const [queue, visible] of this.#visible) {
      const records = visible.filter((each) => !this.#blocked.has(groupOf(each))).slice(0, DEFAULT_TUNING.batchSize);
      if (records.length === 0) continue;
      this.#visible.set(
        queue,
        visible.filter((record) => !records.includes(record)),
      );
      for (const record of records) {
        this.#blocked.add(groupOf(record));
        record.attributes.ApproximateFirstReceiveTimestamp ||= this.#stamp();
      }
      return this.#lease(queue, records);
    }
    return undefined;
  }

  purge(): void {
    for (const held of [this.#visible, this.#hidden, this.#timers]) held.clear();
    this.#options.lost();
  }

  #lease(queue: string, records: SQSRecord[]): Lease {
    const { definitions, timeline, fail } = this.#options;
    const { visibilitySeconds = 0, consumer } = definitions.find(({ name }) => name === queue) ?? {};
    const visibleAt = timeline.clock() + visibilitySeconds * 1000;
    let open = true;
    const close = (failed: readonly SQSRecord[], seconds: number): void => {
      if (!open) return;
      open = false;
      const held = new Set(failed.map(groupOf));
      for (const group of new Set(records.map(groupOf)).difference(held)) this.#blocked.delete(group);
      for (const record of failed) {
        const failures = (this.#failures.get(record) ?? 0) + 1;
        this.#failures.set(record, failures);
        if (failures === consumer?.maxReceiveCount) fail(`${subjectOf(record.body)} was received ${failures} times`);
        else this.#hide(queue, record, seconds);
      }
      const unblock = (): void => {
        for (const group of held) this.#blocked.delete(group);
      };
      if (held.size > 0) timeline.after(seconds, unblock);
    };
    return {
      queue,
      records,
      expire: () => close(records, 0),
      finish: (ids) =>
        close(
          records.filter(({ messageId }) => ids.includes(messageId)),
          (visibleAt - timeline.clock()) / 1000,
        ),
    };
  }

  /** SQS's own clock. It must move while virtual time stands still, since handlers order messages by it. */
  #stamp(): string {
    const { clock, start } = this.#options.timeline;
    return String(clock() + Date.now() - start);
  }

  #queue(name: string): SQSRecord[] {
    const visible = this.#visible.get(name) ?? [];
    this.#visible.set(name, visible);
    return visible;
  }

  #hide(queue: string, record: SQSRecord, seconds: number): void {
    this.#hidden.add(record);
    this.#options.timeline.after(seconds, () => this.#hidden.delete(record) && this.#queue(queue).unshift(record));
  }

  async #transmit({ deduplicationId: id, ...envelope }: Envelope): Promise<void> {
    this.#sending++;
    try {
      if (envelope.queue === BATCH_QUEUE) await sleep(BATCH_SECONDS * 1000 + 1);
      await this.#wire({ ...envelope, deduplicationId: id && deduplicationId(this.#run, id) });
    } finally {
      this.#sending--;
    }
  }
}
