import { HubError, type KubeObject, type Resource, type Step } from "../../shared/index.ts";
import type { Refusal } from "./admission.ts";
import { describeEntry, type Entry, type Inventory } from "./inventory.ts";
import type { Live } from "./live.ts";
import type { Skip } from "./ownership.ts";
import type { MultiClusterHub } from "./resources.ts";
import type { Settings } from "./settings.ts";

export interface Failure {
  component: string;
  /** With `kind`, the object at fault: `Chart` when the component did not render. */
  name: string;
  kind: string;
  message: string;
}

export interface Blocker {
  message: string;
  /** When its deletion began. Absent when the hub refused to delete it. */
  since?: number;
}

/** What a pass found and did, from which status, metrics and the next wake-up follow. */
export class Outcome {
  refusal: Refusal | undefined;
  /** Something that stops every component from changing. Its reason is one of the `Progressing` condition's. */
  problem: { reason: string; message: string } | undefined;
  readonly failures: Failure[] = [];
  /** A line for each object that was left alone. */
  readonly skips = new Set<string>();
  /** Whether the pass came as far as the components. If not, earlier skips still stand. */
  surveyed = false;
  /** Objects that should be gone, and are not. */
  readonly blockers: Blocker[] = [];
  /** Whether every enabled component has all of its objects, at the current inputs. */
  applied = false;
  /** An object waits for something that will come without an operator's help. */
  waiting = false;
  missingApi = false;
  outOfTime = false;
  readonly created: { entry: Entry; resource: Resource; object: KubeObject }[] = [];
  updated = 0;
  deleted = 0;
}

/** One pass over one hub. */
export interface Pass {
  step: Step<Settings>;
  hub: MultiClusterHub;
  inventory: Inventory;
  live: Live;
  outcome: Outcome;
}

export function skip({ step, outcome }: Pass, object: string, { reason, detail }: Skip): void {
  outcome.skips.add(`${object}: ${reason} (${detail})`);
  step.note(`${object} is left alone: ${detail}.`);
}

export function fail({ step, outcome }: Pass, failure: Failure): void {
  outcome.failures.push(failure);
  step.note(`${failure.component} fails, and is tried again in 20 s: ${failure.message}`);
}

/** The message for the hub's refusal of one object. A conflict or an outage is thrown on, to repeat the step. */
export function refusalMessage(error: unknown, entry: Entry): string {
  if (!(error instanceof HubError) || error.status === 409) throw error;
  if (!/is forbidden: User .* cannot /.test(error.message)) return error.message;
  const kind = `{apiVersion: ${entry.apiVersion}, kind: ${entry.kind}}`;
  return `${error.message}. To manage ${describeEntry(entry)}, add ${kind} to the setting "kinds" and apply the new permissions.`;
}

/** Whether to leave the rest to a follow-up. A pass that has written nothing goes on, so that each makes progress. */
export function mustYield({ step, outcome }: Pass): boolean {
  outcome.outOfTime ||= outcome.created.length + outcome.updated + outcome.deleted > 0 && step.outOfTime();
  return outcome.outOfTime;
}
