import type { Selection } from "./hub/paths.ts";
import type { KubeObject, Resource } from "./hub/resource.ts";

/**
 * How soon an event's keys are sent.
 *
 * - `batched`: after the batching delay, so that a burst on one key causes one step.
 * - `prompt`: at once. For agent feedback and other events that someone is waiting on.
 * - `settled`: at the next lull. For fan-in to a step that lists every watched object: the lull and the longest
 *   wait both grow with the number of those objects, so a storm of events costs a fixed number of lists.
 * - `summary`: as `settled`, but far more patient. For a step that nothing waits on.
 */
export type Pace = "batched" | "prompt" | "settled" | "summary";

/** Which objects a controller follows, and how their events map to keys. These functions must be pure and quick. */
export interface Watch<T extends KubeObject = KubeObject> extends Selection {
  /** Wrap it in `metadataOf` when metadata is enough. Watches of one resource and selection share a connection. */
  resource: Resource<T>;
  /** The keys that this object affects. A change sends those of both its old and its new state. */
  keys(object: T): readonly string[];
  /** What matters in the object: an update that leaves this the same sends nothing. By default, every update does. */
  digest?(object: T): unknown;
  /**
   * Names the part of a key's step that this watch's events and signals call for, in up to 30 characters. It reaches
   * `Step.part` unless the step also answers another event, a timer, a retry or a resync.
   */
  part?: string;
  /** `batched` by default. Deletions of batched objects are always prompt. */
  pace?: Pace | ((object: T) => Pace);
  /**
   * Keys sent only by the update that first adds them to this object, and only when they are few. They are
   * shortcuts: `keys` must lead to the same work, because a restart or resync does not send them.
   */
  arrivals?(object: T): readonly string[];
  /**
   * Keys that many objects share, and whose steps lead to all the work of `keys`. A restart or resync sends these
   * instead, and so does a storm of the controller's own writes.
   */
  bulkKeys?(object: T): readonly string[];
  /**
   * A value that the controller's own writes set. An event that brings a new one is taken for such a write, and waits
   * until those writes pause, for a minute at most. Checking them then does not slow the work that makes them.
   */
  ownMark?(object: T): string | undefined;
  /**
   * Names that this object's changes raise, to send the keys of every object that `follows` one of them. Use it where
   * an object cannot tell whom it affects, such as a config that others refer to.
   */
  signals?(object: T): readonly string[];
  follows?(object: T): readonly string[];
  /** Whether a new object needs no step, because the step that created it has done all that it calls for. */
  expected?(object: T): boolean;
  /** Makes the watch dormant until some object's `demands` names it. Once started, it runs until the watcher stops. */
  onDemand?: string;
  /** The dormant watches that this object needs. */
  demands?(object: T): readonly string[];
  /** The hub need not serve this resource, so its absence is not reported. It is picked up if it appears. */
  optional?: boolean;
}

/** Types a watch's functions by its resource's schema. */
export function watch<T extends KubeObject>(declaration: { resource: Resource<T> } & Watch<NoInfer<T>>): Watch {
  return declaration as unknown as Watch;
}
