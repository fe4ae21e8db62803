import { converge, create, reportMatch, type Wanted } from "./converge.ts";
import { conditionType, fail, related, usableReason } from "./findings.ts";
import { intervene } from "./intervention.ts";
import { managedValue } from "./names.ts";
import type { Pass } from "./pass.ts";
import { type Failure, failureMessage, failureOf, UNSATISFIABLE } from "./resolution.ts";
import { MANAGED, type Subscription, Subscriptions } from "./resources.ts";

const { kind } = Subscriptions;
const SEE_SUBSCRIPTION = "OLM cannot resolve the Subscription: its ResolutionFailed condition has the details";
/** An enforced policy whose Subscription has been unsatisfiable for this long raises the alarm. */
const STUCK_MS = 10 * 60_000;

function wantedSubscription(context: Pass): Wanted {
  const { spec, policy, enforce, name, namespace, channel, source, sourceNamespace } = context;
  const { startingCSV, config } = spec.subscription;
  const automatic = spec.upgradeApproval === "Automatic" && spec.versions.length === 0;
  const installPlanApproval = enforce ? (automatic ? "Automatic" : "Manual") : undefined;
  return {
    metadata: { name, namespace, labels: { [MANAGED]: "" }, annotations: { [MANAGED]: managedValue(policy.metadata) } },
    spec: { name, channel, source, sourceNamespace, startingCSV, config, installPlanApproval },
  };
}

function reportResolution(context: Pass, subscription: Subscription, failure: Failure | undefined): void {
  const { findings, step, spec, enforce } = context;
  const previous = findings.previous(conditionType(kind));
  const failed = (reason: string, message: string): void =>
    findings.set(kind, fail(reason, message), [related(Subscriptions, subscription, false, reason)]);
  // OLM quotes the Subscription's spec.
  const copied = (!spec.sensitive && failureMessage(subscription)) || SEE_SUBSCRIPTION;
  if (failure?.kind === "foreign") step.note("OLM reports a failure of another Subscription in this namespace.");

  if (failure?.kind === "error") failed(usableReason(failure.reason, "ResolutionFailed"), copied);
  else if (failure?.kind === "unsatisfiable") {
    failed(UNSATISFIABLE, SEE_SUBSCRIPTION);
    const since = previous?.reason === UNSATISFIABLE ? Date.parse(previous.lastTransitionTime ?? "") : step.now();
    if (enforce && step.now() - since > STUCK_MS) step.metric("StuckSubscriptions");
  } else if (failure && previous?.reason === UNSATISFIABLE) failed(UNSATISFIABLE, previous.message ?? SEE_SUBSCRIPTION);
  // With nothing installed the policy fails anyway, and the other Subscription's failure explains why.
  else if (failure && !previous && !subscription.status?.installedCSV) failed(UNSATISFIABLE, copied);
  else reportMatch(context, Subscriptions, subscription);
}

export interface SubscriptionState {
  subscription: Subscription | undefined;
  /** Whether it is as the policy wants it. */
  matches: boolean;
}

export async function ensureSubscription(context: Pass, groupReady: boolean): Promise<SubscriptionState> {
  const { findings, enforce, live, policy, step } = context;
  const wanted = wantedSubscription(context);
  const stopIntervention = (): void => {
    findings.status.subscriptionInterventionTime = undefined;
  };
  // A time that was set for an earlier Subscription of this name must not shorten this one's grace period.
  const seen = policy.status?.relatedObjects?.some(({ properties }) => properties?.uid === live?.metadata.uid);
  if (!live || !seen || !enforce) stopIntervention();
  if (!live) {
    if (enforce && !groupReady) step.note("The Subscription is not created until the OperatorGroup is right.");
    const subscription = await create(context, Subscriptions, wanted, enforce && groupReady);
    return { subscription, matches: subscription !== undefined };
  }
  const { state, object } = await converge(context, Subscriptions, wanted, live);
  if (state !== "matches") {
    stopIntervention();
    // An updated Subscription's status still describes its old spec, so its plans wait for the next pass.
    return { subscription: object, matches: false };
  }
  const failure = failureOf(live);
  reportResolution(context, live, failure);
  const unreferenced = failure?.kind === "unsatisfiable" ? failure.unreferenced : [];
  return { subscription: enforce ? await intervene(context, live, unreferenced) : live, matches: true };
}
