import { Annotations, Fn } from "aws-cdk-lib";
import {
  type ISecurityGroup,
  type IVpc,
  SecurityGroup,
  Subnet,
  type SubnetSelection,
  SubnetType,
  Vpc,
} from "aws-cdk-lib/aws-ec2";
import { Construct } from "constructs";
import type { Config } from "./config.ts";
import { except } from "./nag.ts";

export interface Network {
  vpc: IVpc;
  vpcSubnets: SubnetSelection;
  securityGroups: ISecurityGroup[];
}

/** The user's own VPC. It is neither looked up nor changed, so synthesis needs no AWS account. */
export function existingNetwork(
  parent: Construct,
  { vpcId, subnetIds, securityGroupIds }: NonNullable<Config["network"]>,
): Network {
  const scope = new Construct(parent, "Network");
  Annotations.of(scope).acknowledgeWarning("@aws-cdk/aws-ec2:noSubnetRouteTableId", "No route is added.");
  return {
    vpc: Vpc.fromVpcAttributes(scope, "Vpc", { vpcId, availabilityZones: [Fn.select(0, Fn.getAzs())] }),
    vpcSubnets: { subnets: [...new Set(subnetIds)].map((id) => Subnet.fromSubnetId(scope, id, id)) },
    securityGroups: [...new Set(securityGroupIds)].map((id) =>
      SecurityGroup.fromSecurityGroupId(scope, id, id, { mutable: false }),
    ),
  };
}

/** Public subnets, which need no NAT gateway, and a security group that lets nothing in. */
export function publicNetwork(parent: Construct): Network {
  const scope = new Construct(parent, "Network");
  const vpc = new Vpc(scope, "Vpc", {
    maxAzs: 2,
    natGateways: 0,
    subnetConfiguration: [{ name: "Public", subnetType: SubnetType.PUBLIC, mapPublicIpOnLaunch: false }],
    restrictDefaultSecurityGroup: false,
  });
  except(vpc, "VPC7", "It holds one task, which accepts no connection. Flow logs would record only scans.");
  const group = new SecurityGroup(scope, "Watcher", { vpc, description: "hubstep watcher: outbound only" });
  return { vpc, vpcSubnets: { subnetType: SubnetType.PUBLIC }, securityGroups: [group] };
}
