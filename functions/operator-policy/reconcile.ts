import {
  HubUnavailableError,
  isConflict,
  MissingApiError,
  metadataOf,
  Namespaces,
  nextTick,
  type ObjectName,
  type Result,
  type Step,
  sha256,
} from "../../shared/index.ts";
import { CHANNELS_SKIPPED, requiredAdvisories } from "./advisories.ts";
import { createNamespace } from "./converge.ts";
import { DEPRECATIONS, Findings, fail, MINOR_CHANNEL, nothingRelevant, pass, VALID } from "./findings.ts";
import { reportCrds, reportNoDeployments } from "./health.ts";
import { checkInstallation } from "./installation.ts";
import { resolveIntent } from "./intent.ts";
import { interventionWake } from "./intervention.ts";
import { InvalidPolicy, missingNamespace } from "./invalid.ts";
import { isEnforced, literalKey, operatorKey } from "./names.ts";
import { findRivals, type Rivalry } from "./overlap.ts";
import { attempt, type Pass } from "./pass.ts";
import { checkRemoval } from "./removal.ts";
import { Csvs, Policies, type Policy } from "./resources.ts";
import type { Settings } from "./settings.ts";
import { saveStatus } from "./status.ts";
import { hasTemplates } from "./template/expand.ts";

/** For what sends no event: the sources of templates, a missing PackageManifest, a refused write. */
const SOON_MS = 30_000;
/** For the rest of what PackageManifests say. */
const ROUTINE_MS = 5 * 60_000;

/** A policy's step in progress. */
interface Evaluation {
  policy: Policy;
  findings: Findings;
  soon: boolean;
}

function reportUnknown(findings: Findings, reason: string, cause: string): void {
  for (const kind of ["OperatorGroup", "Subscription", "InstallPlan", "CatalogSource"]) {
    findings.set(kind, { passing: undefined, reason, message: `the ${kind} is unknown because ${cause}` });
  }
  findings.set(Csvs.kind, fail("RelevantCSVNotFound", "no ClusterServiceVersion was looked for"), [
    nothingRelevant(Csvs),
  ]);
  reportCrds(findings, []);
  reportNoDeployments(findings);
  findings.condition(DEPRECATIONS, undefined);
  findings.condition(MINOR_CHANNEL, CHANNELS_SKIPPED);
  findings.status.subscriptionInterventionTime = undefined;
}

function reportInvalid(findings: Findings, message: string): void {
  findings.invalid = true;
  findings.condition(VALID, fail("InvalidPolicySpec", message));
  reportUnknown(findings, "InvalidPolicySpec", "the policy is invalid");
}

async function checkNamespace(context: Pass): Promise<void> {
  const { step, findings, namespace, enforce, live } = context;
  if (live || (await step.hub.get(metadataOf(Namespaces), { name: namespace }))) return;
  const { refusal = "" } = enforce ? await attempt(context, () => createNamespace(context)) : {};
  if (enforce && !refusal) return step.note(`Namespace ${namespace} did not exist, and is created.`);
  findings.condition(VALID, fail("InvalidPolicySpec", missingNamespace(namespace) + refusal));
  context.enforce = false;
}

async function evaluate(step: Step<Settings>, evaluation: Evaluation): Promise<void> {
  const { findings } = evaluation;
  const intent = await resolveIntent(step, evaluation.policy);
  const enforced = isEnforced(evaluation.policy);
  const rivalry: Rivalry = enforced ? await findRivals(step, evaluation.policy, intent) : { policy: evaluation.policy };
  const { policy, overlapping, holder } = rivalry;
  evaluation.policy = policy;
  findings.status.resolvedSubscriptionLabel = operatorKey(intent);
  findings.status.overlappingPolicies = overlapping;
  evaluation.soon ||= intent.packagesDown || overlapping !== undefined || holder !== undefined;
  if (overlapping)
    return reportInvalid(findings, `several enforced policies manage this operator (${overlapping.join(", ")})`);

  const recheckSoon = (): void => {
    evaluation.soon = true;
  };
  if (holder) step.note(`Policy ${holder} manages the Subscription already, so this one only reports.`);
  const context: Pass = { ...intent, step, policy, findings, enforce: enforced && !holder, recheckSoon };
  findings.required = requiredAdvisories(context);
  findings.condition(VALID, pass("PolicyValidated", "the policy spec is valid"));
  if (intent.spec.complianceType === "mustnothave") return checkRemoval(context);
  await checkNamespace(context);
  await checkInstallation(context);
}

/** Each policy has its own place in the period, so that rechecks do not all queue up in front of a live event. */
function nextRecheck(key: string, now: number, period: number): number {
  const phase = Number.parseInt(sha256(key).slice(0, 8), 16) % ROUTINE_MS;
  return nextTick(now - phase, period) + phase;
}

export async function reconcilePolicy(step: Step<Settings>, id: ObjectName): Promise<Result | undefined> {
  const stored = await step.hub.get(Policies, id);
  if (!stored || stored.metadata.deletionTimestamp) {
    step.note("The policy is gone or going. Nothing is uninstalled.");
    return undefined;
  }
  const findings = new Findings(stored, step.now());
  const evaluation: Evaluation = { policy: stored, findings, soon: hasTemplates(stored) };
  try {
    await evaluate(step, evaluation);
  } catch (error) {
    if (error instanceof InvalidPolicy) {
      reportInvalid(findings, error.message);
      findings.status.overlappingPolicies = undefined;
      // A passing fault keeps the policy's hold on its operator. Naming another operator gives it up.
      const { resolvedSubscriptionLabel: held } = findings.status;
      if ((literalKey(stored) ?? held) !== held) findings.status.resolvedSubscriptionLabel = undefined;
    } else if (error instanceof MissingApiError) {
      findings.condition(VALID, pass("PolicyValidated", "the policy spec is valid"));
      reportUnknown(findings, "OLMNotInstalled", error.message);
      // Overlap may not have been checked, so the generation stays unobserved.
      findings.status.observedGeneration = undefined;
      await saveStatus(step, evaluation.policy, findings);
      return { requeueAt: nextRecheck(step.key, step.now(), SOON_MS) };
    } else {
      // What was found so far is kept, as an unfinished look at this generation. A conflict is repeated at once.
      const worthSaving = findings.touched && !isConflict(error) && !(error instanceof HubUnavailableError);
      if (worthSaving) await saveStatus(step, evaluation.policy, findings);
      throw error;
    }
    evaluation.soon = true;
  }
  findings.status.observedGeneration = stored.metadata.generation;
  await saveStatus(step, evaluation.policy, findings);
  const now = step.now();
  const recheck = nextRecheck(step.key, now, evaluation.soon ? SOON_MS : ROUTINE_MS);
  // A wake that came due while the step ran must still come, or a repair would miss its window.
  return { requeueAt: Math.min(recheck, interventionWake(findings.status, findings.startedAt)) };
}
