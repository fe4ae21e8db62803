import { metadataOf, timestamp } from "../../shared/index.ts";
import { pass, REASONS, related } from "./findings.ts";
import { operatorLabel, packageOf } from "./names.ts";
import { attempt, type Pass } from "./pass.ts";
import { COPIED_FROM, type Csv, Csvs, type PolicyStatus, type Subscription, Subscriptions } from "./resources.ts";

/** How long OLM gets to recover by itself. */
export const GRACE_MS = 30_000;
/** How long after that a repair may be written, and written again. */
export const WINDOW_MS = 10_000;

function timeOf({ subscriptionInterventionTime }: PolicyStatus): number {
  return Date.parse(subscriptionInterventionTime ?? "");
}

/** When the intervention needs a step that no event would bring: to repair, or to clear its expired time. */
export function interventionWake(status: PolicyStatus, now: number): number {
  const time = timeOf(status);
  if (Number.isNaN(time)) return Number.POSITIVE_INFINITY;
  return time + (now < time ? 0 : WINDOW_MS) + 1000;
}

function isCopy({ metadata, status }: Csv): boolean {
  const home = metadata.annotations?.["olm.operatorNamespace"] ?? metadata.namespace;
  return status?.reason === "Copied" || metadata.labels?.[COPIED_FROM] !== undefined || home !== metadata.namespace;
}

/** A CSV's own properties decide. One without them must carry this operator's label, or be in its package's channels. */
function isOurs(context: Pass, csv: Csv): boolean {
  const declared = packageOf(csv);
  if (declared !== undefined) return declared === context.name;
  const { name, labels = {} } = csv.metadata;
  const channels = context.manifest?.status?.channels ?? [];
  return (
    Object.keys(operatorLabel(context)).some((label) => label in labels) ||
    channels.some(({ currentCSV, entries }) => currentCSV === name || entries?.some((entry) => entry.name === name))
  );
}

/** The one CSV that OLM installed for this Subscription and then lost. */
async function forgottenCsv(
  context: Pass,
  { status }: Subscription,
  names: readonly string[],
): Promise<string | undefined> {
  if (names.length === 0 || status?.currentCSV || status?.installedCSV) return undefined;
  const { step, namespace } = context;
  const present = await step.hub.list(metadataOf(Csvs), { namespace, labelSelector: `!${COPIED_FROM}` });
  for (const { metadata } of present.filter((csv) => names.includes(csv.metadata.name))) {
    const csv = await step.hub.get(Csvs, metadata);
    if (csv && !csv.metadata.deletionTimestamp && !isCopy(csv) && isOurs(context, csv)) return metadata.name;
  }
  step.note(`OLM names ${names.join(", ")} as unreferenced, but none is this package's own CSV, so none is adopted.`);
  return undefined;
}

/**
 * Reconnects a Subscription to the CSV that OLM forgot, once the stored time has come and while its window lasts.
 * Only that time decides, so early, late and repeated steps are harmless. Returns the Subscription as it now is.
 */
export async function intervene(
  context: Pass,
  subscription: Subscription,
  unreferenced: readonly string[],
): Promise<Subscription> {
  const { step, findings } = context;
  const csv = await forgottenCsv(context, subscription, unreferenced);
  const now = step.now();
  const time = timeOf(findings.status);
  if (!(now <= time + WINDOW_MS)) {
    // Stored times are whole seconds. Rounding down would cut the grace period short.
    findings.status.subscriptionInterventionTime = csv && timestamp(Math.ceil((now + GRACE_MS) / 1000) * 1000);
  }
  if (!csv) return subscription;
  if (now < timeOf(findings.status)) {
    step.note(
      `OLM has lost track of ${csv}. It has until ${findings.status.subscriptionInterventionTime} to recover by itself.`,
    );
    return subscription;
  }
  const status = { currentCSV: csv, ...(!subscription.status?.lastUpdated && { lastUpdated: timestamp(now) }) };
  const { result, refusal } = await attempt(context, () =>
    step.hub.patch(Subscriptions, subscription, { status }, { subresource: "status" }),
  );
  step.note(`OLM did not recover, so the Subscription is to point at ${csv}${refusal ?? ""}.`);
  if (!result) return subscription;
  step.metric("SubscriptionRepairs");
  findings.set(Subscriptions.kind, pass("SubscriptionUpdated", `the Subscription was reconnected to ${csv}`), [
    related(Subscriptions, result, true, REASONS.updated),
  ]);
  return result;
}
