import { findCondition, isRecord } from "../../../shared/index.ts";
import type { AddonStatus } from "../api/addon.ts";
import { availability, type Cluster } from "../api/cluster.ts";
import { feedbackOf, type Work } from "../api/work.ts";
import { type StatusWriter, type Verdict, verdict } from "../cluster/status-writer.ts";
import { identify, isWorkload, type Manifest, manifestsIn } from "./manifest.ts";
import { isDeployWork } from "./works.ts";

const NOT_WRITTEN = "ManifestWorkApplyFailed";

/** Whether the last step could not render or write the Works. */
export function wasLeftUnwritten(status: AddonStatus | undefined): boolean {
  return findCondition(status?.conditions, "ManifestApplied")?.reason === NOT_WRITTEN;
}

function setApplied(writer: StatusWriter, works: readonly Work[], problem: string | undefined): void {
  const type = "ManifestApplied";
  const applied = works.map(({ status }) => findCondition(status?.conditions, "Applied"));
  const failed = applied.find((condition) => condition?.status === "False");
  if (problem) writer.set(verdict(type, false, NOT_WRITTEN, `The add-on's Works were left as they are: ${problem}`));
  else if (failed)
    writer.set(
      verdict(
        type,
        false,
        "AddonManifestAppliedFailed",
        `The cluster could not apply the manifests: ${failed.message}`,
      ),
    );
  else if (works.length > 0 && applied.every((condition) => condition?.status === "True")) {
    writer.set(verdict(type, true, "AddonManifestApplied", "The cluster has applied the manifests."));
  } else if (wasLeftUnwritten(writer.status)) writer.unset(type);
}

function wantsPods({ kind, spec }: Manifest): boolean {
  return kind === "DaemonSet" || !isRecord(spec) || spec.replicas !== 0;
}

function isUp({ kind }: Manifest, feedback: ReadonlyMap<string, unknown>): boolean {
  if (kind === "Deployment") return Number(feedback.get("ReadyReplicas") ?? 0) >= 1;
  return (
    feedback.has("DesiredNumberScheduled") &&
    (feedback.get("NumberReady") ?? 0) === feedback.get("DesiredNumberScheduled")
  );
}

function health(works: readonly Work[]): Verdict {
  const available = (status: boolean | "Unknown", reason: string, message: string): Verdict =>
    verdict("Available", status, reason, message);
  if (works.length === 0) return available("Unknown", "WorkNotFound", "The add-on has no Work.");
  for (const { metadata, status } of works) {
    const condition = findCondition(status?.conditions, "Available");
    if (!condition)
      return available("Unknown", "WorkNotApplied", `The cluster has not reported on Work ${metadata.name}.`);
    if (condition.status === "False")
      return available(false, "WorkNotApplied", `Work ${metadata.name} is unavailable: ${condition.message}`);
  }
  const probes = works.flatMap((work) =>
    manifestsIn(work.spec.workload?.manifests)
      .filter((manifest) => isWorkload(manifest) && wantsPods(manifest))
      .map((manifest) => ({ manifest, feedback: feedbackOf(work, identify(manifest)) })),
  );
  const answered = probes.filter(({ feedback }) => feedback.size > 0);
  const down = answered.find(({ manifest, feedback }) => !isUp(manifest, feedback))?.manifest;
  if (down) return available(false, "ProbeUnavailable", `${down.kind} ${down.metadata.name} lacks ready pods.`);
  if (answered.length < probes.length)
    return available("Unknown", "NoProbeResult", "The cluster has not reported on every workload.");
  return available(true, "ProbeAvailable", "The add-on's workloads are ready.");
}

/** Sets `ManifestApplied` and `Available` from the deploy Works, and from what kept them from being written. */
export async function setHealth(
  writer: StatusWriter,
  all: readonly Work[],
  readCluster: () => Promise<Cluster | undefined>,
  problem?: string,
): Promise<void> {
  const works = all.filter((work) => isDeployWork(work, writer.addon.metadata.name));
  setApplied(writer, works, problem);
  const next = health(works);
  if (!writer.condition("ManifestApplied") || writer.says(next)) return;
  // The hub itself marks the add-ons of a cluster that has gone quiet.
  if (availability(await readCluster()) !== "Unknown") writer.set(next);
}
