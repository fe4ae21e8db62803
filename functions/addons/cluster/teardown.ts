import { findCondition, isRefusal, isTrue, type Result, timestamp } from "../../../shared/index.ts";
import { type Addon, ManagedClusterAddOns } from "../api/addon.ts";
import { availability, type Cluster } from "../api/cluster.ts";
import { AddOnTemplates } from "../api/config.ts";
import { hookWorkName } from "../api/names.ts";
import { feedbackOf, ManifestWorks, type Work } from "../api/work.ts";
import { isKind } from "../configs.ts";
import { nextLook } from "../patience.ts";
import type { AddonStep } from "../settings.ts";
import { hook, hookRetry } from "../stored.ts";
import { deploy } from "../template/deploy.ts";
import { renderReferences } from "../template/inputs.ts";
import { belongsTo, workFor } from "../template/works.ts";
import { listWorks } from "./find-works.ts";
import { withoutHookFinalizers } from "./metadata.ts";
import { StatusWriter, verdict } from "./status-writer.ts";

export const HOOK_COMPLETED = "HookManifestCompleted";
const FIRST_RETRY_MS = 10_000;
const LONGEST_RETRY_MS = 600_000;
/** A teardown raises the alarm after this long. A cluster that has been terminating as long is given up on. */
const STUCK_MS = 1_800_000;

/** Where a hook stands. */
type Outcome = { done: true } | { done: false; message: string; retryAt?: number };

/** Add-ons that another controller deploys use the same finalizer, and their hooks are that controller's to run. */
export function awaitsOurHook({ metadata, status }: Addon): boolean {
  const template = status?.configReferences?.some((reference) => isKind(reference, AddOnTemplates));
  const held = withoutHookFinalizers(metadata.finalizers).length < (metadata.finalizers?.length ?? 0);
  return held && Boolean(template || metadata.annotations?.[hook.key]);
}

function hookState(work: Work): "completed" | "failed" | "running" {
  const reports = (work.spec.manifestConfigs ?? []).map(({ resourceIdentifier }) =>
    feedbackOf(work, resourceIdentifier),
  );
  if (reports.some((report) => report.get("JobFailed") === "True" || report.get("PodPhase") === "Failed"))
    return "failed";
  const succeeded = reports.every(
    (report) => report.get("JobComplete") === "True" || report.get("PodPhase") === "Succeeded",
  );
  return reports.length > 0 && succeeded && isTrue(work.status?.conditions, "Available") ? "completed" : "running";
}

/** A failed Job or Pod never runs again, so its Work is deleted after a pause. The next step makes a new one. */
async function retryHook(step: AddonStep, writer: StatusWriter, work: Work): Promise<Outcome> {
  let retry = hookRetry.read(writer.addon);
  if (retry?.work !== work.metadata.uid) {
    const failures = (retry?.failures ?? 0) + 1;
    const at = step.now() + Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** (failures - 1));
    retry = { failures, work: work.metadata.uid, at };
    const annotations = { [hookRetry.key]: hookRetry.write(retry) };
    writer.addon = await step.hub.patch(ManagedClusterAddOns, writer.addon, { metadata: { annotations } });
  }
  const message = `The pre-delete hook failed (attempt ${retry.failures}), and is run again at ${timestamp(retry.at)}.`;
  await step.event(writer.addon, { type: "Warning", reason: "HookFailed", message });
  if (step.now() < retry.at) return { done: false, message, retryAt: retry.at };
  await step.hub.delete(ManifestWorks, work);
  return { done: false, message };
}

