import { ClusterManagementAddOns, ManagedClusterAddOns } from "../../functions/addons/api/addon.ts";
import { clustersOf, type Decision, PlacementDecisions } from "../../functions/addons/api/cluster.ts";
import { ManifestWorks, type Work } from "../../functions/addons/api/work.ts";
import { type Invariant, invariant, untouched } from "../../local/index.ts";
import { findCondition } from "../../shared/index.ts";

/** These judge by what the scheduler and the agents wrote, never by what the controller says of itself. */

const GRACE_MS = 30_000;

export function isAnswered({ metadata, status }: Work): boolean {
  return findCondition(status?.conditions, "Applied")?.observedGeneration === metadata.generation;
}

export const wantedAddonsStay = invariant({
  name: "no wanted add-on is deleted",
  resource: ManagedClusterAddOns,
  violatedBy({ object: { metadata }, deleted, byController, time }, moment) {
    if (!deleted || !byController || moment.list(ClusterManagementAddOns).length === 0) return false;
    const holds = (decision: Decision | undefined): boolean =>
      Boolean(decision && clustersOf(decision).includes(metadata.namespace ?? ""));
    const left = moment.changes(PlacementDecisions).findLast(({ before }) => holds(before))?.time ?? 0;
    const created = moment.changes(ManagedClusterAddOns).find(({ object }) => object.metadata.uid === metadata.uid);
    return moment.list(PlacementDecisions).some(holds) || time - Math.max(left, created?.time ?? 0) < GRACE_MS;
  },
});

export const hooksRun = invariant({
  name: "no hook is skipped",
  resource: ManagedClusterAddOns,
  violatedBy: ({ object: { metadata }, gone }, moment) =>
    gone &&
    !moment
      .changes(ManifestWorks)
      .some(
        ({ object: work }) =>
          work.metadata.namespace === metadata.namespace &&
          work.metadata.name.endsWith("-pre-delete") &&
          JSON.stringify(work.status ?? {}).includes("JobComplete"),
      ),
});

export function rolloutLimit(limit: number): Invariant {
  return invariant({
    name: "no rollout limit is exceeded",
    resource: ManifestWorks,
    violatedBy: (_change, moment) => moment.list(ManifestWorks).filter((work) => !isAnswered(work)).length > limit,
  });
}

export const foreignWorksStay = untouched(ManifestWorks, ({ metadata }) => metadata.name.startsWith("hand-made-"));
