import { RemovalPolicy, Stack, Tags } from "aws-cdk-lib";
import { CfnAccessEntry } from "aws-cdk-lib/aws-eks";
import { PolicyStatement, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import { LogGroup } from "aws-cdk-lib/aws-logs";
import { CfnSecret } from "aws-cdk-lib/aws-secretsmanager";
import { Construct } from "constructs";
import type { EnvironmentInput } from "../shared/aws/environment.ts";
import { secretName } from "../shared/aws/names.ts";
import { accountName } from "../shared/rbac.ts";
import type { Config } from "./config.ts";
import { except } from "./nag.ts";
import type { Queues } from "./queues.ts";

/** An empty secret for each role. No token passes through the template, and an update overwrites none. */
export class Secrets extends Construct {
  constructor(scope: Construct, stack: string, roles: readonly string[]) {
    super(scope, "Secrets");
    for (const role of roles) {
      const description = `The hub token of ${accountName(role)}, stored by hubstep bootstrap`;
      const secret = new CfnSecret(this, role, { name: secretName(stack, role), description });
      except(secret, "SMG4", "rotate-tokens renews it every few hours, on a schedule of its own.");
    }
  }

  arn(role: string): string {
    return (this.node.findChild(role) as CfnSecret).ref;
  }
}

/** What all units share. */
export interface Shared {
  config: Config;
  queues: Queues;
  secrets: Secrets;
}

/** Everything that a unit may do in AWS. Its IAM policy and its environment both derive from this. */
export interface Needs {
  sendsTo?: readonly string[];
  /** The role that it acts as on the hub, if it calls the hub. */
  hubRole?: string;
  /** The roles whose tokens it replaces. */
  renews?: readonly string[];
}

export interface Access {
  role: Role;
  logGroup: LogGroup;
  environment: Record<string, string>;
  allow(actions: string[], resources: string[]): void;
}

/** A unit's role, log group and environment. */
export function grantAccess(
  scope: Construct,
  service: string,
  { config, queues, secrets }: Shared,
  needs: Needs,
): Access {
  const { sendsTo = [], hubRole, renews = [] } = needs;
  Tags.of(scope).add("hubstep.io/unit", scope.node.id);
  const role = new Role(scope, "Role", { assumedBy: new ServicePrincipal(service) });
  const allow: Access["allow"] = (actions, resources) => {
    if (resources.length > 0) role.addToPrincipalPolicy(new PolicyStatement({ actions, resources }));
  };
  const clusterName = config.hub?.eksCluster;
  if (clusterName && hubRole) {
    const kubernetesGroups = [accountName(hubRole)];
    new CfnAccessEntry(scope, "AccessEntry", { clusterName, principalArn: role.roleArn, kubernetesGroups });
  }
  const reads = [...new Set([...renews, ...(hubRole && !clusterName ? [hubRole] : [])])];
  allow(
    ["sqs:SendMessage"],
    sendsTo.map((name) => queues.get(name).queueArn),
  );
  allow(
    ["secretsmanager:GetSecretValue"],
    reads.map((name) => secrets.arn(name)),
  );
  allow(
    ["secretsmanager:PutSecretValue"],
    renews.map((name) => secrets.arn(name)),
  );
  const json = (entries: string[][]): string => Stack.of(scope).toJsonString(Object.fromEntries(entries));
  const environment = {
    HUBSTEP_STACK: config.name,
    HUBSTEP_QUEUES: json(sendsTo.map((name) => [name, queues.get(name).queueUrl])),
    HUBSTEP_SECRETS: json(reads.map((name) => [name, secrets.arn(name)])),
  } satisfies EnvironmentInput;
  // The logs record every write to the hub, so they outlive the stack until they expire.
  const logGroup = new LogGroup(scope, "Logs", {
    retention: config.aws.logRetentionDays,
    removalPolicy: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
  });
  return { role, logGroup, environment, allow };
}
