import { metadataOf } from "../../shared/index.ts";
import { checkAdvisories } from "./advisories.ts";
import { KINDS, pass } from "./findings.ts";
import {
  checkCatalog,
  checkCsv,
  checkDeployments,
  judgeCsv,
  listCrds,
  reportCrds,
  reportNoDeployments,
} from "./health.ts";
import { checkInstallPlan } from "./install-plan.ts";
import { managedValue, packageOf } from "./names.ts";
import { ensureGroup } from "./operator-group.ts";
import { attempt, type Pass } from "./pass.ts";
import { COPIED_FROM, type Csv, Csvs, MANAGED, OperatorGroups, Subscriptions } from "./resources.ts";
import { ensureSubscription } from "./subscription.ts";

/** OLM copies the CSV of an operator that serves all namespaces into each of them. */
async function copiedCsv({ step, spec, name, namespace }: Pass): Promise<Csv | undefined> {
  if (spec.operatorGroup?.targetNamespaces?.length) return undefined;
  const copies = await step.hub.list(metadataOf(Csvs), { namespace, labels: { [COPIED_FROM]: true } });
  const copy = copies.find((csv) => packageOf(csv) === name);
  return copy && step.hub.get(Csvs, copy.metadata);
}

async function useExisting(context: Pass, copy: Csv): Promise<void> {
  const { step, findings, policy, enforce, live } = context;
  const home = copy.metadata.labels?.[COPIED_FROM];
  const allowed = judgeCsv(context, copy);
  for (const kind of KINDS.filter((each) => each !== Csvs.kind)) {
    const outcome = pass("ExistingInstallation", `the installation in ${home} covers the ${kind}`);
    findings.set(kind, allowed ? outcome : undefined, []);
  }
  findings.status.subscriptionInterventionTime = undefined;
  checkAdvisories(context, copy.metadata.name);
  step.note(`The operator in ${home} already serves this namespace, so only its CSV is judged.`);
  const ours = live?.metadata.annotations?.[MANAGED] === managedValue(policy.metadata);
  if (!enforce || !live || !ours || live.metadata.deletionTimestamp) return;
  const { refusal = "" } = await attempt(context, () => step.hub.delete(Subscriptions, live));
  step.note(`The policy's own Subscription is redundant and is to be deleted${refusal}.`);
}

/** A musthave pass. */
export async function checkInstallation(context: Pass): Promise<void> {
  const { step, findings, namespace } = context;
  const [copy, groups, crds] = await Promise.all([
    copiedCsv(context),
    step.hub.list(OperatorGroups, { namespace }),
    listCrds(context),
  ]);
  if (copy) return useExisting(context, copy);
  const state = await ensureSubscription(context, await ensureGroup(context, groups));
  await checkInstallPlan(context, state);
  const csv = await checkCsv(context, state.subscription);
  checkAdvisories(context, csv?.metadata.name);
  reportCrds(findings, crds);
  if (csv) await checkDeployments(context, csv);
  else reportNoDeployments(findings);
  await checkCatalog(context);
}
