import type { KubeObject } from "../../shared/index.ts";
import { type Claim, idLabel } from "./claims.ts";
import { BOUND, type Fingerprint, HELD, storedFingerprint, TRACKED, unedited } from "./fingerprint.ts";
import type { Policy } from "./policy.ts";
import type { Binding } from "./resources.ts";
import { writtenAt } from "./write-times.ts";

export interface Situation {
  template: KubeObject;
  fingerprint: Fingerprint;
  /** False when a Secret has lost the key that its stored fingerprints were made with. */
  comparable: boolean;
  /** The template's binding, if a policy has placed it. */
  binding: Binding | undefined;
  /** The claim that the template carries, which may be stale. */
  claim: Claim | undefined;
  /** The policy that holds it from now on. */
  policy: Policy;
  /** The policy that it is leaving, if that still exists. */
  previous: Policy | undefined;
}

/**
 * - `refresh`: the binding takes the template and the policy as they are.
 * - `ship`: it takes the template, and keeps the policy fields that it has.
 * - `hold`: its spec stays as it is.
 */
export interface Verdict {
  action: "refresh" | "ship" | "hold";
  /** Where a hold must store the fingerprint, so that the next edit can be told. */
  store?: typeof HELD | typeof BOUND;
  /** Whether a hold goes on relying on the template's stored fingerprint. */
  keepHeld?: boolean;
  because: string;
}

function changedAt({ object }: Policy): number {
  return Math.max(writtenAt(object, "spec"), Date.parse(object.metadata.deletionTimestamp ?? "") || 0);
}

/** An edit activates the policy, unless it was made first and only its step came late. */
function afterEdit({ fingerprint, binding, policy, previous }: Situation): Verdict {
  return binding && fingerprint.edited < Math.max(changedAt(policy), previous ? changedAt(previous) : 0)
    ? { action: "ship", because: "its last edit is older than the policy's last change" }
    : { action: "refresh", because: "it was edited" };
}

function whenUnclaimed({ fingerprint, policy }: Situation, bound: Fingerprint | undefined): Verdict {
  if (unedited(fingerprint, bound)) return { action: "hold", because: "it has not been edited since it was bound" };
  return fingerprint.edited >= changedAt(policy)
    ? { action: "refresh", because: "it was written after the policy" }
    : { action: "hold", store: HELD, because: "it is older than the policy" };
}

/** Another detector claimed the template, or its fingerprints are lost. Only the hub's write times are left. */
function whenUnrecorded(situation: Situation, claim: Claim): Verdict {
  const { template, fingerprint, comparable, binding, policy } = situation;
  if (binding) {
    const current = binding.spec?.resource?.resourceVersion === template.metadata.resourceVersion;
    if (!current && fingerprint.edited > writtenAt(binding, "spec", "resource")) return afterEdit(situation);
    return { action: "hold", store: comparable ? BOUND : HELD, because: "it shows no edit since it was bound" };
  }
  if (comparable && template.metadata.labels?.[TRACKED] === claim.id) {
    return { action: "refresh", because: "it is not held, and has no binding" };
  }
  const claimedAt = writtenAt(template, "metadata", "labels", idLabel(claim.namespace));
  return fingerprint.edited > Math.min(claimedAt, changedAt(policy))
    ? { action: "refresh", because: "it was written after the policy or its claim" }
    : { action: "hold", store: HELD, because: "it shows no edit since it was claimed" };
}

/** Decides what happens to a claimed template's binding, from stored state alone. */
export function decide(situation: Situation): Verdict {
  const { template, fingerprint, comparable, binding, claim, policy } = situation;
  if (!policy.lazy) return { action: "refresh", because: "the policy is not lazy" };
  const bound = comparable ? storedFingerprint(binding?.metadata, BOUND) : undefined;
  if (!claim) return whenUnclaimed(situation, bound);
  const held = comparable ? storedFingerprint(template.metadata, HELD) : undefined;
  const last = held ?? bound;
  if (!last) return whenUnrecorded(situation, claim);
  if (unedited(fingerprint, last)) {
    return {
      action: "hold",
      keepHeld: true,
      because: `it has not been edited since it was ${held ? "claimed" : "bound"}`,
    };
  }
  if (fingerprint.edited > last.edited) return afterEdit(situation);
  const { generation, metadata } = fingerprint;
  if (generation !== undefined && generation === last.generation && metadata === last.metadata) {
    // Nobody wrote it. An upgraded API server or CRD can default a new field in every template at once.
    return { action: "hold", store: held ? HELD : BOUND, because: "only the hub's defaults for it have changed" };
  }
  // The edit shows no new time. Either it fell in the same second as the last, or it left no time at all, as
  // removals and autoscaler writes do. It was the latter if that second was over when the last edit was recorded.
  const untimed = binding && last.edited < writtenAt(binding, "metadata", "annotations", BOUND);
  return untimed ? { action: "refresh", because: "it was edited" } : afterEdit(situation);
}
