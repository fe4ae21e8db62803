import { setTimeout as sleep } from "node:timers/promises";
import { DeleteMessageBatchCommand, type Message, ReceiveMessageCommand, type SQSClient } from "@aws-sdk/client-sqs";
import type { SQSRecord, SQSRecordAttributes } from "aws-lambda";
import { messageOf } from "../shared/errors.ts";
import { FUNCTION_TIMEOUT_SECONDS } from "../shared/queues/topology.ts";
import type { Handler } from "../shared/runtime/handler.ts";
import type { Log } from "../shared/telemetry.ts";

export interface PollerOptions {
  sqs: SQSClient;
  queueUrl: string;
  queueArn: string;
  batchSize: number;
  /** One handler for each invocation that may run at once. Like Lambda instances, they share nothing. */
  instances: readonly Handler[];
  log: Log;
  signal: AbortSignal;
}

export function toRecord(message: Message, eventSourceARN: string): SQSRecord {
  return {
    messageId: message.MessageId ?? "",
    receiptHandle: message.ReceiptHandle ?? "",
    body: message.Body ?? "",
    attributes: message.Attributes as unknown as SQSRecordAttributes,
    messageAttributes: {},
    md5OfBody: message.MD5OfBody ?? "",
    eventSource: "aws:sqs",
    eventSourceARN,
    awsRegion: eventSourceARN.split(":")[3] ?? "",
  };
}

async function invoke(handler: Handler, Records: SQSRecord[], { sqs, queueUrl }: PollerOptions): Promise<void> {
  const deadline = Date.now() + FUNCTION_TIMEOUT_SECONDS * 1000;
  const { batchItemFailures } = await handler({ Records }, { getRemainingTimeInMillis: () => deadline - Date.now() });
  const failed = new Set(batchItemFailures.map(({ itemIdentifier }) => itemIdentifier));
  const Entries = Records.filter(({ messageId }) => !failed.has(messageId)).map(({ receiptHandle }, index) => ({
    Id: String(index),
    ReceiptHandle: receiptHandle,
  }));
  if (Entries.length > 0) await sqs.send(new DeleteMessageBatchCommand({ QueueUrl: queueUrl, Entries }));
}

/**
 * Feeds a queue to a function as Lambda's event source does: long polls, a cap on concurrent invocations, deletion of
 * what succeeded, and redelivery of the rest when its visibility ends. Resolves after the signal, once all is quiet.
 */
export async function poll(options: PollerOptions): Promise<void> {
  const { sqs, queueUrl, queueArn, batchSize, log, signal } = options;
  const free = [...options.instances];
  const running = new Set<Promise<void>>();
  const complain = (error: unknown): void => {
    if (!signal.aborted) log.warn("polling failed", { queue: queueArn, error: messageOf(error) });
  };
  const receive = new ReceiveMessageCommand({
    QueueUrl: queueUrl,
    MaxNumberOfMessages: batchSize,
    WaitTimeSeconds: 20,
    MessageSystemAttributeNames: ["All"],
  });
  while (!signal.aborted) {
    const handler = free.pop();
    if (!handler) {
      await Promise.race(running);
      continue;
    }
    const { Messages = [] } = await sqs.send(receive, { abortSignal: signal }).catch(async (error: unknown) => {
      complain(error);
      if (!signal.aborted) await sleep(500);
      return { Messages: [] };
    });
    if (Messages.length === 0) {
      free.push(handler);
      continue;
    }
    const records = Messages.map((message) => toRecord(message, queueArn));
    const invocation: Promise<void> = invoke(handler, records, options)
      .catch(complain)
      .finally(() => {
        running.delete(invocation);
        free.push(handler);
      });
    running.add(invocation);
  }
  await Promise.all(running);
}
