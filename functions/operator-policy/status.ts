import { type Step, sameJson } from "../../shared/index.ts";
import { emitEvent, emitHistory } from "./events.ts";
import type { Findings } from "./findings.ts";
import { Policies, type Policy, type PolicyStatus } from "./resources.ts";
import type { Settings } from "./settings.ts";

type History = NonNullable<PolicyStatus["history"]>;

/** Times in the history rise strictly, because Events are named and ordered by them. */
function nextTime([latest]: History, now: number): number {
  return Math.max(Math.floor(now), (Date.parse(latest?.lastTimestamp ?? "") || 0) + 1);
}

function extend(history: History, message: string, now: number): History {
  if (history[0]?.message === message) return history;
  return [{ lastTimestamp: new Date(nextTime(history, now)).toISOString().replace("Z", "000Z"), message }, ...history];
}

function announced({ compliant, observedGeneration, conditions, relatedObjects }: PolicyStatus = {}): unknown {
  return [compliant, observedGeneration, conditions, relatedObjects];
}

/** Writes the status if it differs, and sends its compliance Events. */
export async function saveStatus(step: Step<Settings>, policy: Policy, findings: Findings): Promise<void> {
  const now = step.now();
  const { status, message } = findings.finish();
  step.note(message);
  const before = policy.status?.history ?? [];
  const history = [...findings.violations, message].reduce((all, each) => extend(all, each, now), before);
  const next = { ...status, history: history.slice(0, step.settings.historyLength) };
  // No history entry will stand for this change, so its Event goes first: a crash may repeat it, but cannot lose it.
  const repeats = history === before && !sameJson(announced(next), announced(policy.status));
  if (repeats) await emitEvent(step, policy, message, nextTime(before, now), repeats);
  const saved = sameJson(next, policy.status)
    ? policy
    : await step.hub.updateStatus(Policies, { ...policy, status: next });
  await emitHistory(step, saved);
}
