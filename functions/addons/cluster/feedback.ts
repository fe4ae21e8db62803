import type { Addon, Management } from "../api/addon.ts";
import { ManagedClusters } from "../api/cluster.ts";
import type { Work } from "../api/work.ts";
import { isManaged, isTemplateAddon } from "../configs.ts";
import type { AddonStep } from "../settings.ts";
import { setHealth, wasLeftUnwritten } from "../template/health.ts";
import { carries } from "../template/works.ts";
import { setProgress } from "./progress.ts";
import { StatusWriter } from "./status-writer.ts";
import { awaitsOurHook } from "./teardown.ts";

/** The part of an add-on's step that a change to a Work's status calls for. */
export const FEEDBACK = "feedback";

/** Whether the agent's report can bring about no more than a new status. A finished upgrade may also drop a hook. */
export function needsOnlyStatus(addon: Addon, works: readonly Work[]): boolean {
  const current = works.length > 0 && works.every((work) => carries(work, addon.status?.configReferences));
  return current && !awaitsOurHook(addon) && !wasLeftUnwritten(addon.status);
}

/** Passes the agent's report on to the add-on's status, with no config read or rendered. */
export async function passOnFeedback(
  step: AddonStep,
  management: Management,
  addon: Addon,
  works: readonly Work[],
): Promise<undefined> {
  const writer = new StatusWriter(step, addon);
  if (isTemplateAddon(management)) {
    await setHealth(writer, works, () => step.hub.get(ManagedClusters, { name: addon.metadata.namespace ?? "" }));
  }
  if (isManaged(management)) setProgress(writer, works, false);
  await writer.flush();
}
