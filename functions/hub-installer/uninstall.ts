import { allEntries } from "./inventory.ts";
import type { Pass } from "./pass.ts";
import { isNamespace, removeDropped } from "./remove.ts";
import { FINALIZER, MultiClusterHubs } from "./resources.ts";
import { retarget } from "./survey.ts";

/**
 * Removes every component, last first, and lets the hub go once all is gone. It needs only the inventory, so no chart
 * or setting can block it. True if the hub was let go.
 */
export async function uninstall(pass: Pass): Promise<boolean> {
  const { step, hub, inventory, live, outcome } = pass;
  const records = [...inventory.records.values()].reverse();
  for (const record of records) retarget(record, []);
  await live.read(allEntries(inventory));
  outcome.surveyed = true;
  for (const record of records) {
    if (await removeDropped(pass, record, (entry) => !isNamespace(entry))) return false;
  }
  if (outcome.blockers.length > 0) return false;
  for (const record of records) await removeDropped(pass, record, isNamespace);
  if (outcome.blockers.length > 0 || outcome.outOfTime) return false;
  if (outcome.skips.size > 0) {
    const message = `Uninstall left these alone: ${[...outcome.skips].sort().join("; ")}`;
    await step.event(hub, { type: "Warning", reason: "ResourcesSkipped", message });
  }
  step.note("Every component is removed, so the hub's finalizer is dropped. CRDs stay.");
  await inventory.delete(step);
  const finalizers = hub.metadata.finalizers?.filter((each) => each !== FINALIZER);
  await step.hub.patch(MultiClusterHubs, hub, { metadata: { finalizers } });
  return true;
}
