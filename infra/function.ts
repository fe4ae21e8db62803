import { Duration } from "aws-cdk-lib";
import {
  Architecture,
  Code,
  type ILayerVersion,
  Function as Lambda,
  RecursiveLoop,
  Runtime,
} from "aws-cdk-lib/aws-lambda";
import { Construct } from "constructs";
import { FUNCTION_TIMEOUT_SECONDS } from "../shared/queues/topology.ts";
import { grantAccess, type Needs, type Shared } from "./access.ts";
import { type BundleSource, withBundle } from "./bundle.ts";
import { except } from "./nag.ts";
import type { Network } from "./network.ts";

/** What Lambda itself needs to attach a function to a VPC. */
const VPC_ACTIONS = [
  "ec2:CreateNetworkInterface",
  "ec2:DescribeNetworkInterfaces",
  "ec2:DescribeSubnets",
  "ec2:DeleteNetworkInterface",
  "ec2:AssignPrivateIpAddresses",
  "ec2:UnassignPrivateIpAddresses",
];

export interface UnitFunctionProps extends Needs {
  shared: Shared;
  source: BundleSource;
  description: string;
  memorySize: number;
  timeoutSeconds?: number;
  network?: Network | undefined;
  helm?: ILayerVersion | undefined;
}

/** A function with its own role and logs, fed by the queues that the topology gives to its name. */
export class UnitFunction extends Construct {
  readonly lambda: Lambda;

  constructor(scope: Construct, name: string, props: UnitFunctionProps) {
    super(scope, name);
    const { shared, source, description, memorySize, timeoutSeconds = FUNCTION_TIMEOUT_SECONDS, network, helm } = props;
    const { config, queues } = shared;
    const { role, logGroup, environment, allow } = grantAccess(this, "lambda.amazonaws.com", shared, props);
    allow(["logs:CreateLogStream", "logs:PutLogEvents"], [logGroup.logGroupArn]);
    if (network) {
      allow(VPC_ACTIONS, ["*"]);
      except(role, "IAM5[Resource::*]", "Lambda requires its network interface actions on every resource.");
    }
    const sources = queues.definitions.filter(({ consumer }) => consumer?.function === name);
    this.lambda = withBundle(
      source,
      (directory) =>
        new Lambda(this, "Function", {
          description: `${config.name}: ${description}`.slice(0, 256),
          code: Code.fromAsset(directory),
          handler: "index.handler",
          runtime: Runtime.NODEJS_24_X,
          // The layer's Helm is built for x86-64.
          architecture: helm ? Architecture.X86_64 : Architecture.ARM_64,
          layers: helm && [helm],
          memorySize,
          timeout: Duration.seconds(timeoutSeconds),
          // Follow-ups and timers feed these queues on purpose. The runaway alarm takes the place of Lambda's limit.
          recursiveLoop: sources.length > 0 ? RecursiveLoop.ALLOW : undefined,
          role,
          logGroup,
          environment,
          ...network,
        }),
    );
    except(this.lambda, "L1", "hubstep is tested on Node 24, which is supported until 2028.");
    for (const { name: queue } of sources) {
      const { queueArn } = queues.get(queue);
      allow(["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"], [queueArn]);
      this.lambda.addEventSourceMapping(queue, {
        eventSourceArn: queueArn,
        batchSize: config.tuning.batchSize,
        maxConcurrency: config.tuning.concurrency,
        reportBatchItemFailures: true,
      });
    }
  }
}
