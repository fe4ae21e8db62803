import { byBytes, type Condition, findCondition, type KubeObject } from "../../shared/index.ts";
import type { Entry, Inventory } from "./inventory.ts";
import type { Live } from "./live.ts";
import { DEPLOYMENT, groupKind } from "./manifests.ts";
import { type ComponentStatus, deploymentSchema } from "./resources.ts";

export interface Availability {
  available: boolean;
  status: ComponentStatus;
}

/** The Deployments that enabled components render. */
export function expectedDeployments({ records }: Inventory): Entry[] {
  return [...records.values()].flatMap(({ objects }) => objects.filter((entry) => groupKind(entry) === DEPLOYMENT));
}

function latest(conditions: readonly Condition[]): Condition | undefined {
  return conditions.toSorted((a, b) => byBytes(b.lastTransitionTime ?? "", a.lastTransitionTime ?? ""))[0];
}

export function availabilityOf(name: string, object: KubeObject | undefined): Availability {
  const { status = {}, metadata } = object ? deploymentSchema.parse(object) : { metadata: undefined };
  const { conditions = [], replicas = 0, updatedReplicas = 0, unavailableReplicas = 0, observedGeneration } = status;
  const show = (available: boolean, condition: Condition): Availability => {
    const { type, status, reason = "", message = "", lastTransitionTime } = condition;
    const text = { reason, message: available ? "" : message, lastTransitionTime: lastTransitionTime ?? undefined };
    return { available, status: { name, kind: "Deployment", type, status, ...text } };
  };
  const newest = latest(conditions);
  if (!newest) {
    const message = object ? "The Deployment has no conditions yet." : "The Deployment does not exist.";
    return show(false, { type: "Unknown", status: "Unknown", reason: "NoConditionsAvailable", message });
  }
  if (findCondition(conditions, "Available")?.status === "False") return show(false, newest);
  // Until the new template has replaced them, the available pods are the old ones.
  const rolling =
    (observedGeneration ?? Number.POSITIVE_INFINITY) < (metadata?.generation ?? 0) || replicas > updatedReplicas;
  if (!rolling && unavailableReplicas === 0) return show(true, newest);
  const progressing = findCondition(conditions, "Progressing");
  if (progressing && (!rolling || progressing.status === "False")) {
    return show(false, newest.type === "Available" ? progressing : newest);
  }
  const message = rolling ? "Pods of an earlier revision are still in use." : "Some replicas are unavailable.";
  return show(false, { ...(progressing ?? newest), type: "Progressing", reason: "RolloutInProgress", message });
}

/** By the Deployment's name, with its namespace in front where two share one. */
export function availabilities(inventory: Inventory, live: Live): Map<string, Availability> {
  const result = new Map<string, Availability>();
  for (const [name, entries] of Map.groupBy(expectedDeployments(inventory), (entry) => entry.name)) {
    const shared = new Set(entries.map(({ namespace }) => namespace)).size > 1;
    for (const entry of entries) {
      result.set(shared ? `${entry.namespace}/${name}` : name, availabilityOf(name, live.of(entry).object));
    }
  }
  return result;
}
