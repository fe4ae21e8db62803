import { setImmediate as nextTurn } from "node:timers/promises";
import * as z from "zod";
import { ConfigMaps } from "../hub/builtin.ts";
import { errorFor, HubUnavailableError, parseStatus } from "../hub/errors.ts";
import { resourcePath } from "../hub/paths.ts";
import { describeObject } from "../hub/resource.ts";
import type { Transport } from "../hub/transport.ts";
import { type Watch, watch } from "../watch.ts";

/** The ConfigMap that holds every pause, in hubstep's namespace. Without it, nothing is paused. */
export const PAUSES = { namespace: "hubstep", name: "hubstep-pauses" };
export const PAUSES_FIELD = "pauses.json";
/** Keeps the read that steps make small. */
export const MAX_PAUSES = 200;
/** No write starts on the word of a read that is older than this. */
export const PAUSE_CACHE_MS = 1000;
/** Sent by the watcher when a pause ends. Its step sends every key, since held keys are not kept in any queue. */
export const RESUME_KEY = "*resume";
/** Where `resumes` counts the pauses of objects, which apply to every controller. */
export const OBJECTS = "*";

const targetSchema = z.object({
  group: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
});
export type Target = z.infer<typeof targetSchema>;

/** Of a controller, or of an object. With neither, of everything. */
const pauseSchema = z.object({
  controller: z.string().optional(),
  object: targetSchema.optional(),
  since: z.string(),
  reason: z.string().optional(),
});
export type Pause = z.infer<typeof pauseSchema>;

/** Format version 1. */
const stateSchema = z.object({
  v: z.literal(1),
  pauses: z.array(pauseSchema),
  /** How many pauses have ended, by controller. A watcher that missed both ends of one still sees this change. */
  resumes: z.record(z.string(), z.int()),
  /** The object that was resumed last. Its keys go first. */
  resumed: targetSchema.optional(),
});
export type PauseState = z.infer<typeof stateSchema>;

/**
 * A write that was not sent, because of `hubstep pause`. Let it end the step. A step that serves many objects may
 * catch it and go on with the others: every key runs again when the pause ends.
 */
export class PausedError extends Error {
  override name = "PausedError";
}

export const NO_PAUSES: PauseState = { v: 1, pauses: [], resumes: {} };

/** What cannot be understood may be a later release's pause, so it holds everything. */
export const UNREADABLE: PauseState = {
  v: 1,
  pauses: [{ since: "an unknown time", reason: `this release cannot read ConfigMap hubstep/${PAUSES.name}` }],
  resumes: { [OBJECTS]: -1 },
};

export function parsePauses(data: Readonly<Record<string, string>> | undefined): PauseState {
  if (!data) return NO_PAUSES;
  try {
    return stateSchema.parse(JSON.parse(data[PAUSES_FIELD] ?? ""));
  } catch {
    return UNREADABLE;
  }
}

export function pausedThing({ controller, object }: Pick<Pause, "controller" | "object">): string {
  return object ? describeObject({ kind: object.kind, metadata: object }) : (controller ?? "everything");
}

export function describePause(pause: Pause): string {
  return `${pausedThing(pause)} is paused since ${pause.since}${pause.reason ? ` (${pause.reason})` : ""}`;
}

/** The pause of a whole controller, if there is one. */
export function pauseOf({ pauses }: PauseState, controller: string): Pause | undefined {
  return pauses.find((pause) => !pause.object && (pause.controller ?? controller) === controller);
}

/** What the watcher follows for each controller, besides the controller's own watches. */
export function pauseWatch(controller: string): Watch {
  const ended = (data: Record<string, string> | undefined): (number | undefined)[] => {
    const { resumes } = parsePauses(data);
    return [resumes[controller], resumes[OBJECTS]];
  };
  return watch({
    resource: ConfigMaps,
    ...PAUSES,
    keys: () => [RESUME_KEY],
    bulkKeys: () => [],
    digest: ({ data }) => ended(data),
    expected: ({ data }) => !ended(data).some(Boolean),
    pace: "prompt",
  });
}

/** The pauses as of a read that began at `at`, on the clock of `performance.now`. */
export interface Reading {
  state: PauseState;
  at: number;
}

interface Pending {
  at: number;
  reading: Promise<Reading>;
}

/** Reads the pauses for all the steps of one function instance. */
export class PauseReader {
  readonly #transport: Transport;
  #text: string | undefined;
  #pending: Pending | undefined;
  /** The latest answer. Its `state` is the same object for as long as the ConfigMap is unchanged. */
  last: Reading = { state: NO_PAUSES, at: Number.NEGATIVE_INFINITY };

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** A reading that began no earlier than `since`. Callers in the same turn of the event loop share a request. */
  read(since: number): Promise<Reading> {
    if (this.last.at >= since) return Promise.resolve(this.last);
    if (this.#pending && this.#pending.at >= since) return this.#pending.reading;
    const pending: Pending = {
      at: Number.POSITIVE_INFINITY,
      reading: nextTurn()
        .then(() => {
          pending.at = performance.now();
          return this.#fetch(pending.at);
        })
        .finally(() => {
          if (this.#pending === pending) this.#pending = undefined;
        }),
    };
    this.#pending = pending;
    return pending.reading;
  }

  async #fetch(at: number): Promise<Reading> {
    const path = resourcePath(ConfigMaps, "v1", PAUSES.namespace, PAUSES.name);
    const { status, body, retryAfter } = await this.#transport({ method: "GET", path });
    if (![200, 403, 404].includes(status)) {
      const error = errorFor("read the pauses", status, parseStatus(body), retryAfter);
      throw error instanceof HubUnavailableError ? error : new HubUnavailableError(error.message, status);
    }
    if (at < this.last.at) return this.last;
    // An identity that may not read them still works, as `hubstep run` must. Losing that right ends no pause.
    const text = status === 403 ? this.#text : status === 200 ? body : undefined;
    const data = text === undefined ? undefined : ConfigMaps.schema.parse(JSON.parse(text)).data;
    this.last = { state: text === this.#text ? this.last.state : parsePauses(data), at };
    this.#text = text;
    return this.last;
  }
}
