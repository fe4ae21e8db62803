import * as z from "zod";
import { DEFAULT_TUNING, MAX_DELAY_SECONDS } from "../queues/topology.ts";

const id = (prefix: string): z.ZodString =>
  z.string().regex(new RegExp(`^${prefix}-[0-9a-f]{8,17}$`), `expected an ID like ${prefix}-0123456789abcdef0`);

/** A section whose fields all have defaults may be absent, or left empty. */
function section<T extends z.ZodType>(schema: T): z.ZodType<z.output<T>> {
  return z.preprocess((value) => value ?? {}, schema).prefault({});
}

const hubSchema = z
  .strictObject({
    server: z
      .url({ protocol: /^https$/, error: "expected an https URL", abort: true })
      .refine((url) => !/[@?#]/.test(url), "must hold no credentials, query or fragment")
      .describe("The API server's address, as AWS reaches it."),
    caFile: z
      .string()
      .min(1)
      .optional()
      .describe(
        "A PEM file of the authorities that sign the server's certificate. Without this or `caData`, the public authorities apply.",
      ),
    caData: z
      .base64()
      .optional()
      .describe("The same, base64-encoded, as in a kubeconfig's `certificate-authority-data`."),
    authentication: z
      .enum(["tokens", "eks"])
      .default("tokens")
      .describe(
        "`tokens`: service account tokens, kept in Secrets Manager. `eks`: each role's IAM identity, with no stored secret.",
      ),
    eksCluster: z
      .string()
      .regex(/^[0-9A-Za-z][\w-]{0,99}$/, "expected an EKS cluster's name")
      .optional()
      .describe("The EKS cluster's name, in the stack's account and region. Required with `eks`."),
    tokenHours: z
      .int()
      .min(2)
      .max(24)
      .default(12)
      .describe("How long a token lasts. It is renewed after a quarter of that."),
  })
  .refine((hub) => !(hub.caFile && hub.caData), { path: ["caData"], error: "give caFile or caData, not both" })
  .refine((hub) => (hub.authentication === "eks") === Boolean(hub.eksCluster), {
    path: ["eksCluster"],
    error: "give this if, and only if, authentication is eks",
  });

const tuningSchema = z.strictObject({
  batchSeconds: z
    .int()
    .min(0)
    .max(MAX_DELAY_SECONDS)
    .default(DEFAULT_TUNING.batchSeconds)
    .describe("How long ordinary events wait to be merged. 0 turns batching off."),
  concurrency: z
    .int()
    .min(2)
    .max(1000)
    .default(DEFAULT_TUNING.concurrency)
    .describe(
      "The most invocations of one controller at once. The hub sees at most this many times `batchSize` steps from it.",
    ),
  batchSize: z.int().min(1).max(10).default(DEFAULT_TUNING.batchSize).describe("The most messages in one invocation."),
});

const networkSchema = z.strictObject({
  vpcId: id("vpc").describe("An existing VPC from which the hub can be reached."),
  subnetIds: z
    .array(id("subnet"))
    .min(1)
    .max(16)
    .describe("Private subnets for the watcher and the functions that call the hub."),
  securityGroupIds: z.array(id("sg")).min(1).max(5).describe("Their security groups. The stack does not change them."),
});

const alarmsSchema = z.strictObject({
  emails: z
    .array(z.email())
    .default([])
    .describe("Addresses to subscribe to the alarm topic. Each must confirm by mail."),
  topicArn: z
    .string()
    .regex(/^arn:aws[\w-]*:sns:[\w-]+:\d{12}:[\w-]+$/, "expected the ARN of a standard SNS topic")
    .optional()
    .describe("An existing SNS topic to use, in place of a new one."),
  runbookUrl: z
    .url({ protocol: /^https?$/ })
    .max(500)
    .optional()
    .describe("Where your team reads the runbook. Without it, alarms give the path docs/runbook.md."),
  runawaySteps: z
    .int()
    .positive()
    .default(1000)
    .describe(
      "A controller that runs more steps than this in every five minutes of an hour, besides periodic checks, is taken to be in a loop.",
    ),
});

const awsSchema = z.strictObject({
  region: z
    .string()
    .regex(/^[a-z]+(-[a-z]+)+-\d+$/, "expected a region like us-east-1")
    .optional()
    .describe("By default, that of your AWS profile."),
  memoryMiB: z
    .int()
    .min(256)
    .max(10_240)
    .default(1024)
    .describe("The memory of each controller's function. Lambda gives CPU in proportion."),
  logRetentionDays: z
    .literal([1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 3653])
    .default(30)
    .describe("How long logs are kept."),
  nodeImage: z
    .string()
    .min(1)
    .default("public.ecr.aws/docker/library/node:24-slim")
    .describe("The arm64 image that runs the watcher."),
  awsCliImage: z
    .string()
    .min(1)
    .default("public.ecr.aws/aws-cli/aws-cli:latest")
    .describe("The arm64 image that fetches the watcher's bundle."),
});

/** The config file. Each controller checks its own settings afterwards. */
export const configSchema = z.strictObject({
  name: z
    .string()
    .regex(/^[a-z][a-z0-9-]{0,28}[a-z0-9]$/, "expected 2 to 30 lowercase letters, digits and hyphens")
    .default("hubstep")
    .describe("Names the stack, its queues, secrets and metrics. Give each hub in an account its own."),
  hub: hubSchema.optional().describe("The hub. A deployment needs it; `hubstep run` uses its kubeconfig instead."),
  controllers: z
    .record(z.string(), z.unknown())
    .refine((controllers) => Object.keys(controllers).length > 0, "name at least one controller")
    .optional()
    .describe(
      "The controllers to run, each with its settings. Those in `modules` run too. With neither, `addons` runs.",
    ),
  modules: z.array(z.string().min(1)).default([]).describe("Files whose default export is a controller of your own."),
  tuning: section(tuningSchema).describe("Batching and concurrency."),
  network: networkSchema
    .optional()
    .describe("For a private hub. Without it, the stack makes a VPC of public subnets for the watcher alone."),
  alarms: section(alarmsSchema).describe("Where alarms go."),
  aws: section(awsSchema).describe("Details of the deployment."),
});

export type ConfigFile = z.infer<typeof configSchema>;
