import { Validations } from "aws-cdk-lib";
import type { IConstruct } from "constructs";

/** An exception to a rule of cdk-nag's AWS Solutions pack, for this construct and those inside it. */
export function except(scope: IConstruct, rule: string, reason: string): void {
  Validations.of(scope).acknowledge({ id: `AwsSolutions-${rule}`, reason });
}
