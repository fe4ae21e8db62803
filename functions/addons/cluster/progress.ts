import { findCondition } from "../../../shared/index.ts";
import { HOSTING_CLUSTER } from "../api/names.ts";
import type { Work } from "../api/work.ts";
import { kindId } from "../configs.ts";
import { carries, isHookWork } from "../template/works.ts";
import { type StatusWriter, type Verdict, verdict } from "./status-writer.ts";

function isReady({ metadata, status }: Work): boolean {
  return ["Applied", "Available"].every((type) => {
    const condition = findCondition(status?.conditions, type);
    return condition?.status === "True" && condition.observedGeneration === metadata.generation;
  });
}

function progress(writer: StatusWriter, all: readonly Work[]): Verdict {
  const { addon, status } = writer;
  const not = (reason: string, message: string): Verdict => verdict("Progressing", false, reason, message);
  const supported = new Set(status.supportedConfigs?.map(kindId));
  const unsupported = addon.spec?.configs?.find((config) => !supported.has(kindId(config)));
  if (unsupported)
    return not("ConfigurationUnsupported", `The add-on does not support configs of kind ${kindId(unsupported)}.`);
  if (!writer.condition("ManifestApplied"))
    return not("WaitingForManifestApplied", "Waiting for the cluster to apply its manifests.");
  if (addon.metadata.annotations?.[HOSTING_CLUSTER] && !writer.condition("HostingManifestApplied")) {
    return not("WaitingForHostingManifestApplied", "Waiting for the hosting cluster to apply its manifests.");
  }
  const references = status.configReferences ?? [];
  const works = all.filter((work) => !isHookWork(work, addon.metadata.name));
  const hashed = references.every(({ desiredConfig }) => desiredConfig?.specHash);
  return hashed && works.length > 0 && works.every((work) => carries(work, references) && isReady(work))
    ? not("Completed", "The cluster runs the desired configs.")
    : verdict("Progressing", true, "Progressing", "Waiting for the cluster to run the desired configs.");
}

/** Sets `Progressing`, and on completion `lastAppliedConfig`. Deadlines run from admission, and soaks from completion. */
export function setProgress(writer: StatusWriter, works: readonly Work[], justAdmitted: boolean): void {
  const next = progress(writer, works);
  const completed = next.reason === "Completed";
  writer.set(next, justAdmitted || (completed && writer.condition(next.type)?.reason !== next.reason));
  if (!completed) return;
  writer.status.configReferences &&= writer.status.configReferences.map((reference) => ({
    ...reference,
    lastAppliedConfig: reference.desiredConfig,
  }));
}
