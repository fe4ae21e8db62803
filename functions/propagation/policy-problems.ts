import type { HubReader } from "../../shared/index.ts";
import { missingOverrides } from "./inputs.ts";
import { canPropagate, kindId } from "./kinds.ts";
import type { Policy } from "./policy.ts";
import type { Selector } from "./selector.ts";
import { Scope, type Settings } from "./settings.ts";

export interface Problem {
  reason: string;
  message: string;
}

/** A policy with thousands of faulty selectors must not cause thousands of Events. */
const MOST_PROBLEMS = 10;

const SETTING = "controllers.propagation.extraKinds";

function selectorProblem(scope: Scope, policy: Policy, selector: Selector, index: number): Problem | undefined {
  const { apiVersion = "", kind: name = "", namespace, problem } = selector;
  const invalid = (cause: string): Problem => ({
    reason: "InvalidSelector",
    message: `spec.resourceSelectors[${index}] matches nothing: ${cause}.`,
  });
  const id = JSON.stringify(kindId(selector).slice(0, 320));
  const kind = scope.kinds.get(kindId(selector));
  if (problem) return invalid(problem);
  if (!canPropagate({ apiVersion, kind: name })) return invalid(`${id} is never propagated`);
  if (!kind) {
    return {
      reason: "KindNotEnabled",
      message: `hubstep may not touch ${id}. Add it to ${SETTING} in the config file.`,
    };
  }
  if (namespace && !kind.namespaced) return invalid(`${id} is in no namespace`);
  if (scope.skips(namespace))
    return invalid("its namespace is reserved, or in controllers.propagation.skippedNamespaces");
  if (!policy.preempts || (selector.name && (namespace || !kind.namespaced))) return undefined;
  const message = `spec.resourceSelectors[${index}] preempts nothing: it must give a template's name and namespace.`;
  return { reason: "InvalidPreemption", message };
}

/** A wrong plural or scope in the config file would otherwise look like a CRD that is not installed yet. */
async function misdescribedKinds(hub: HubReader, scope: Scope, { selectors }: Policy): Promise<Problem[]> {
  const problems: Problem[] = [];
  for (const id of new Set(selectors.map(kindId))) {
    const kind = scope.kinds.get(id);
    const served = kind && (await hub.resolve(kind.apiVersion, kind.kind));
    if (!served || (served.plural === kind.plural && served.namespaced === kind.namespaced)) continue;
    const facts = `plural: ${served.plural} and namespaced: ${served.namespaced}`;
    problems.push({ reason: "KindNotEnabled", message: `The hub serves "${id}" with ${facts}. Correct ${SETTING}.` });
  }
  return problems;
}

/** What keeps a policy from doing all that it says. */
export async function problemsOf(hub: HubReader, settings: Settings, policy: Policy): Promise<Problem[]> {
  const scope = Scope.of(settings);
  const missing = await missingOverrides(hub, policy);
  const waiting = { reason: "WaitingForOverrides", message: `Templates wait for ${missing.join(", ")} to exist.` };
  const problems = [
    ...(missing.length > 0 ? [waiting] : []),
    ...(await misdescribedKinds(hub, scope, policy)),
    ...policy.selectors.flatMap((selector, index) => selectorProblem(scope, policy, selector, index) ?? []),
  ];
  return [...new Map(problems.map((problem) => [problem.message, problem])).values()].slice(0, MOST_PROBLEMS);
}
