import { isConflict } from "../../shared/index.ts";
import { allEntries, Inventory, idOf, listInventories } from "./inventory.ts";
import { CRD, groupKind } from "./manifests.ts";
import type { Pass } from "./pass.ts";

/**
 * A creation has no precondition, so a step that stalled can create what an overlapping one has since removed and
 * forgotten (G2). This deletes what the pass created and the inventory no longer lists.
 */
export async function takeBack({ step, hub, outcome }: Pass): Promise<void> {
  if (outcome.created.length === 0) return;
  const listed = new Set(allEntries(new Inventory(hub, await listInventories(step.hub))).map(idOf));
  for (const { entry, resource, object } of outcome.created) {
    if (listed.has(idOf(entry)) || entry.keep || groupKind(entry) === CRD) continue;
    await step.hub.delete(resource, object).catch((error: unknown) => {
      if (!isConflict(error)) throw error;
    });
  }
}
