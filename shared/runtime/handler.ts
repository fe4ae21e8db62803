import middy from "@middy/core";
import type { Context, SQSBatchResponse, SQSEvent, SQSRecord } from "aws-lambda";
import { messageOf } from "../errors.ts";
import { type Send, toDeadLetters } from "../queues/envelope.ts";
import { type Message, parseMessage } from "../queues/message.ts";
import { Counts, type Telemetry } from "../telemetry.ts";
import type { Clock } from "../time.ts";

/** What every function is given. */
export interface Services {
  send: Send;
  telemetry: Telemetry;
  clock: Clock;
}

export type Handler = (
  event: SQSEvent,
  context: Pick<Context, "getRemainingTimeInMillis">,
) => Promise<SQSBatchResponse>;

export interface Delivery {
  message: Message;
  record: SQSRecord;
}

export interface Invocation {
  counts: Counts;
  remainingMs(): number;
}

export interface Consumer {
  /** The component in logs and metrics. */
  name: string;
  /** The queue that a record came from. */
  source(record: SQSRecord): string;
  /** Why a well-formed message does not belong here, if it does not. */
  refuse(message: Message): string | undefined;
  /** Starts an invocation. The result handles one message group's deliveries; if it rejects, SQS redelivers them. */
  begin(invocation: Invocation): (deliveries: [Delivery, ...Delivery[]]) => Promise<void>;
}

/**
 * The one SQS handler. It checks each message, dead-letters malformed ones with their reason, runs message groups
 * side by side, and fails a group as a whole, which is what FIFO partial batch responses require.
 */
export function createHandler(consumer: Consumer, { send, telemetry }: Services): Handler {
  const { log } = telemetry;

  async function check(record: SQSRecord, counts: Counts): Promise<Delivery[]> {
    const { message, problem } = parseMessage(record.body);
    const reason = message ? consumer.refuse(message) : problem;
    if (message && !reason) return [{ message, record }];
    await send(toDeadLetters(consumer.source(record), record.body, `malformed message: ${reason}`));
    log.error("malformed message dead-lettered", { component: consumer.name, messageId: record.messageId, reason });
    counts.add("DeadLetters");
    return [];
  }

  async function handle({ Records }: SQSEvent, context: Context & { counts: Counts }): Promise<SQSBatchResponse> {
    const { counts } = context;
    const run = consumer.begin({ counts, remainingMs: () => context.getRemainingTimeInMillis() });
    const groups = Map.groupBy(Records, (record) => record.attributes.MessageGroupId ?? record.messageId);
    const failed = await Promise.all(
      [...groups.values()].map(async (records) => {
        try {
          const [first, ...rest] = (await Promise.all(records.map((record) => check(record, counts)))).flat();
          if (first) await run([first, ...rest]);
          return [];
        } catch (error) {
          log.error("messages left for redelivery", { component: consumer.name, error: messageOf(error) });
          return records;
        }
      }),
    );
    return { batchItemFailures: failed.flat().map(({ messageId }) => ({ itemIdentifier: messageId })) };
  }

  // Steps have their own deadline, which fails one key rather than the batch.
  const handler = middy<SQSEvent, SQSBatchResponse, Error, Context & { counts: Counts }>({ timeoutEarlyInMillis: 0 })
    .before(({ context }) => {
      context.counts = new Counts();
    })
    .after(({ context }) => telemetry.publish(consumer.name, context.counts))
    .handler(handle);
  return (event, context) => handler(event, context as Context & { counts: Counts });
}
