import { groupOf } from "../../shared/index.ts";
import type { Entry } from "./inventory.ts";
import { CRD, groupKind } from "./manifests.ts";
import { MARKER } from "./shape.ts";

const WORKLOAD_GROUPS = new Set(["apps", "batch", "autoscaling"]);
const INTERCEPTING_GROUPS = new Set(["admissionregistration.k8s.io", "apiregistration.k8s.io"]);
const CONFIGURATION_GROUP =
  /^(|policy|(rbac\.authorization|networking|storage|scheduling|node|flowcontrol\.apiserver)\.k8s\.io)$/;

function rank(entry: Entry): number {
  const [kind, group] = [groupKind(entry), groupOf(entry.apiVersion)];
  if (kind === MARKER) return 0;
  if (kind === "Namespace" || kind === CRD) return 1;
  // A token Secret is removed if its account is missing, and quotas apply only to what follows them.
  if (["ServiceAccount", "ResourceQuota", "LimitRange"].includes(kind)) return 2;
  if (kind === "Pod" || WORKLOAD_GROUPS.has(group)) return 4;
  if (CONFIGURATION_GROUP.test(group)) return 3;
  return INTERCEPTING_GROUPS.has(group) ? 6 : 5;
}

function inWaves(entries: readonly Entry[], order: (entry: Entry) => number): Entry[][] {
  return [...Map.groupBy(entries, order)].sort(([a], [b]) => a - b).map(([, wave]) => wave);
}

/**
 * Groups that can each be written at once: the InternalHubComponent, namespaces and CRDs, accounts, configuration,
 * workloads, custom resources, and last whatever intercepts requests.
 */
export function applyWaves(entries: readonly Entry[]): Entry[][] {
  return inWaves(entries, rank);
}

/** The reverse, so that an operator outlives its custom resources, but with the InternalHubComponent still first. */
export function removeWaves(entries: readonly Entry[]): Entry[][] {
  return inWaves(entries, (entry) => -rank(entry) || Number.MIN_SAFE_INTEGER);
}
