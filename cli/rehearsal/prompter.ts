import { Signals } from "../../functions/watcher/signals.ts";
import { Tracker } from "../../functions/watcher/tracker.ts";
import { messageOf } from "../../shared/errors.ts";
import { MissingApiError } from "../../shared/hub/errors.ts";
import { isMetadataOnly, parseObject } from "../../shared/hub/reader.ts";
import { type KubeObject, objectSchema, qualifiedName } from "../../shared/hub/resource.ts";
import { SharedReader } from "../../shared/hub/shared-reader.ts";
import { selectionMatcher } from "../../shared/runtime/addresses.ts";
import { targetOf, watchesOf } from "../../shared/runtime/watched.ts";
import type { Actor } from "./actor.ts";
import type { Effect, Stage } from "./stage.ts";

/** The watcher's part in a rehearsal: the keys of a resync, and then those that the rehearsed writes would cause. */
export class Prompter {
  /** Objects that the watcher would skip. */
  readonly skipped = new Set<string>();
  readonly #actor: Actor;
  readonly #signals = new Signals();
  readonly #trackers: Tracker[];
  readonly #demanded = new Set<string>();
  readonly #open = new Set<Tracker>();

  constructor(actor: Actor) {
    this.#actor = actor;
    this.#trackers = actor.watches.map((watch) => new Tracker(actor.name, watch, this.#signals));
  }

  /** Lists the watches that are due and not yet listed, and gives their keys, roots first. */
  async resync(stage: Stage): Promise<string[]> {
    const due = this.#trackers.filter(
      (each) => !this.#open.has(each) && (!each.watch.onDemand || this.#demanded.has(each.watch.onDemand)),
    );
    if (due.length === 0) return [];
    const reader = new SharedReader(this.#actor.transport, this.#actor.discovery);
    const list = async (tracker: Tracker): Promise<void> => {
      const { resource, namespace, name, labels, labelSelector, optional } = tracker.watch;
      this.#open.add(tracker);
      try {
        const whole = !isMetadataOnly(resource) && name === undefined;
        if (whole) await stage.preload(resource, await reader.apiVersion(resource), namespace);
        const lenient = { ...resource, schema: objectSchema };
        for (const object of await reader.list(lenient, { namespace, name, labels, labelSelector })) {
          this.#track(tracker, object);
        }
      } catch (error) {
        if (!(optional && error instanceof MissingApiError)) throw error;
      }
    };
    await Promise.all(due.map(list));
    return [...due.flatMap((tracker) => [...tracker.keys()]), ...(await this.resync(stage))];
  }

  keysAfter({ before, after }: Effect): string[] {
    const object = after ?? before;
    const watches = object ? watchesOf(this.#actor.watches, targetOf(object)) : [];
    return this.#trackers.flatMap((tracker) => {
      if (!object || !this.#open.has(tracker) || !watches.includes(tracker.watch)) return [];
      const present = after && selectionMatcher(tracker.watch)(after.metadata);
      const change = present ? this.#track(tracker, after) : tracker.remove(qualifiedName(object.metadata));
      if (!change) return [];
      return [...(change.echo ? (change.bulkKeys ?? []) : change.keys), ...this.#signals.raise(change.signals)];
    });
  }

  #track(tracker: Tracker, raw: KubeObject): ReturnType<Tracker["update"]> {
    const { resource, demands } = tracker.watch;
    try {
      const object = parseObject(resource, raw.apiVersion, raw);
      for (const name of demands?.(object) ?? []) this.#demanded.add(name);
      return tracker.update(qualifiedName(raw.metadata), object);
    } catch (error) {
      this.skipped.add(messageOf(error));
      return undefined;
    }
  }
}
