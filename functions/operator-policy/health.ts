import { CustomResourceDefinitions as Crds, type KubeObject, metadataOf } from "../../shared/index.ts";
import { type Findings, fail, nothingRelevant, pass, REASONS, related, usableReason } from "./findings.ts";
import { operatorLabel } from "./names.ts";
import { type Pass, tolerates } from "./pass.ts";
import {
  CatalogSources,
  type Csv,
  Csvs,
  OperatorDeployments as Deployments,
  type Related,
  type Subscription,
} from "./resources.ts";
import { isAllowed } from "./spec.ts";

/** Judges the installed CSV, and returns whether the policy allows its version. */
export function judgeCsv({ findings, spec }: Pass, csv: Csv): boolean {
  const { phase, reason, message } = csv.status ?? {};
  const subject = `ClusterServiceVersion ${csv.metadata.name}`;
  const allowed = isAllowed(spec, csv.metadata.name);
  const outcome = allowed
    ? {
        passing: phase === "Succeeded",
        reason: usableReason(reason, usableReason(phase, "Unknown")),
        message: `${subject}: ${(!spec.sensitive && message) || phase || "no status yet"}`,
      }
    : fail("UnapprovedVersion", `${subject} is not a version that the policy allows`);
  findings.set(Csvs.kind, outcome, [related(Csvs, csv, outcome.passing, outcome.reason)]);
  return allowed;
}

export async function checkCsv(context: Pass, subscription: Subscription | undefined): Promise<Csv | undefined> {
  const { step, findings, name, namespace } = context;
  const installed = subscription?.status?.installedCSV;
  const labelled = await step.hub.list(Csvs, { namespace, labels: operatorLabel(context) });
  const csv = labelled.find(({ metadata }) => metadata.name === installed);
  if (csv) {
    judgeCsv(context, csv);
    return csv;
  }
  const strays = installed
    ? []
    : labelled.map((each) => related(Csvs, each, false, "Not referenced by the Subscription"));
  findings.set(
    Csvs.kind,
    fail(`${Csvs.kind}Missing`, "the Subscription has no installed ClusterServiceVersion"),
    strays.length > 0 ? strays : [related(Csvs, { name: installed || name, namespace }, false, REASONS.missing)],
  );
  return undefined;
}

export function listCrds(context: Pass): Promise<KubeObject[]> {
  return context.step.hub.list(metadataOf(Crds), { labels: operatorLabel(context) });
}

export function reportCrds(findings: Findings, crds: readonly KubeObject[]): void {
  const found = crds.map((crd) => related(Crds, crd, true, REASONS.found));
  if (found.length > 0) findings.set(Crds.kind, pass("RelevantCRDFound", "the operator has CRDs"), found);
  else findings.set(Crds.kind, pass("RelevantCRDNotFound", "the operator has no CRDs"), [nothingRelevant(Crds)]);
}

export function reportNoDeployments(findings: Findings): void {
  const outcome = pass("NoRelevantDeployments", "no Deployment is expected without a ClusterServiceVersion");
  findings.set(Deployments.kind, outcome, [nothingRelevant(Deployments)]);
}

export async function checkDeployments(context: Pass, csv: Csv): Promise<void> {
  const { step, findings, namespace } = context;
  const tolerated = tolerates(context, "deploymentsUnavailable");
  const check = async ({ name }: { name: string }): Promise<{ name: string; available: boolean; entry: Related }> => {
    const deployment = await step.hub.get(Deployments, { name, namespace });
    const available = deployment !== undefined && !deployment.status?.unavailableReplicas;
    const reason = deployment ? `Deployment ${available ? "Available" : "Unavailable"}` : REASONS.missing;
    return {
      name,
      available,
      entry: related(Deployments, deployment ?? { name, namespace }, available || tolerated, reason),
    };
  };
  const all = await Promise.all(csv.spec?.install?.spec?.deployments?.map(check) ?? []);
  const down = all.filter(({ available }) => !available).map(({ name }) => name);
  const entries = all.map(({ entry }) => entry);
  if (all.length === 0) {
    findings.set(Deployments.kind, pass("NoExistingDeployments", "the operator has no Deployments"), [
      nothingRelevant(Deployments),
    ]);
  } else if (down.length === 0) {
    findings.set(Deployments.kind, pass("DeploymentsAvailable", "the operator's Deployments are available"), entries);
  } else {
    const message = `Deployments are missing or unavailable (${down.join(", ")})`;
    findings.set(Deployments.kind, { passing: tolerated, reason: "DeploymentsUnavailable", message }, entries);
  }
}

export async function checkCatalog(context: Pass): Promise<void> {
  const { step, findings, source: name = "", sourceNamespace: namespace } = context;
  const catalog = await step.hub.shared.get(CatalogSources, { name, namespace });
  const ready = catalog?.status?.connectionState?.lastObservedState === "READY";
  const [reason, state, detail] = ready
    ? ["CatalogSourcesFound", "ready", REASONS.found]
    : catalog
      ? ["CatalogSourcesFoundUnhealthy", "not ready", `${REASONS.found} but is unhealthy`]
      : ["CatalogSourcesNotFound", "missing", REASONS.missing];
  const passing = ready || tolerates(context, "catalogSourceUnhealthy");
  findings.set(CatalogSources.kind, { passing, reason, message: `CatalogSource ${name} is ${state}` }, [
    related(CatalogSources, catalog ?? { name, namespace }, passing, detail),
  ]);
}
