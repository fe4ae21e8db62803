import { findCondition, setCondition } from "../../../shared/index.ts";
import type { Management, Progression, Reference } from "../api/addon.ts";
import { defaultReferencesField } from "../api/versions.ts";
import {
  type Config,
  findReference,
  isManaged,
  kindId,
  type Level,
  type Levels,
  progressionOf,
  referenceTo,
  sameHashed,
} from "../configs.ts";
import type { Fleet } from "./fleet.ts";
import { describeRollout, isComplete, type Rollout } from "./rollout.ts";

function orNothing<T>(list: T[]): T[] | undefined {
  return list.length > 0 ? list : undefined;
}

function progression(rollout: Rollout, previous: Progression | undefined, now: number): Progression {
  const complete = isComplete(rollout);
  const references = rollout.level.configs.map((config): Reference => {
    const reference = referenceTo(config);
    const before =
      findReference(previous?.configReferences, config) ??
      previous?.configReferences?.find((other) => kindId(other) === kindId(config));
    return {
      ...reference,
      lastAppliedConfig: complete ? reference.desiredConfig : before?.lastAppliedConfig,
      lastKnownGoodConfig: complete ? reference.desiredConfig : before?.lastKnownGoodConfig,
    };
  });
  const condition = {
    type: "Progressing",
    status: complete ? "False" : "True",
    reason: complete ? "Completed" : "Progressing",
    message: describeRollout(rollout),
  };
  const { namespace, name } = rollout.placement;
  const conditions = setCondition(previous?.conditions, condition, now);
  return { ...previous, namespace, name, configReferences: orNothing(references), conditions };
}

/** Whether a rollout is complete, and the status has yet to say so. */
export function isNewlyComplete(management: Management, rollout: Rollout): boolean {
  const condition = findCondition(progressionOf(management, rollout.placement)?.conditions, "Progressing");
  return isComplete(rollout) && condition?.reason !== "Completed";
}

/** Whether the status names a placement's current configs as the desired ones. */
export function isPublished(management: Management, { placement, configs }: Level): boolean {
  const progression = progressionOf(management, placement);
  const published = progression?.configReferences ?? [];
  const matches = (config: Config, index: number): boolean =>
    sameHashed(published[index]?.desiredConfig, referenceTo(config).desiredConfig);
  return progression !== undefined && published.length === configs.length && configs.every(matches);
}

/** The status of a ClusterManagementAddOn. Fields that other controllers write are kept. */
export function managementStatus(
  management: Management,
  { levels, rollouts, fleet, now }: { levels: Levels; rollouts: readonly Rollout[]; fleet?: Fleet; now: number },
): NonNullable<Management["status"]> {
  const status = {
    ...management.status,
    [defaultReferencesField(management)]: orNothing(levels.defaults.map(referenceTo)),
  };
  if (!isManaged(management)) return status;
  const progressions = rollouts.map((rollout, index) => {
    const previous = progressionOf(management, rollout.placement);
    const next = progression(rollout, previous, now);
    // Decisions are unfinished for a moment whenever they change, which is no news about the rollout.
    const passing =
      fleet?.sets[index]?.doubt?.kind === "unfinished" && findCondition(previous?.conditions, "Progressing");
    const settled = rollout.counts.succeeded === rollout.total;
    return passing && settled ? { ...next, conditions: previous?.conditions } : next;
  });
  return { ...status, installProgressions: orNothing(progressions) };
}
