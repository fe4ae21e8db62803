import { joinKey, type ObjectName } from "../../shared/index.ts";

/** The whole fleet of one add-on: removals, its rollout, and a follow-up for each cluster that is out of date. */
export function fleetKey(addon: string): string {
  return joinKey("addon", addon);
}

/** The rollout, its stragglers, and the status that sums it up. Add-ons report here. */
export function rolloutKey(addon: string): string {
  return joinKey("rollout", addon);
}

/** One add-on on one cluster. */
export function clusterKey(addon: string, cluster: string): string {
  return joinKey("addon", addon, cluster);
}

/** One add-on that a new rollout keeps waiting: a cheaper way than its own key to say so in its status. */
export function waitingKey(addon: string, cluster: string): string {
  return joinKey("waiting", addon, cluster);
}

/** The Works of one add-on on one cluster, when it has more than its first. */
export function companionsKey(addon: string, cluster: string): string {
  return joinKey("works", addon, cluster);
}

/** A cluster that has just entered a decision: a shortcut that spares it the wait for a list of the fleet. */
export function arrivalKey({ namespace = "", name }: ObjectName, cluster: string): string {
  return joinKey("arrival", namespace, name, cluster);
}

/** An object that gives an agent access to the hub. Its step deletes it once it is no longer wanted. */
export function grantKey(kind: string, { namespace = "", name }: ObjectName): string {
  return joinKey("grant", kind, namespace, name);
}

export function certificateKey(request: string): string {
  return joinKey("csr", request);
}