async function runHook(step: AddonStep, writer: StatusWriter, cluster: Cluster): Promise<Outcome> {
  const { hub } = step;
  const { addon } = writer;
  const { name, finalizers } = addon.metadata;
  const pending = (message: string): Outcome => ({ done: false, message });
  // Until then, garbage collection would delete the hook's Work as well.
  if (finalizers?.includes("foregroundDeletion")) return pending("Waiting for foreground deletion to finish.");
  const [works, output] = await Promise.all([
    listWorks(hub, addon),
    renderReferences(hub.shared, addon.status?.configReferences, { addon: name, cluster }),
  ]);
  const work = works.find(({ metadata }) => metadata.name === hookWorkName(name));
  const state = work && belongsTo(work, addon) && hookState(work);
  if (state === "completed") return { done: true };
  if (output.rendering && output.admitted) await deploy(step, addon, output.rendering, works);
  if (work && (!state || work.metadata.deletionTimestamp)) {
    if (!work.metadata.deletionTimestamp) await hub.delete(ManifestWorks, work);
    return pending("Waiting for an earlier pre-delete hook to be cleared away.");
  }
  if (work && state === "failed") return retryHook(step, writer, work);
  if (!work) {
    // Only an add-on that was already being deleted at takeover has no stored hook.
    const spec = hook.read(addon)?.spec ?? output.rendering?.hook;
    if (!spec && output.rendering) return { done: true };
    if (!spec)
      return pending(`The pre-delete hook is unknown: ${output.problem}. Restore it, or remove the finalizer.`);
    await hub.create(ManifestWorks, workFor(addon, hookWorkName(name), spec));
  }
  const applied = findCondition(work?.status?.conditions, "Applied");
  return pending(
    applied?.status === "False"
      ? `The cluster could not apply the pre-delete hook: ${applied.message}`
      : "The pre-delete hook has not completed.",
  );
}

function age({ metadata }: Addon | Cluster, now: number): number {
  return now - Date.parse(metadata.deletionTimestamp ?? "");
}

/** Whether no agent is left to run a hook. */
function isGone(cluster: Cluster, now: number): boolean {
  const offline = (availability(cluster) ?? "True") !== "True";
  return cluster.metadata.deletionTimestamp !== undefined && (offline || age(cluster, now) > STUCK_MS);
}

async function release({ hub }: AddonStep, addon: Addon): Promise<undefined> {
  await hub.patch(ManagedClusterAddOns, addon, {
    metadata: { finalizers: withoutHookFinalizers(addon.metadata.finalizers) },
  });
}

/** Runs a terminating add-on's hook, then lets it go. It needs neither the ClusterManagementAddOn nor any config. */
export async function tearDown(
  step: AddonStep,
  addon: Addon,
  cluster: Cluster | undefined,
): Promise<Result | undefined> {
  if (!awaitsOurHook(addon)) {
    step.note("The add-on is being deleted, and has no hook for hubstep to run.");
    return undefined;
  }
  const writer = new StatusWriter(step, addon);
  if (isTrue(addon.status?.conditions, HOOK_COMPLETED)) return release(step, addon);
  const now = step.now();
  if (!cluster || isGone(cluster, now)) {
    const message = `Cluster ${addon.metadata.namespace} has been deleted, so its pre-delete hook cannot run.`;
    step.note(message);
    await step.event(addon, { type: "Warning", reason: "HookSkipped", message });
    return release(step, addon);
  }
  const outcome = await runHook(step, writer, cluster).catch((error: unknown): Outcome => {
    if (isRefusal(error)) return { done: false, message: `The pre-delete hook cannot start: ${error.message}` };
    throw error;
  });
  const message = outcome.done ? "The pre-delete hook has completed." : outcome.message;
  step.note(message);
  writer.set(
    verdict(
      HOOK_COMPLETED,
      outcome.done,
      outcome.done ? "HookManifestIsCompleted" : "HookManifestIsNotCompleted",
      message,
    ),
  );
  await writer.flush();
  if (outcome.done) return release(step, writer.addon);
  if (age(addon, now) > STUCK_MS) step.metric("TeardownsStuck");
  return { requeueAt: Math.min(outcome.retryAt ?? Number.POSITIVE_INFINITY, nextLook(now)) };
}
