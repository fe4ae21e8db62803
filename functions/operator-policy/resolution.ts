import { byBytes, findCondition } from "../../shared/index.ts";
import type { Subscription } from "./resources.ts";

export const UNSATISFIABLE = "ConstraintsNotSatisfiable";

/** What a failed resolution means for one Subscription, free of OLM's changing words. */
export type Failure =
  | { kind: "error"; reason: string | undefined; message: string }
  | { kind: "foreign" }
  | { kind: "unsatisfiable"; unreferenced: string[] };

export function failureMessage({ status }: Subscription): string {
  return findCondition(status?.conditions ?? [], "ResolutionFailed")?.message ?? "";
}

/** OLM resolves a whole namespace at once, and puts the same message on each of its Subscriptions. */
export function failureOf(subscription: Subscription): Failure | undefined {
  const { metadata, spec, status } = subscription;
  const condition = findCondition(status?.conditions ?? [], "ResolutionFailed");
  if (condition?.status !== "True") return undefined;
  const { reason, message = "" } = condition;
  if (reason?.toLowerCase() !== UNSATISFIABLE.toLowerCase()) return { kind: "error", reason, message };
  const ours = message.matchAll(/(subscription|package) (?=([^\s,:]+))/g).some(([, word, named]) => {
    const name = word === "package" ? spec?.name : metadata.name;
    return named === name || named === `${metadata.namespace}/${name}`;
  });
  if (!ours) return { kind: "foreign" };
  const found = message.matchAll(/clusterserviceversion (\S+) exists and is not referenced/g);
  return { kind: "unsatisfiable", unreferenced: [...new Set(found.map(([, name]) => name ?? ""))].sort(byBytes) };
}
