import { describeObject, type Finding, findCondition, type HubReader } from "../../shared/index.ts";
import { conditionType, KINDS, VALID } from "./findings.ts";
import { Policies, type Policy } from "./resources.ts";

function findingsOf(policy: Policy, now: number): Omit<Finding, "object">[] {
  const { compliant, conditions = [], subscriptionInterventionTime: time } = policy.status ?? {};
  const validity = findCondition(conditions, VALID);
  if (validity?.status === "False") return [{ topic: "invalid operator policies", message: validity.message ?? "" }];
  if (time && Date.parse(time) > now) {
    return [{ topic: "waiting Subscription repairs", message: `OLM has until ${time} to recover by itself` }];
  }
  const removals = KINDS.flatMap((kind) => {
    const { reason, message = "" } = findCondition(conditions, conditionType(kind)) ?? {};
    return reason === `${kind}Deleting` ? [{ topic: "unfinished operator removals", message }] : [];
  });
  if (removals.length > 0) return removals;
  const plan = findCondition(conditions, conditionType("InstallPlan"));
  if (plan?.reason === "InstallPlanRequiresApproval")
    return [{ topic: "unapproved InstallPlans", message: plan.message ?? "" }];
  const message = findCondition(conditions, "Compliant")?.message ?? "";
  return compliant === "NonCompliant" ? [{ topic: "noncompliant operator policies", message }] : [];
}

export async function report({ hub, now }: { hub: HubReader; now: number }): Promise<Finding[]> {
  return (await hub.list(Policies)).flatMap((policy) =>
    findingsOf(policy, now).map((finding) => ({ ...finding, object: describeObject(policy) })),
  );
}
