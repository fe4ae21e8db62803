import type * as z from "zod";
import { describeIssues, InputError } from "./errors.ts";
import type { Hub } from "./hub/client.ts";
import type { HubReader } from "./hub/reader.ts";
import type { KubeObject, Resource } from "./hub/resource.ts";
import type { Watch } from "./watch.ts";

/** Another key of the same controller, to run without delay. */
export interface FollowUp {
  key: string;
  /** Where its step might look first. Hints can be lost or stale, so they may only ever save work. */
  hint?: string | undefined;
}

/** What a step leaves to do. Return nothing when it is done; throw to be retried with back-off. */
export interface Result {
  /**
   * Run this key again at this time, in epoch milliseconds. The time must repeat from step to step: take it from
   * stored state, or from `nextTick`. The step may be woken earlier or later, and more than once.
   */
  requeueAt?: number | undefined;
  /** Keys to run next. The step's own key continues work that it had no time for. */
  next?: readonly (string | FollowUp)[] | undefined;
}

export interface EventDraft {
  type: "Normal" | "Warning";
  reason: string;
  message: string;
}

/** One run of one key. It may be repeated, or cut short after any write, so keep all state on the hub. */
export interface Step<S = unknown> {
  readonly key: string;
  /** What sent the key, for logs. Never decide anything by it. */
  readonly cause: string;
  readonly hint: string | undefined;
  /** Set when every event behind this step came from watches that declare this `part`. The step may then skip the rest. */
  readonly part: string | undefined;
  readonly settings: S;
  /** Where the controller's declared assets are, by name. */
  readonly assets: Readonly<Record<string, string>>;
  readonly hub: Hub;
  /** Epoch milliseconds. Use it instead of `Date.now`, so that tests can move time. */
  now(): number;
  /** True once the step has run for long enough: start nothing more, and continue through `Result.next`. */
  outOfTime(): boolean;
  /**
   * Lets follow-ups that need none of this step's writes start now. Return them in `Result.next` all the same: a retry
   * sends none ahead, or a step that keeps failing would keep sending. One that did go ahead is not sent again, so let
   * a rejection fail the step.
   */
  sendAhead(next: readonly FollowUp[]): Promise<void>;
  /** Says why an object is as it is, or what it waits for. `hubstep explain` prints these sentences. */
  note(sentence: string): void;
  /** Records a Kubernetes Event, unless the same one is already on the hub. */
  event(object: KubeObject, event: EventDraft): Promise<void>;
  /** Adds to one of the controller's declared metrics. */
  metric(name: string, value?: number): void;
}

/** An RBAC rule. Reading whatever the controller watches, and recording Events, need none. */
export interface Permission {
  resource: Pick<Resource, "group" | "plural">;
  subresource?: string;
  verbs: readonly string[];
  /** Only objects of these names. An empty list grants nothing. */
  names?: readonly string[];
  /** Only in this namespace. */
  namespace?: string;
}

export interface MetricDeclaration {
  name: string;
  description: string;
  /** Alarm whenever it is above zero. Say "too long" in the controller, which knows since when. */
  alarm?: boolean;
}

/**
 * A folder shipped with the controller's function, or a program that it runs. With `only`, just the files and folders
 * that it names, relative to the directory, are shipped.
 */
export type Asset = { directory: string; only?(directory: string): readonly string[] } | { program: "helm" };

/** Something that an operator should see in `hubstep status`. */
export interface Finding {
  /** A plural heading, such as `rollouts` or `held removals`. */
  topic: string;
  /** `Kind namespace/name`. */
  object: string;
  message: string;
  progress?: { done: number; total: number };
}

/** Everything about a controller. Its watches, RBAC, queues, function and alarms derive from this. */
export interface Controller<S = unknown> {
  /** Lowercase words joined by hyphens. */
  name: string;
  description: string;
  /** Its section of the config file. Parsing `{}` must give the defaults, and the result must be plain JSON. */
  settings: z.ZodType<S>;
  /** The custom resources that it uses. A throwaway hub generates its CRDs from them. */
  resources: readonly Resource[];
  /** Roots first: a resync sends keys in this order. */
  watches(settings: S): readonly Watch[];
  permissions(settings: S): readonly Permission[];
  metrics?: readonly MetricDeclaration[];
  assets?(settings: S): Readonly<Record<string, Asset>>;
  /** Checks the assets and completes the settings from them. Runs at start-up or synthesis, never in a function. */
  prepare?(settings: S, assets: Readonly<Record<string, string>>): Promise<S>;
  reconcile(step: Step<S>): Promise<Result | undefined>;
  /** Reads what is in progress or stuck, for `hubstep status`. */
  report?(context: { hub: Hub; settings: S; now: number }): Promise<Finding[]>;
  /** Proposes settings from what is on the hub, such as grants by name, for `hubstep bootstrap`. */
  propose?(context: { hub: HubReader; settings: S }): Promise<Partial<S>>;
}

/** A controller with its settings parsed and prepared, and its assets located. */
export interface Configured {
  controller: Controller;
  settings: unknown;
  assets: Readonly<Record<string, string>>;
}

export function defineController<S>(controller: Controller<S>): Controller<S> {
  if (!/^[a-z][a-z0-9-]{0,28}[a-z0-9]$/.test(controller.name)) {
    throw new InputError(`controller name "${controller.name}" must be 2 to 30 lowercase letters, digits and hyphens`);
  }
  return controller;
}

/** Parses a controller's settings, locates its assets and lets it prepare. */
export async function configure(
  controller: Controller,
  rawSettings: unknown,
  locate: (asset: Asset) => Promise<string>,
): Promise<Configured> {
  const parsed = controller.settings.safeParse(rawSettings ?? {});
  if (!parsed.success) throw new InputError(`settings of ${controller.name}: ${describeIssues(parsed.error)}`);
  const assets: Record<string, string> = {};
  for (const [name, asset] of Object.entries(controller.assets?.(parsed.data) ?? {})) {
    assets[name] = await locate(asset);
  }
  return { controller, assets, settings: (await controller.prepare?.(parsed.data, assets)) ?? parsed.data };
}
