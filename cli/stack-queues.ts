import { GetQueueAttributesCommand, ListQueuesCommand, type SQSClient } from "@aws-sdk/client-sqs";
import { queueName } from "../shared/aws/names.ts";
import { sqsClient } from "../shared/aws/services.ts";
import { InputError, messageOf } from "../shared/errors.ts";
import { sqsSender } from "../shared/queues/sender.ts";
import { BATCH_QUEUE, deadLetterQueue, isFifo, TIMER_QUEUE } from "../shared/queues/topology.ts";
import { chooseRun, type LocalRun } from "./local-runs.ts";
import type { FoundStack } from "./stack.ts";

async function describe(sqs: SQSClient, prefix: string, description: string, local?: LocalRun): Promise<FoundStack> {
  const { QueueUrls = [] } = await sqs
    .send(new ListQueuesCommand({ QueueNamePrefix: prefix || undefined }))
    .catch((error: unknown) => {
      throw new InputError(`cannot list the queues of ${description}: ${messageOf(error) || String(error)}`);
    });
  const urls = new Map(QueueUrls.map((url) => [url.slice(url.lastIndexOf("/") + 1 + prefix.length), url]));
  if (!urls.has(TIMER_QUEUE))
    throw new InputError(`cannot find ${description}: run cdk deploy, or check your AWS account and region`);
  const queueUrl = (queue: string): string => {
    const url = urls.get(queue);
    if (!url) throw new InputError(`${description} has no queue ${queue}`);
    return url;
  };
  const queues = [...urls.keys()].sort();
  const controllers = queues
    .filter((queue) => isFifo(queue) && queue !== BATCH_QUEUE && urls.has(deadLetterQueue(queue)))
    .map((queue) => queue.slice(0, -".fifo".length));
  return { description, controllers, queues, sqs, queueUrl, send: sqsSender(sqs, queueUrl), local };
}

/** Finds a deployment by the names of its queues, with the caller's AWS credentials. */
export async function deployedStack(name: string, region?: string): Promise<FoundStack> {
  const sqs = sqsClient(region);
  const where = await sqs.config.region().catch(() => {
    throw new InputError("no AWS region is set: set AWS_REGION, or aws.region in the config file");
  });
  return describe(sqs, queueName(name, ""), `the stack ${name} in ${where}`);
}

/** Finds a `hubstep run` on this machine. It never contacts AWS. */
export async function localStack(endpoint?: string): Promise<FoundStack> {
  const run = chooseRun(endpoint);
  const { loopbackSqs } = await import("../local/emulator.ts");
  return describe(loopbackSqs(run.endpoint), "", `the local run at ${run.endpoint}`, run);
}

/** How many messages are ready to be received. SQS's count can be a minute old. */
export async function visibleMessages({ sqs, queueUrl }: FoundStack, queue: string): Promise<number> {
  const { Attributes } = await sqs.send(
    new GetQueueAttributesCommand({ QueueUrl: queueUrl(queue), AttributeNames: ["ApproximateNumberOfMessages"] }),
  );
  return Number(Attributes?.ApproximateNumberOfMessages ?? 0);
}

export function deadLetterQueues({ queues }: FoundStack): string[] {
  return queues.map(deadLetterQueue).filter((queue) => queues.includes(queue));
}

/** Fails unless the stack runs this controller. */
export function requireController({ controllers, description }: FoundStack, name: string): void {
  if (!controllers.includes(name))
    throw new InputError(`${description} has no controller "${name}": choose from ${controllers.join(", ")}`);
}

/**
 * Sends a key the way a hand-written retry goes. The cause holds the time, because SQS would drop a dead letter that
 * repeats one of the last five minutes.
 */
export function sendKey({ send }: FoundStack, controller: string, key: string, command: string): Promise<void> {
  const cause = `hubstep ${command} at ${new Date().toISOString()}`;
  return send({ queue: TIMER_QUEUE, body: JSON.stringify({ v: 1, controller, key, cause }) });
}
