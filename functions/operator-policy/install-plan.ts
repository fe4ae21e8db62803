import { mayApprove, peersOf, uncoveredCsvs } from "./approval.ts";
import { fail, type Outcome, pass, related } from "./findings.ts";
import { attempt, type Pass, tolerates } from "./pass.ts";
import { type InstallPlan, InstallPlans, type Subscription } from "./resources.ts";
import type { SubscriptionState } from "./subscription.ts";

const { kind } = InstallPlans;
const NONE_WAITING = pass("NoInstallPlansRequiringApproval", "no InstallPlan is waiting for approval");

function holds({ spec }: InstallPlan, csv: string | undefined): boolean {
  return !!csv && !!spec.clusterServiceVersionNames?.includes(csv);
}

async function relevantPlan({ step, namespace }: Pass, { status }: Subscription): Promise<InstallPlan | undefined> {
  if (!status?.currentCSV && !status?.installedCSV) return undefined;
  const plans = (await step.hub.list(InstallPlans, { namespace }))
    .filter((plan) => holds(plan, status.currentCSV) || holds(plan, status.installedCSV))
    .sort((a, b) => (b.spec.generation ?? 0) - (a.spec.generation ?? 0));
  const underWay = (plan: InstallPlan): boolean => ["Installing", "Complete"].includes(plan.status?.phase ?? "");
  return plans.find((plan) => holds(plan, status.currentCSV) && underWay(plan)) ?? plans[0];
}

/** A shared plan that failed on another operator's steps is not this policy's failure. */
function failedForUs({ spec, status }: InstallPlan, subscription: Subscription): boolean {
  const ours = status?.plan?.filter(({ resolving }) => resolving === subscription.status?.currentCSV) ?? [];
  return (
    spec.clusterServiceVersionNames?.length === 1 ||
    ours.some((step) => !["Created", "Present"].includes(step.status ?? ""))
  );
}

async function approve(
  context: Pass,
  plan: InstallPlan,
  subscription: Subscription,
  matches: boolean,
): Promise<Outcome> {
  const { step, spec, enforce } = context;
  const approved = pass("InstallPlanApproved", `the InstallPlan for ${subscription.status?.currentCSV} was approved`);
  if (plan.spec.approved) return approved;
  const waiting = (detail: string): Outcome => ({
    passing: tolerates(context, "upgradesAvailable"),
    reason: "InstallPlanRequiresApproval",
    message: `an InstallPlan for [${plan.spec.clusterServiceVersionNames?.toSorted().join(", ")}] awaits approval${detail}`,
  });
  if (!enforce || !matches) return waiting("");
  if (!mayApprove(spec, subscription)) {
    step.note(`InstallPlan ${plan.metadata.name} is an upgrade, and upgradeApproval is None.`);
    return waiting("");
  }
  const alone = plan.spec.clusterServiceVersionNames?.every((csv) => csv === subscription.status?.currentCSV);
  const uncovered = uncoveredCsvs(plan, [{ subscription, spec }, ...(alone ? [] : await peersOf(context))]);
  if (uncovered.length > 0) return waiting(` because no policy allows [${uncovered.join(", ")}]`);
  const { refusal } = await attempt(context, () => step.hub.patch(InstallPlans, plan, { spec: { approved: true } }));
  return refusal ? waiting(refusal) : approved;
}

async function judge(context: Pass, plan: InstallPlan, subscription: Subscription, matches: boolean): Promise<Outcome> {
  const { installedCSV, currentCSV } = subscription.status ?? {};
  switch (plan.status?.phase) {
    case "Installing":
      return fail("InstallPlansInstalling", "an InstallPlan is being installed");
    case "Failed":
      return failedForUs(plan, subscription) ? fail("InstallPlanFailed", "the InstallPlan failed") : NONE_WAITING;
    case "RequiresApproval":
      return installedCSV === currentCSV ? NONE_WAITING : approve(context, plan, subscription, matches);
    default:
      return NONE_WAITING;
  }
}

export async function checkInstallPlan(context: Pass, { subscription, matches }: SubscriptionState): Promise<void> {
  const { findings, namespace } = context;
  const plan = subscription && (await relevantPlan(context, subscription));
  if (!subscription || !plan) {
    findings.set(kind, pass("NoInstallPlansFound", "the operator has no InstallPlan"), [
      related(InstallPlans, { name: "-", namespace }, true, "No relevant InstallPlan found"),
    ]);
    return;
  }
  const outcome = await judge(context, plan, subscription, matches);
  const reason = `The InstallPlan is ${plan.status?.phase || "Unknown"}`;
  findings.set(kind, outcome, [related(InstallPlans, plan, outcome.passing, reason)]);
}
