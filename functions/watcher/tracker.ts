import { hash } from "node:crypto";
import type { KubeObject } from "../../shared/hub/resource.ts";
import type { Pace, Watch } from "../../shared/watch.ts";
import type { Signals } from "./signals.ts";

const NONE: readonly string[] = [];

/** An update that adds more than this is no single arrival: the watch's ordinary keys deal with it. */
const MAX_ARRIVALS = 10;

/** There is an entry for each object of each watch, so each is kept small. */
interface Entry {
  digest: number;
  keys: readonly string[];
  pace: Pace;
  arrivals: readonly string[] | undefined;
  bulkKeys: readonly string[];
  mark: number | undefined;
  signals: readonly string[];
  follows: readonly string[];
}

/** 52 bits, which are only ever compared with the same object's last. */
function digestOf(text: string): number {
  return Number.parseInt(hash("sha256", text).slice(0, 13), 16);
}

/** Lists that were built by spreading or filtering have room to spare. */
function compact(list: readonly string[] = NONE): readonly string[] {
  return list.length > 0 ? list.slice() : NONE;
}

/** What an event calls for. Arrivals are always batched. */
export interface Change {
  keys: Iterable<string>;
  pace: Pace;
  arrivals?: readonly string[];
  /** The keys that a resync would send for the object. */
  bulkKeys?: readonly string[];
  /** Whether the controller's own write caused it. */
  echo?: boolean;
  signals: readonly string[];
}

/** Remembers a digest and the keys of each object of one watch, and turns events into changes. */
export class Tracker {
  readonly controller: string;
  readonly watch: Watch;
  readonly #entries = new Map<string, Entry>();

  readonly signals: Signals;

  constructor(controller: string, watch: Watch, signals: Signals) {
    this.signals = signals;
    this.controller = controller;
    this.watch = watch;
  }

  get size(): number {
    return this.#entries.size;
  }

  ids(): Iterable<string> {
    return this.#entries.keys();
  }

  /** The keys of a resync. */
  *keys(): Iterable<string> {
    for (const { bulkKeys } of this.#entries.values()) yield* bulkKeys;
  }

  update(id: string, object: KubeObject): Change | undefined {
    const { watch } = this;
    const { uid, resourceVersion } = object.metadata;
    const keys = compact(watch.keys(object));
    const matters = watch.digest ? watch.digest(object) : resourceVersion;
    const signals = compact(watch.signals?.(object));
    const follows = compact(watch.follows?.(object));
    const digest = digestOf(JSON.stringify([uid, keys, signals, follows, matters]));
    const before = this.#entries.get(id);
    if (before?.digest === digest) return undefined;
    const pace = (typeof watch.pace === "function" ? watch.pace(object) : watch.pace) ?? "batched";
    const arrivals = watch.arrivals?.(object);
    const bulkKeys = watch.bulkKeys ? compact(watch.bulkKeys(object)) : keys;
    const marked = watch.ownMark?.(object);
    const mark = marked ? digestOf(marked) : undefined;
    const entry = { digest, keys, pace, arrivals, bulkKeys, mark, signals, follows };
    this.#entries.set(id, entry);
    this.signals.replace(before, entry);
    if (!before && watch.expected?.(object) && !this.signals.raisedLately(follows)) return undefined;
    const known = new Set(before?.arrivals);
    const added = arrivals?.filter((key) => !known.has(key)) ?? [];
    return {
      keys: new Set([...keys, ...(before?.keys ?? [])]),
      pace: object.metadata.deletionTimestamp ? deletionPace(pace) : pace,
      arrivals: added.length <= MAX_ARRIVALS ? added : [],
      signals: [...signals, ...(before?.signals ?? [])],
      bulkKeys: [...bulkKeys, ...(before?.bulkKeys ?? [])],
      echo: mark !== undefined && mark !== before?.mark && !object.metadata.deletionTimestamp,
    };
  }

  remove(id: string): Change | undefined {
    const before = this.#entries.get(id);
    this.#entries.delete(id);
    this.signals.replace(before, undefined);
    return before && { keys: before.keys, signals: before.signals, pace: deletionPace(before.pace) };
  }
}

function deletionPace(pace: Pace): Pace {
  return pace === "batched" ? "prompt" : pace;
}
