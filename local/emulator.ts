import { CreateQueueCommand, GetQueueAttributesCommand, SQSClient } from "@aws-sdk/client-sqs";
import { buildApp } from "fauxqs";
import type { QueueDefinition } from "../shared/queues/topology.ts";

const REGION = "us-east-1";
const ACCOUNT = "000000000000";

/** An SQS client that can reach only this endpoint, and never looks for real credentials or instance metadata. */
export function loopbackSqs(endpoint: string): SQSClient {
  return new SQSClient({
    endpoint,
    region: REGION,
    credentials: { accessKeyId: "local", secretAccessKey: "local" },
    defaultsMode: "standard",
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
  });
}

export function queueArn(name: string): string {
  return `arn:aws:sqs:${REGION}:${ACCOUNT}:${name}`;
}

export interface Depth {
  visible: number;
  inFlight: number;
  delayed: number;
}

/** fauxqs on loopback, with the given queues. */
export interface Emulator {
  endpoint: string;
  sqs: SQSClient;
  queueUrl(name: string): string;
  depth(name: string): Promise<Depth>;
  stop(): Promise<void>;
}

function attributes({ fifo, consumer, ...queue }: QueueDefinition): Record<string, string> {
  const redrive = consumer && {
    deadLetterTargetArn: queueArn(consumer.deadLetters),
    maxReceiveCount: consumer.maxReceiveCount,
  };
  return {
    DelaySeconds: String(queue.delaySeconds),
    VisibilityTimeout: String(queue.visibilitySeconds),
    MessageRetentionPeriod: String(queue.retentionSeconds),
    ...(fifo && { FifoQueue: "true" }),
    ...(redrive && { RedrivePolicy: JSON.stringify(redrive) }),
  };
}

export async function startEmulator(queues: readonly QueueDefinition[], port = 0): Promise<Emulator> {
  // startFauxqs() would bind every interface.
  const app = buildApp({ logger: false });
  const endpoint = await app.listen({ host: "127.0.0.1", port });
  const sqs = loopbackSqs(endpoint);
  const queueUrl = (name: string): string => `${endpoint}/${ACCOUNT}/${name}`;
  for (const queue of queues) {
    await sqs.send(new CreateQueueCommand({ QueueName: queue.name, Attributes: attributes(queue) }));
  }
  return {
    endpoint,
    sqs,
    queueUrl,
    async depth(name) {
      const command = new GetQueueAttributesCommand({ QueueUrl: queueUrl(name), AttributeNames: ["All"] });
      const { Attributes = {} } = await sqs.send(command);
      return {
        visible: Number(Attributes.ApproximateNumberOfMessages),
        inFlight: Number(Attributes.ApproximateNumberOfMessagesNotVisible),
        delayed: Number(Attributes.ApproximateNumberOfMessagesDelayed),
      };
    },
    async stop() {
      sqs.destroy();
      await app.close();
    },
  };
}
