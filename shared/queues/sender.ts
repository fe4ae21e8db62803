import { SendMessageBatchCommand, type SendMessageBatchRequestEntry, type SQSClient } from "@aws-sdk/client-sqs";
import pRetry from "p-retry";
import type { Envelope, Send } from "./envelope.ts";

const BATCH_ENTRIES = 10;
const CALLS_PER_QUEUE = 4;

interface Waiting extends PromiseWithResolvers<void> {
  envelope: Envelope;
}

function entry({ envelope }: Waiting, index: number): SendMessageBatchRequestEntry {
  return {
    Id: String(index),
    MessageBody: envelope.body,
    MessageGroupId: envelope.groupId,
    MessageDeduplicationId: envelope.deduplicationId,
    DelaySeconds: envelope.delaySeconds,
    MessageAttributes: envelope.reason ? { reason: { DataType: "String", StringValue: envelope.reason } } : undefined,
  };
}

/** SQS reports failed entries inside a successful reply, so each entry is settled, or sent again, by itself. */
async function sendBatch(sqs: SQSClient, queueUrl: string, batch: Waiting[]): Promise<void> {
  let unsent = batch;
  const attempt = async (): Promise<void> => {
    const reply = await sqs.send(new SendMessageBatchCommand({ QueueUrl: queueUrl, Entries: unsent.map(entry) }));
    const sent = new Set(reply.Successful?.map(({ Id }) => unsent[Number(Id)]));
    for (const waiting of sent) waiting?.resolve();
    unsent = unsent.filter((waiting) => !sent.has(waiting));
    if (unsent.length > 0) throw new Error(`SQS refused a message: ${reply.Failed?.[0]?.Message}`);
  };
  await pRetry(attempt, { retries: 2, minTimeout: 50 }).catch((error: unknown) => {
    for (const waiting of unsent) waiting.reject(error);
  });
}

/** Sends envelopes, merging those that are ready at the same moment into batch calls. */
export function sqsSender(sqs: SQSClient, queueUrl: (queue: string) => string): Send {
  const lanes = new Map<string, { waiting: Waiting[]; calls: number }>();
  return (envelope) => {
    const url = queueUrl(envelope.queue);
    const lane = lanes.get(url) ?? { waiting: [], calls: 0 };
    lanes.set(url, lane);
    const waiting = { envelope, ...Promise.withResolvers<void>() };
    lane.waiting.push(waiting);
    if (lane.calls < CALLS_PER_QUEUE) {
      lane.calls++;
      setImmediate(async () => {
        while (lane.waiting.length > 0) await sendBatch(sqs, url, lane.waiting.splice(0, BATCH_ENTRIES));
        lane.calls--;
      });
    }
    return waiting.promise;
  };
}
