import pLimit from "p-limit";
import pRetry from "p-retry";
import { type Identifier, ManifestWorks, type Work } from "../functions/addons/api/work.ts";
import { findCondition, isConflict, qualifiedName, timestamp } from "../shared/index.ts";
import type { LocalHub } from "./hub.ts";
import { type Observer, observe } from "./observe.ts";

/** `silent` is a cluster that is offline. `fail` leaves workloads unready and fails hooks. */
export type Answer = "succeed" | "fail" | "silent";

export interface WorkAgent extends Observer<Work> {
  /** Looks at every Work again, after `answer` has changed its mind. */
  revisit(): void;
}

function feedback({ resource }: Identifier, succeed: boolean): object[] {
  const count = succeed ? 1 : 0;
  const values: Record<string, Record<string, number | string>> = {
    jobs: succeed ? { JobComplete: "True" } : { JobFailed: "True" },
    pods: { PodPhase: succeed ? "Succeeded" : "Failed" },
    daemonsets: { NumberReady: count, DesiredNumberScheduled: 1 },
    deployments: { ReadyReplicas: count, Replicas: 1, AvailableReplicas: count },
  };
  return Object.entries(values[resource ?? ""] ?? {}).map(([name, value]) => ({
    name,
    fieldValue: typeof value === "string" ? { type: "String", string: value } : { type: "Integer", integer: value },
  }));
}

/** The status that an agent reports for a Work's current generation. */
export function agentStatus({ metadata, spec }: Work, succeed = true): object {
  const common = {
    status: "True",
    message: "",
    observedGeneration: metadata.generation,
    lastTransitionTime: timestamp(Date.now()),
  };
  const conditions = ["Applied", "Available"].map((type) => ({ type, reason: type, ...common }));
  const manifests = (spec.manifestConfigs ?? []).map(({ resourceIdentifier }, ordinal) => ({
    resourceMeta: { ordinal, ...resourceIdentifier },
    conditions,
    statusFeedback: { values: feedback(resourceIdentifier, succeed) },
  }));
  return { conditions, resourceStatus: { manifests } };
}

/** Stands in for the work agents of all clusters: it answers each new generation of a Work with one status patch. */
export async function startWorkAgent(
  hub: LocalHub,
  answer: (work: Work) => Answer = () => "succeed",
  onChange?: (work: Work) => void,
): Promise<WorkAgent> {
  const limit = pLimit(16);
  const abort = new AbortController();
  const latest = new Map<string, Work>();

  async function respond(id: string): Promise<void> {
    const work = latest.get(id);
    const answered =
      findCondition(work?.status?.conditions, "Applied")?.observedGeneration === work?.metadata.generation;
    const choice = work && !answered && !work.metadata.deletionTimestamp ? answer(work) : "silent";
    if (!work || choice === "silent") return;
    const options = { subresource: "status", manager: "work-agent" };
    await hub.admin
      .patch(ManifestWorks, work, { status: agentStatus(work, choice === "succeed") }, options)
      .catch((error: unknown) => {
        // Whatever changed the Work brings us back to it.
        if (!isConflict(error)) throw error;
      });
  }

  const visit = (id: string): void => {
    const retry = { retries: Number.POSITIVE_INFINITY, minTimeout: 200, maxTimeout: 2000, signal: abort.signal };
    limit(() => pRetry(() => respond(id), retry)).catch(() => undefined);
  };
  const observer = await observe(hub, ManifestWorks, (work, before) => {
    if (before) latest.delete(qualifiedName(before.metadata));
    if (!work) return;
    onChange?.(work);
    latest.set(qualifiedName(work.metadata), work);
    visit(qualifiedName(work.metadata));
  });
  return {
    objects: observer.objects,
    revisit: () => latest.keys().forEach(visit),
    stop() {
      abort.abort();
      observer.stop();
    },
  };
}
