import {
  conventionalPlural,
  describeObject,
  type Finding,
  type HubReader,
  MissingApiError,
} from "../../shared/index.ts";
import { listInventories, recordsIn } from "./inventory.ts";
import { distinctKinds } from "./kinds.ts";
import { FAILURE, IGNORED, INVALID_POLICY, REFUSED, SKIPPED } from "./notices.ts";
import { InternalHubComponents, type MultiClusterHub, MultiClusterHubs } from "./resources.ts";
import type { Kind, Settings } from "./settings.ts";

const TOPICS: Readonly<Record<string, string>> = {
  [REFUSED]: "refused hubs",
  [INVALID_POLICY]: "ignored settings",
  [IGNORED]: "ignored settings",
  Terminating: "stuck teardowns",
};

function findingsOf(hub: MultiClusterHub): Finding[] {
  const object = describeObject(hub);
  const { phase = "Pending", conditions = [], components = {}, desiredVersion } = hub.status ?? {};
  const findings = conditions.flatMap(({ type, status, reason, message = "" }): Finding[] => {
    if (type === SKIPPED) {
      return message.split("\n").map((line) => {
        const [name = "", ...why] = line.split(": ");
        return { topic: "skipped adoptions", object: name, message: why.join(": ") };
      });
    }
    if (reason === "OldResourceDeleteFailed") return [{ topic: "stuck teardowns", object, message }];
    const stopped = type === "Progressing" && status === "False" && phase !== "Error";
    const topic = stopped || type.startsWith(FAILURE) ? "failed components" : TOPICS[type];
    return topic ? [{ topic, object, message }] : [];
  });
  if (phase === "Paused") findings.push({ topic: "paused hubs", object, message: "paused by its annotation" });
  if (!["Installing", "Updating", "Pending"].includes(phase)) return findings;
  // Only an available Deployment has no message.
  const all = Object.values(components);
  const progress = { done: all.filter(({ message }) => !message).length, total: all.length };
  return [
    { topic: "installations", object, message: `${phase} ${desiredVersion ?? ""}`.trim(), progress },
    ...findings,
  ];
}

export async function report({ hub }: { hub: HubReader }): Promise<Finding[]> {
  try {
    return (await hub.list(MultiClusterHubs)).flatMap(findingsOf);
  } catch (error) {
    if (error instanceof MissingApiError) return [];
    throw error;
  }
}

/** Keeps the permissions for every kind that is installed, so that one which a newer catalogue lacks can be pruned. */
export async function propose({ hub, settings }: { hub: HubReader; settings: Settings }): Promise<Partial<Settings>> {
  const installed = (await listInventories(hub))
    .flatMap((stored) => [...recordsIn(stored).values()])
    .flatMap(({ objects, dropped }) => [...objects, ...dropped])
    .filter(({ owned, kind }) => owned && kind !== InternalHubComponents.kind);
  const kinds: Kind[] = [];
  for (const { apiVersion, kind } of distinctKinds(installed)) {
    if (settings.kinds.some((known) => known.apiVersion === apiVersion && known.kind === kind)) continue;
    const plural = (await hub.resolve(apiVersion, kind))?.plural;
    kinds.push({ apiVersion, kind, ...(plural && plural !== conventionalPlural(kind) && { plural }) });
  }
  return kinds.length > 0 ? { kinds: [...settings.kinds, ...kinds] } : {};
}
