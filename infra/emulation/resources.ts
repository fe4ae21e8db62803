import * as z from "zod";
import { stringMap } from "../../shared/hub/resource.ts";
import type { QueueDefinition } from "../../shared/queues/topology.ts";
import type { Template } from "./template.ts";

const nameOf = (arn: string): string => arn.slice(arn.lastIndexOf(":") + 1);

const queueSchema = z.object({
  QueueName: z.string(),
  FifoQueue: z.boolean().default(false),
  DelaySeconds: z.number(),
  VisibilityTimeout: z.number(),
  MessageRetentionPeriod: z.number(),
  RedrivePolicy: z.object({ deadLetterTargetArn: z.string(), maxReceiveCount: z.number() }).optional(),
});

export function queuesOf(template: Template): QueueDefinition[] {
  const mappings = mappingsOf(template);
  return template.all("AWS::SQS::Queue", queueSchema).map(({ QueueName: name, RedrivePolicy: redrive, ...queue }) => ({
    name,
    fifo: queue.FifoQueue,
    delaySeconds: queue.DelaySeconds,
    visibilitySeconds: queue.VisibilityTimeout,
    retentionSeconds: queue.MessageRetentionPeriod,
    consumer: redrive && {
      function: mappings.find((mapping) => mapping.queue === name)?.unit.name ?? "",
      deadLetters: nameOf(redrive.deadLetterTargetArn),
      maxReceiveCount: redrive.maxReceiveCount,
    },
  }));
}

const functionSchema = z.object({
  Code: z.object({ S3Key: z.string() }),
  Role: z.string(),
  Environment: z.object({ Variables: stringMap }),
  MemorySize: z.number(),
  Timeout: z.number(),
  Tags: z.array(z.object({ Key: z.string(), Value: z.string() })),
});

export interface FunctionResource {
  id: string;
  name: string;
  directory: string;
  role: string;
  environment: Record<string, string>;
  memoryMiB: number;
  timeoutSeconds: number;
}

export function functionsOf(template: Template): FunctionResource[] {
  return template
    .all("AWS::Lambda::Function", functionSchema)
    .map(({ id, Code, Role, Environment, MemorySize, Timeout, Tags }) => ({
      id,
      name: Tags.find(({ Key }) => Key === "hubstep.io/unit")?.Value ?? id,
      directory: template.asset(Code.S3Key),
      role: Role,
      environment: Environment.Variables,
      memoryMiB: MemorySize,
      timeoutSeconds: Timeout,
    }));
}

const mappingSchema = z.object({
  FunctionName: z.string(),
  EventSourceArn: z.string(),
  BatchSize: z.number(),
  ScalingConfig: z.object({ MaximumConcurrency: z.number() }),
  FunctionResponseTypes: z.tuple([z.literal("ReportBatchItemFailures")]),
});

export interface Mapping {
  unit: FunctionResource;
  queue: string;
  queueArn: string;
  batchSize: number;
  concurrency: number;
}

export function mappingsOf(template: Template): Mapping[] {
  const functions = functionsOf(template);
  return template.all("AWS::Lambda::EventSourceMapping", mappingSchema).map((mapping) => ({
    unit: functions.find(({ id }) => id === mapping.FunctionName) as FunctionResource,
    queue: nameOf(mapping.EventSourceArn),
    queueArn: mapping.EventSourceArn,
    batchSize: mapping.BatchSize,
    concurrency: mapping.ScalingConfig.MaximumConcurrency,
  }));
}

const containerSchema = z.object({
  Command: z.array(z.string()),
  Environment: z.array(z.object({ Name: z.string(), Value: z.string() })).default([]),
});
const taskSchema = z.object({
  TaskRoleArn: z.string(),
  ContainerDefinitions: z.tuple([containerSchema, containerSchema]),
});

export interface WatcherResource {
  /** The S3 URL that the task fetches, and the same file in cdk.out. */
  url: string;
  bundle: string;
  /** Node's arguments, with that file in place of the fetched one. */
  args: string[];
  role: string;
  environment: Record<string, string>;
}

export function watcherOf(template: Template): WatcherResource {
  const [task] = template.all("AWS::ECS::TaskDefinition", taskSchema);
  if (!task) throw new Error("the template has no task");
  const [watcher, fetch] = task.ContainerDefinitions;
  const [url = "", target] = fetch.Command.slice(-2);
  const bundle = template.asset(url);
  return {
    url,
    bundle,
    args: watcher.Command.slice(1).map((word) => (word === target ? bundle : word)),
    role: task.TaskRoleArn,
    environment: Object.fromEntries(watcher.Environment.map(({ Name, Value }) => [Name, Value])),
  };
}
