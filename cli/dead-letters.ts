import {
  ChangeMessageVisibilityBatchCommand,
  DeleteMessageBatchCommand,
  ReceiveMessageCommand,
} from "@aws-sdk/client-sqs";
import pMap from "p-map";
import { parseMessage } from "../shared/queues/message.ts";
import type { FoundStack } from "./stack.ts";
import { deadLetterQueues, sendKey, visibleMessages } from "./stack-queues.ts";

/** If the command dies, what it had received comes back after this long. */
const HOLD_SECONDS = 600;
const RECEIVERS = 4;
const MOST_ROUNDS = 20;

/** SQS adds no reason when it moves a message itself. */
const CRASHED = "its function crashed, timed out or could not reach SQS, five times";

export interface DeadLetter {
  queue: string;
  /** Absent when the message is malformed, or for a controller that the stack does not run. */
  controller: string | undefined;
  key: string | undefined;
  body: string;
  reason: string;
  action: "resent" | "discarded" | "kept";
}

export interface RedriveOptions {
  controller?: string | undefined;
  dryRun?: boolean | undefined;
  discardMalformed?: boolean | undefined;
}

interface Held {
  letter: DeadLetter;
  receipt: string | undefined;
}

/** Receives until the queue is silent. Nothing is resent meanwhile, so a key that fails again is not met twice. */
async function receiveAll(stack: FoundStack, queue: string): Promise<Held[]> {
  const held = new Map<string | undefined, Held>();
  const input = {
    QueueUrl: stack.queueUrl(queue),
    MaxNumberOfMessages: 10,
    WaitTimeSeconds: 1,
    VisibilityTimeout: HOLD_SECONDS,
    MessageAttributeNames: ["reason"],
  };
  async function receive(): Promise<void> {
    for (let fresh = true; fresh; ) {
      const { Messages = [] } = await stack.sqs.send(new ReceiveMessageCommand(input));
      fresh = Messages.some(({ MessageId }) => !held.has(MessageId));
      for (const { MessageId, Body: body = "", MessageAttributes, ReceiptHandle: receipt } of Messages) {
        const { message } = parseMessage(body);
        const { controller, key } = (message && stack.controllers.includes(message.controller) && message) || {};
        const reason = MessageAttributes?.reason?.StringValue ?? CRASHED;
        held.set(MessageId, { receipt, letter: { queue, controller, key, body, reason, action: "kept" } });
      }
    }
  }
  await Promise.all(Array.from({ length: RECEIVERS }, receive));
  return [...held.values()];
}

/** Deletes what was dealt with, and makes the rest visible again. */
async function settle(
  { sqs, queueUrl }: FoundStack,
  queue: string,
  held: readonly Held[],
  keep: boolean,
): Promise<void> {
  const batches = Map.groupBy(held, (_each, index) => Math.floor(index / 10)).values();
  async function send(batch: Held[]): Promise<void> {
    const Entries = batch.map(({ receipt }, index) => ({ Id: String(index), ReceiptHandle: receipt }));
    const QueueUrl = queueUrl(queue);
    const { Failed } = keep
      ? await sqs.send(
          new ChangeMessageVisibilityBatchCommand({
            QueueUrl,
            Entries: Entries.map((entry) => ({ ...entry, VisibilityTimeout: 0 })),
          }),
        )
      : await sqs.send(new DeleteMessageBatchCommand({ QueueUrl, Entries }));
    if (Failed?.[0])
      throw new Error(`cannot ${keep ? "release" : "delete"} a message in ${queue}: ${Failed[0].Message}`);
  }
  await pMap(batches, send, { concurrency: RECEIVERS });
}

async function redriveQueue(stack: FoundStack, queue: string, options: RedriveOptions): Promise<DeadLetter[]> {
  const all: Held[] = [];
  async function handle({ letter }: Held): Promise<void> {
    const { controller, key } = letter;
    if (options.dryRun) return;
    if (controller === undefined || key === undefined) {
      if (options.discardMalformed) letter.action = "discarded";
    } else if (controller === (options.controller ?? controller)) {
      await sendKey(stack, controller, key, "redrive");
      letter.action = "resent";
    }
  }
  const isKept = ({ letter }: Held): boolean => letter.action === "kept";
  try {
    // A held message hides the rest of its group, which the next round gets.
    for (let rounds = 0; rounds < MOST_ROUNDS; rounds++) {
      const round = await receiveAll(stack, queue);
      for (const each of round) all.push(each);
      const hidden = await visibleMessages(stack, queue);
      await pMap(round, handle, { concurrency: 100 });
      const done = round.filter((each) => !isKept(each));
      await settle(stack, queue, done, false);
      if (hidden === 0 || done.length === 0) break;
    }
  } finally {
    await settle(stack, queue, all.filter(isKept), true);
  }
  return all.map(({ letter }) => letter);
}

/** Lists dead letters and resends them with their attempts reset. One is deleted only after SQS has taken its key. */
export async function redrive(stack: FoundStack, options: RedriveOptions): Promise<DeadLetter[]> {
  const letters = await Promise.all(deadLetterQueues(stack).map((queue) => redriveQueue(stack, queue, options)));
  return letters
    .flat()
    .filter(({ controller }) => !options.controller || !controller || controller === options.controller);
}
