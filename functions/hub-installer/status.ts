import { byBytes, type Condition, findCondition, setCondition } from "../../shared/index.ts";
import { isPaused } from "./annotations.ts";
import type { Availability } from "./availability.ts";
import { notices } from "./notices.ts";
import type { Outcome } from "./pass.ts";
import type { HubStatus, MultiClusterHub } from "./resources.ts";

const PRUNING = ["OldResourceDeleted", "OldResourceDeleteFailed"];
const MAX_NAMED = 20;

export interface StatusInputs {
  hub: MultiClusterHub;
  outcome: Outcome;
  deployments: ReadonlyMap<string, Availability>;
  /** The catalogue's. Undefined for a hub that may not install. */
  version: string | undefined;
  now: number;
}

function blockerText({ blockers }: Outcome): string {
  const messages = [...new Set(blockers.map(({ message }) => message))].sort();
  const more = messages.length > MAX_NAMED ? `; and ${messages.length - MAX_NAMED} more` : "";
  return messages.slice(0, MAX_NAMED).join("; ") + more;
}

/** Whether a status of this reason gives way to another in the very next pass. */
export function isFleeting({ conditions }: HubStatus): boolean {
  return ["OldResourceDeleted", "AllOldResourcesDeleted"].includes(
    findCondition(conditions, "Progressing")?.reason ?? "",
  );
}

function progressing({ hub, outcome, version }: StatusInputs, ready: boolean): Condition | undefined {
  const is = (status: string, reason: string, message: string): Condition => ({
    type: "Progressing",
    status,
    reason,
    message,
  });
  const { refusal, problem, failures, blockers, deleted, created } = outcome;
  const { conditions, currentVersion } = hub.status ?? {};
  const before = findCondition(conditions, "Progressing")?.reason ?? "";
  const unrendered = failures.find(({ kind }) => kind === "Chart");
  if (hub.metadata.deletionTimestamp) return undefined;
  if (refusal) return is("False", "RequirementsNotMet", "The hub is refused, so nothing is installed or changed.");
  if (isPaused(hub)) return is("Unknown", "MCHPaused", "The hub is paused.");
  if (problem) return is("False", problem.reason, problem.message);
  if (unrendered) return is("False", "FailedRenderingResource", unrendered.message);
  if (deleted > 0) return is("True", "OldResourceDeleted", "Objects that are no longer wanted are being deleted.");
  if (blockers.length > 0) return is("False", "OldResourceDeleteFailed", blockerText(outcome));
  if (PRUNING.includes(before)) return is("True", "AllOldResourcesDeleted", "All unwanted objects are gone.");
  if (ready) return undefined;
  if (["MCHPaused", "MCHResumed"].includes(before)) return is("True", "MCHResumed", "The hub is resumed.");
  if (currentVersion && currentVersion !== version) {
    return is("True", "UpdatingComponentResource", `Components are being updated to ${version}.`);
  }
  if (created.length > 0 || before === "NewResourceCreated" || (!currentVersion && outcome.applied)) {
    return is("True", "NewResourceCreated", "Objects were created, and are not all ready.");
  }
  return is("True", "MCHReconciling", "Not all components are ready.");
}

function complete({ hub }: StatusInputs, ready: boolean, pruning: boolean): Condition | undefined {
  const [type, before] = ["Complete", findCondition(hub.status?.conditions, "Complete")];
  if (!ready)
    return (
      before && { type, status: "False", reason: "ComponentsUnavailable", message: "Not all components are ready." }
    );
  return pruning
    ? before
    : { type, status: "True", reason: "ComponentsAvailable", message: "All components are ready." };
}

function terminating({ hub, outcome }: StatusInputs): Condition | undefined {
  if (!hub.metadata.deletionTimestamp) return undefined;
  const cause = outcome.problem?.message ?? blockerText(outcome);
  const message = cause ? `Uninstall is waiting: ${cause}` : "The hub is being uninstalled.";
  return { type: "Terminating", status: "True", reason: "DeletionTimestampPresent", message };
}

function phaseOf({ hub, outcome, version }: StatusInputs, ready: boolean, pruning: boolean): string {
  const current = hub.status?.currentVersion;
  if (hub.metadata.deletionTimestamp) return "Uninstalling";
  if (outcome.refusal || outcome.failures.length > 0) return "Error";
  if (isPaused(hub)) return "Paused";
  if (ready) return pruning ? "Pending" : "Running";
  if (!current) return "Installing";
  return current === version ? "Pending" : "Updating";
}

/** The status that a pass leads to. Given the same findings again, it is the same. */
export function nextStatus(inputs: StatusInputs): HubStatus {
  const { hub, outcome, deployments, version, now } = inputs;
  const previous = hub.status ?? {};
  const ready = outcome.applied && !outcome.problem && deployments.values().every(({ available }) => available);
  const progress = progressing(inputs, ready);
  const pruning = PRUNING.includes(progress?.reason ?? "");
  // Of conditions with one timestamp, the most telling is last, which is the one that `kubectl get` shows.
  const wanted = [complete(inputs, ready, pruning), progress, ...notices(hub, outcome), terminating(inputs)];
  const conditions = wanted
    .filter((condition) => condition !== undefined)
    .flatMap((condition) =>
      setCondition(
        previous.conditions?.filter(({ type }) => type === condition.type),
        condition,
        now,
      ).slice(0, 1),
    )
    .sort((a, b) => byBytes(a.lastTransitionTime ?? "", b.lastTransitionTime ?? ""));
  const components = Array.from(deployments, ([key, { status }]) => [key, status]);
  return {
    phase: phaseOf(inputs, ready, pruning),
    desiredVersion: version,
    currentVersion: ready ? version : previous.currentVersion,
    conditions,
    components: components.length > 0 ? Object.fromEntries(components) : undefined,
  };
}
