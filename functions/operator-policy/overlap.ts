import { byBytes, isTrue, isValidLabel, type Selection, type Step } from "../../shared/index.ts";
import { VALID } from "./findings.ts";
import type { Intent } from "./intent.ts";
import { isEnforced, literalKey, managedValue, managerOf, operatorKey, overlapName } from "./names.ts";
import { CLUSTER_LABELS, Policies, type Policy } from "./resources.ts";

function isCurrent({ metadata, status }: Policy): boolean {
  return status?.observedGeneration === metadata.generation;
}

/** The operator that a policy enforces. Its spec speaks for it until its status has caught up. */
function claimOf(policy: Policy): string | undefined {
  if (!isEnforced(policy)) return undefined;
  return (isCurrent(policy) ? undefined : literalKey(policy)) ?? policy.status?.resolvedSubscriptionLabel;
}

function sameCluster({ metadata: { labels = {} } }: Policy): Selection {
  const term = (label: string): string =>
    label in labels && isValidLabel(label, labels[label]) ? `${label}=${labels[label]}` : `!${label}`;
  return { labelSelector: CLUSTER_LABELS.map(term).join(",") };
}

export interface Rivalry {
  /** The policy, which may have been written to. */
  policy: Policy;
  /** Every policy that enforces this operator, if there are several. */
  overlapping?: string[];
  /** A policy with other cluster labels, which does not overlap but manages the Subscription already. */
  holder?: string | undefined;
}

/**
 * Finds the other policies that enforce the same operator. A policy lists the others only when it is new to the
 * operator or has reason to suspect them. One that has settled is told by the newcomer, through its status.
 */
export async function findRivals({ hub }: Step, stored: Policy, intent: Intent): Promise<Rivalry> {
  const key = operatorKey(intent);
  const { metadata, status } = stored;
  const manager = managerOf(intent.live);
  const other =
    manager && managedValue(manager) !== managedValue(metadata) ? await hub.get(Policies, manager) : undefined;
  const holder = other && claimOf(other) === key ? overlapName(other.metadata) : undefined;
  const settled = isCurrent(stored) && claimOf(stored) === key && isTrue(status?.conditions, VALID);
  if (settled && !holder && !status?.overlappingPolicies?.length) return { policy: stored };

  // Claim, then look: of two policies that arrive together, at least one sees the other before it changes anything.
  const claimed = claimOf(stored) === key;
  const claim = { ...status, resolvedSubscriptionLabel: key, observedGeneration: undefined };
  const policy = claimed ? stored : await hub.updateStatus(Policies, { ...stored, status: claim });
  const all = await (claimed ? hub.shared : hub).list(Policies, sameCluster(policy));
  const rivals = all.filter((each) => each.metadata.uid !== metadata.uid && claimOf(each) === key);
  if (rivals.length === 0) return { policy, holder };

  const overlappingPolicies = [policy, ...rivals].map((each) => overlapName(each.metadata)).sort(byBytes);
  // An invalid rival would only clear the mark again. It looks for itself once it is valid.
  const invalid = (each: Policy): boolean => isCurrent(each) && !isTrue(each.status?.conditions, VALID);
  for (const rival of rivals.filter((each) => !each.status?.overlappingPolicies?.length && !invalid(each))) {
    await hub.patch(Policies, rival, { status: { overlappingPolicies } }, { subresource: "status" });
  }
  return { policy, overlapping: overlappingPolicies };
}
