import type { KubeObject } from "../../shared/index.ts";
import { type Claim, claimsOn, sameClaim } from "./claims.ts";
import type { Inputs } from "./inputs.ts";
import { bestMatch, preemptors, rankOf } from "./matching.ts";
import type { Policy } from "./policy.ts";
import type { Settings } from "./settings.ts";

/** A claim on a template, with the policy that has its name now. */
export interface Claimant {
  claim: Claim;
  named: Policy | undefined;
  /** The same, if it is the policy that made the claim. */
  policy: Policy | undefined;
}

export function claimantsOf(inputs: Inputs, template: KubeObject): Promise<Claimant[]> {
  return Promise.all(
    claimsOn(template.metadata).map(async (claim) => {
      const named = await inputs.named(claim);
      return { claim, named, policy: sameClaim(claim, named) ? named : undefined };
    }),
  );
}

export interface Choice {
  /** The policy that the template belongs to, if any. */
  policy: Policy | undefined;
  /** Whether it holds the template already. */
  holds: boolean;
  /** The overrides that it waits for. */
  missing: string[];
}

/** Claims are sticky: a holder that still matches gives way only to a preemptor that is ready. */
export async function choosePolicy(
  { inputs, settings }: { inputs: Inputs; settings: Settings },
  template: KubeObject,
  claimants: readonly Claimant[],
): Promise<Choice> {
  const holder = claimants.find(({ policy }) => policy && rankOf(policy, template) > 0)?.policy;
  const candidates = !holder || settings.preemption ? await inputs.candidates(template.metadata.namespace) : [];
  const ready: Policy[] = [];
  for (const each of holder ? preemptors(candidates, holder, template) : []) {
    if ((await inputs.missingOverrides(each)).length === 0) ready.push(each);
  }
  const policy = bestMatch(holder ? ready : candidates, template) ?? holder;
  return { policy, holds: policy === holder, missing: policy ? await inputs.missingOverrides(policy) : [] };
}
