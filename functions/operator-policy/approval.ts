import { resolveIntent } from "./intent.ts";
import { InvalidPolicy } from "./invalid.ts";
import { isEnforced, managerOf, packagesIn } from "./names.ts";
import type { Pass } from "./pass.ts";
import { type InstallPlan, MANAGED, Policies, type Subscription, Subscriptions } from "./resources.ts";
import { isAllowed, type Spec } from "./spec.ts";

/** A Subscription under an enforced policy. The spec is absent if that policy is in no state to approve. */
export interface Party {
  subscription: Subscription;
  spec: Spec | undefined;
}

export function mayApprove(spec: Spec, { status }: Subscription): boolean {
  return !status?.installedCSV || spec.upgradeApproval === "Automatic";
}

/**
 * The plan's CSVs that keep it from being approved. Each party covers its Subscription's current CSV, if its policy
 * allows that, and all that this depends on. Being a dependency does not excuse a CSV from its own package's policy.
 */
export function uncoveredCsvs(plan: InstallPlan, parties: readonly Party[]): string[] {
  const bundles = (plan.status?.bundleLookups ?? []).map(({ identifier, properties }) => ({
    identifier,
    provides: packagesIn(properties, "olm.package")[0],
    requires: packagesIn(properties, "olm.package.required"),
  }));
  const byPackage = Map.groupBy(bundles, ({ provides }) => provides);
  const requires = new Map(bundles.map((bundle) => [bundle.identifier, bundle.requires]));
  const providers = (name: string | undefined): string[] =>
    byPackage.get(name ?? "")?.map((each) => each.identifier) ?? [];

  const covered = new Set<string>();
  const vetoed = new Set<string>();
  for (const { subscription, spec } of parties) {
    const current = subscription.status?.currentCSV;
    const accepts = (csv: string): boolean => !!spec && mayApprove(spec, subscription) && isAllowed(spec, csv);
    if (current) (accepts(current) ? covered : vetoed).add(current);
    for (const csv of providers(subscription.spec?.name)) if (!accepts(csv)) vetoed.add(csv);
  }
  // Iterating a set reaches what is added meanwhile, once each, so cycles end.
  for (const csv of covered) for (const needed of (requires.get(csv) ?? []).flatMap(providers)) covered.add(needed);
  return (plan.spec.clusterServiceVersionNames ?? []).filter((csv) => !covered.has(csv) || vetoed.has(csv)).sort();
}

async function partyOf({ step }: Pass, subscription: Subscription): Promise<Party[]> {
  const manager = managerOf(subscription);
  const policy = manager && (await step.hub.get(Policies, manager));
  if (!policy || !isEnforced(policy)) return [];
  try {
    const { spec, name, namespace } = await resolveIntent(step, policy);
    if (name !== subscription.metadata.name || namespace !== subscription.metadata.namespace) return [];
    const able = spec.complianceType === "musthave" && !policy.status?.overlappingPolicies?.length;
    return [{ subscription, spec: able ? spec : undefined }];
  } catch (error) {
    if (error instanceof InvalidPolicy) return [{ subscription, spec: undefined }];
    throw error;
  }
}

/** The namespace's other managed Subscriptions, each with what its policy allows. */
export async function peersOf(context: Pass): Promise<Party[]> {
  const { step, name, namespace } = context;
  const managed = await step.hub.list(Subscriptions, { namespace, labels: { [MANAGED]: true } });
  const others = managed.filter(({ metadata }) => metadata.name !== name);
  return (await Promise.all(others.map((other) => partyOf(context, other)))).flat();
}
