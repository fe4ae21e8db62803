import pMap from "p-map";
import { isConflict, isRefusal, PausedError, timestamp } from "../../../shared/index.ts";
import { type Addon, ManagedClusterAddOns, type Management } from "../api/addon.ts";
import type { AddonStep } from "../settings.ts";
import { absence } from "../stored.ts";
import { HELD_TOO_LONG_MS, type RemovalPlan } from "./removal-plan.ts";

const CONCURRENCY = 16;

/** What is happening to the leaving clusters, in a sentence. */
export function describeRemoval({ leaving, hold, state }: RemovalPlan, graceSeconds: number): string {
  const subject = `${leaving.length} ${leaving.length === 1 ? "cluster is" : "clusters are"} in no decision.`;
  if (hold) return `${subject} Nothing is uninstalled for now: ${hold.message}.`;
  if (!state?.brake) return `${subject} Each loses the add-on once it has been absent for ${graceSeconds} s.`;
  const next = state.brake.nextAt > 0 ? `, next at ${timestamp(state.brake.nextAt)}` : "";
  return `${subject} The brake removes the add-on from ${state.brake.batch} at a time${next}.`;
}

async function report(step: AddonStep, management: Management, plan: RemovalPlan): Promise<void> {
  const { leaving, hold, state } = plan;
  if (leaving.length === 0) return;
  step.note(describeRemoval(plan, step.settings.graceSeconds));
  const heldFor = step.now() - (state?.heldSince ?? step.now());
  if (heldFor > HELD_TOO_LONG_MS) step.metric("RemovalsHeld", leaving.length);
  if (hold && (hold.kind === "broken" || heldFor >= 5000)) {
    const message = `Nothing is uninstalled for now: ${hold.message}.`;
    await step.event(management, { type: "Warning", reason: "RemovalHeld", message });
  } else if (state?.brake) {
    step.metric("RemovalsBraked", leaving.length);
    const message =
      `Many clusters have left the placements at once, so the add-on is removed from ${state.brake.batch} every ` +
      `${step.settings.brake.pauseSeconds} s. If that is a mistake, revert the change or run "hubstep pause addons".`;
    await step.event(management, { type: "Warning", reason: "RemovalBraked", message });
  }
}

/** Carries out a plan whose state is stored. Resolves to false if some of it is left for another step. */
export async function applyRemoval(step: AddonStep, management: Management, plan: RemovalPlan): Promise<boolean> {
  const { hub } = step;
  const since = step.now();
  const annotate = (addon: Addon, value: string | null): Promise<unknown> =>
    hub.patch(ManagedClusterAddOns, addon, { metadata: { annotations: { [absence.key]: value } } });
  const writes = [
    ...plan.unmark.map((addon) => () => annotate(addon, null)),
    ...plan.remove.map((addon) => () => hub.delete(ManagedClusterAddOns, addon)),
    ...plan.mark.map((addon) => () => annotate(addon, absence.write({ since }))),
  ];
  await report(step, management, plan);
  const started = performance.now();
  let refusal: string | undefined;
  const attempt = async (write: () => Promise<unknown>): Promise<boolean> => {
    // Reading a large fleet can use up the step's time by itself, so some writes are always made.
    if (step.outOfTime() && performance.now() - started > 1000) return false;
    try {
      await write();
    } catch (error) {
      if (isConflict(error)) return false;
      // Neither holds up the others. A resumption brings the next step, and so does the removal's own timer.
      if (isRefusal(error)) refusal ??= error.message;
      else if (!(error instanceof PausedError)) throw error;
    }
    return true;
  };
  const finished = (await pMap(writes, attempt, { concurrency: CONCURRENCY })).every(Boolean);
  if (refusal) await step.event(management, { type: "Warning", reason: "RemovalRefused", message: refusal });
  return finished;
}
