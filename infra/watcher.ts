import { join } from "node:path";
import { Annotations, Stack } from "aws-cdk-lib";
import {
  AwsLogDriverMode,
  Cluster,
  ContainerDependencyCondition,
  ContainerImage,
  CpuArchitecture,
  FargateService,
  FargateTaskDefinition,
  LogDriver,
  OperatingSystemFamily,
} from "aws-cdk-lib/aws-ecs";
import { PolicyStatement } from "aws-cdk-lib/aws-iam";
import { Asset } from "aws-cdk-lib/aws-s3-assets";
import { Construct } from "constructs";
import { WATCHER } from "../shared/rbac.ts";
import { grantAccess, type Shared } from "./access.ts";
import { BUNDLE_FILE, type BundleSource, withBundle } from "./bundle.ts";
import { except } from "./nag.ts";
import { type Network, publicNetwork } from "./network.ts";

const MOUNT = "/hubstep";

/** Node sizes its heap from the host's memory, not the task's. */
const NODE_FLAGS = ["--max-old-space-size=384", "--max-semi-space-size=4"];

const PRIVATE_ECR = /^(\d{12})\.dkr[.-]ecr(?:-fips)?\.([a-z0-9-]+)\.(?:amazonaws\.com(?:\.cn)?|on\.aws)\/([^:@]+)/;

/** Lets ECS pull an image that lies in a private ECR repository. Other registries know nothing of IAM. */
function allowPull(task: FargateTaskDefinition, image: string): void {
  const [, account, region, resourceName] = PRIVATE_ECR.exec(image) ?? [];
  if (!resourceName) return;
  const repository = Stack.of(task).formatArn({
    service: "ecr",
    account,
    region,
    resource: "repository",
    resourceName,
  });
  const actions = ["ecr:BatchCheckLayerAvailability", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"];
  task.addToExecutionRolePolicy(new PolicyStatement({ actions, resources: [repository] }));
  task.addToExecutionRolePolicy(new PolicyStatement({ actions: ["ecr:GetAuthorizationToken"], resources: ["*"] }));
  except(task, "IAM5[Resource::*]", "ECR's GetAuthorizationToken cannot be limited to a repository.");
  Annotations.of(task).acknowledgeWarning("@aws-cdk/aws-ecs:ecrImageRequiresPolicy");
}

export interface WatcherTaskProps {
  shared: Shared;
  source: BundleSource;
  sendsTo: readonly string[];
  network: Network | undefined;
}

/** One Fargate task of stock images, so that deploying needs no Docker: one fetches the bundle, the other runs it. */
export class WatcherTask extends Construct {
  readonly service: FargateService;

  constructor(scope: Construct, { shared, source, sendsTo, network }: WatcherTaskProps) {
    super(scope, WATCHER);
    const { aws } = shared.config;
    const { role, logGroup, environment, allow } = grantAccess(this, "ecs-tasks.amazonaws.com", shared, {
      sendsTo,
      hubRole: WATCHER,
    });
    const bundle = withBundle(source, (directory) => new Asset(this, "Bundle", { path: join(directory, BUNDLE_FILE) }));
    allow(["s3:GetObject"], [bundle.bucket.arnForObjects(bundle.s3ObjectKey)]);

    const task = new FargateTaskDefinition(this, "Task", {
      cpu: 256,
      memoryLimitMiB: 512,
      runtimePlatform: { cpuArchitecture: CpuArchitecture.ARM64, operatingSystemFamily: OperatingSystemFamily.LINUX },
      taskRole: role,
      volumes: [{ name: "bundle" }],
    });
    except(task, "ECS2", "The environment holds only the names of queues and secrets.");
    for (const image of [aws.nodeImage, aws.awsCliImage]) allowPull(task, image);
    const logging = LogDriver.awsLogs({ logGroup, streamPrefix: WATCHER, mode: AwsLogDriverMode.NON_BLOCKING });
    const file = `${MOUNT}/${BUNDLE_FILE}`;
    const watcher = task.addContainer("watcher", {
      image: ContainerImage.fromRegistry(aws.nodeImage),
      command: ["node", ...NODE_FLAGS, file],
      environment: { ...environment, AWS_REGION: Stack.of(this).region },
      user: "1000",
      readonlyRootFilesystem: true,
      logging,
    });
    const fetch = task.addContainer("fetch", {
      image: ContainerImage.fromRegistry(aws.awsCliImage),
      command: ["s3", "cp", bundle.s3ObjectUrl, file],
      essential: false,
      logging,
    });
    fetch.addMountPoints({ sourceVolume: "bundle", containerPath: MOUNT, readOnly: false });
    watcher.addMountPoints({ sourceVolume: "bundle", containerPath: MOUNT, readOnly: true });
    watcher.addContainerDependencies({ container: fetch, condition: ContainerDependencyCondition.SUCCESS });

    const { vpc, ...placement } = network ?? publicNetwork(this);
    const cluster = new Cluster(this, "Cluster", { vpc });
    except(cluster, "ECS4", "The watcher reports its own health, and ECS publishes its CPU and memory without charge.");
    this.service = new FargateService(this, "Service", {
      cluster,
      taskDefinition: task,
      desiredCount: 1,
      // The new watcher starts before the old one stops. Two at once are harmless.
      minHealthyPercent: 100,
      maxHealthyPercent: 200,
      circuitBreaker: { rollback: true },
      assignPublicIp: network === undefined,
      ...placement,
    });
    // A task that starts before its policies or its route exist would trip the circuit breaker.
    this.service.node.addDependency(role, task, vpc.internetConnectivityEstablished);
  }
}
