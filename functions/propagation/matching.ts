import { byBytes, type KubeObject } from "../../shared/index.ts";
import type { Policy } from "./policy.ts";
import { BY_NAME, selects } from "./selector.ts";

/** The rank of the policy's best selector for this template: 0 if it has none, or is being deleted. */
export function rankOf(policy: Policy, template: KubeObject): number {
  let rank = 0;
  if (policy.terminating) return rank;
  for (const selector of policy.selectors)
    if (selector.rank > rank && selects(selector, template)) rank = selector.rank;
  return rank;
}

/** Above zero if `a` outweighs `b` by kind or, within one kind, by priority. */
function weigh(a: Policy, b: Policy): number {
  return Number(Boolean(a.namespace)) - Number(Boolean(b.namespace)) || a.priority - b.priority;
}

/** The policy that an unclaimed template goes to. The ordering is total, so that of `policies` does not matter. */
export function bestMatch(policies: readonly Policy[], template: KubeObject): Policy | undefined {
  return policies
    .filter((policy) => rankOf(policy, template) > 0)
    .sort((a, b) => weigh(b, a) || rankOf(b, template) - rankOf(a, template) || byBytes(a.name, b.name))[0];
}

/** The policies that may take a template from its holder. */
export function preemptors(policies: readonly Policy[], holder: Policy, template: KubeObject): Policy[] {
  const namesIt = ({ selectors }: Policy): boolean =>
    selectors.some(
      (selector) =>
        selector.rank === BY_NAME && selector.namespace === template.metadata.namespace && selects(selector, template),
    );
  return policies.filter((each) => each.preempts && !each.terminating && weigh(each, holder) > 0 && namesIt(each));
}
