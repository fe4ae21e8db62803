import { SQSClient } from "@aws-sdk/client-sqs";
import { sqsSender } from "../queues/sender.ts";
import type { Services } from "../runtime/handler.ts";
import { cloudWatchTelemetry } from "../telemetry.ts";
import { CLIENT_OPTIONS, type Environment } from "./environment.ts";

export function sqsClient(region?: string): SQSClient {
  return new SQSClient({ ...CLIENT_OPTIONS, region, useQueueUrlAsEndpoint: false });
}

/** SQS and CloudWatch, as a deployed unit reaches them. */
export function awsServices({ HUBSTEP_STACK, HUBSTEP_QUEUES }: Environment): Services & { sqs: SQSClient } {
  const sqs = sqsClient();
  const queueUrl = (queue: string): string => {
    const url = HUBSTEP_QUEUES[queue];
    if (!url) throw new Error(`the stack gives this unit no queue ${queue}`);
    return url;
  };
  return { sqs, send: sqsSender(sqs, queueUrl), telemetry: cloudWatchTelemetry(HUBSTEP_STACK), clock: Date.now };
}
