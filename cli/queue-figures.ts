import { GetQueueAttributesCommand } from "@aws-sdk/client-sqs";
import * as z from "zod";
import { CLIENT_OPTIONS } from "../shared/aws/environment.ts";
import { messageOf } from "../shared/errors.ts";
import { deadLetterQueue } from "../shared/queues/topology.ts";
import type { FoundStack } from "./stack.ts";
import { visibleMessages } from "./stack-queues.ts";

/** CloudWatch has SQS's figures for each minute, a few minutes late. */
const METRIC_WINDOW_MS = 600_000;

export interface QueueFigures {
  waiting: number;
  running: number;
  delayed: number;
  /** Of the oldest message that is waiting or running. Null if that cannot be told. */
  oldestSeconds: number | null;
  deadLetters: number;
}

const sent = z.object({ sentTimestamp: z.number() });
const inspectionSchema = z.object({
  messages: z.object({ ready: z.array(sent), inflight: z.array(z.object({ message: sent })) }),
});

/** Receiving a message to see its age would count towards dead-lettering it, so the emulator is asked instead. */
async function localAge(endpoint: string, queue: string): Promise<number> {
  const response = await fetch(`${endpoint}/_fauxqs/queues/${queue}`);
  const { ready, inflight } = inspectionSchema.parse(await response.json()).messages;
  const now = Date.now();
  const all = [...ready, ...inflight.map(({ message }) => message)];
  return Math.round(all.reduce((oldest, { sentTimestamp }) => Math.max(oldest, now - sentTimestamp), 0) / 1000);
}

async function deployedAge({ sqs, queueUrl }: FoundStack, queue: string): Promise<number | null> {
  const { CloudWatchClient, GetMetricStatisticsCommand } = await import("@aws-sdk/client-cloudwatch");
  const client = new CloudWatchClient({
    ...CLIENT_OPTIONS,
    region: await sqs.config.region(),
    credentials: sqs.config.credentials,
    maxAttempts: 1,
  });
  const { Datapoints = [] } = await client.send(
    new GetMetricStatisticsCommand({
      Namespace: "AWS/SQS",
      MetricName: "ApproximateAgeOfOldestMessage",
      Dimensions: [{ Name: "QueueName", Value: queueUrl(queue).split("/").at(-1) }],
      StartTime: new Date(Date.now() - METRIC_WINDOW_MS),
      EndTime: new Date(),
      Period: 60,
      Statistics: ["Maximum"],
    }),
  );
  return Datapoints.toSorted((a, b) => Number(b.Timestamp) - Number(a.Timestamp))[0]?.Maximum ?? null;
}

/** An age that cannot be read is told to `warn`, and spoils no other figure. */
export async function queueFigures(
  stack: FoundStack,
  queue: string,
  warn: (text: string) => void,
): Promise<QueueFigures> {
  const [{ Attributes = {} }, deadLetters] = await Promise.all([
    stack.sqs.send(new GetQueueAttributesCommand({ QueueUrl: stack.queueUrl(queue), AttributeNames: ["All"] })),
    visibleMessages(stack, deadLetterQueue(queue)),
  ]);
  const waiting = Number(Attributes.ApproximateNumberOfMessages ?? 0);
  const running = Number(Attributes.ApproximateNumberOfMessagesNotVisible ?? 0);
  const delayed = Number(Attributes.ApproximateNumberOfMessagesDelayed ?? 0);
  const age = (): Promise<number | null> =>
    (stack.local ? localAge(stack.local.endpoint, queue) : deployedAge(stack, queue)).catch((error: unknown) => {
      warn(`cannot read the age of messages: ${messageOf(error)}`);
      return null;
    });
  return { waiting, running, delayed, oldestSeconds: waiting + running > 0 ? await age() : 0, deadLetters };
}
