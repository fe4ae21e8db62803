import { setMaxListeners } from "node:events";
import type { Configured } from "../../shared/controller.ts";
import { messageOf } from "../../shared/errors.ts";
import { Discovery } from "../../shared/hub/discovery.ts";
import { HubReader, isMetadataOnly, parseObject } from "../../shared/hub/reader.ts";
import { type KubeObject, resourceName } from "../../shared/hub/resource.ts";
import { type Connection, httpTransport } from "../../shared/hub/transport.ts";
import type { Send } from "../../shared/queues/envelope.ts";
import { type Message, messageId } from "../../shared/queues/message.ts";
import { pauseWatch } from "../../shared/runtime/pauses.ts";
import type { Log } from "../../shared/telemetry.ts";
import type { Watch } from "../../shared/watch.ts";
import { Echoes } from "./echoes.ts";
import { Outbox } from "./outbox.ts";
import { Resync } from "./resync.ts";
import { Settler } from "./settler.ts";
import { Signals } from "./signals.ts";
import { Stream, type StreamState } from "./stream.ts";
import { type Change, Tracker } from "./tracker.ts";

const RESYNC_PERIOD_MS = 3_600_000;

export interface WatcherOptions {
  controllers: readonly Configured[];
  connection: Connection;
  send: Send;
  log: Log;
  batchSeconds: number;
  /** 40 by default. A silent connection is noticed after a quarter more. */
  watchSeconds?: number | undefined;
  /** Told once, at the start, which resources the hub lacks. By default they are logged. */
  onMissing?(resources: string[]): void;
}

/** The watches that one connection serves. */
interface Source {
  trackers: [Tracker, ...Tracker[]];
  state: StreamState | "dormant";
  listed: boolean;
  /** Keys of its first list that an event had already queued, to run after that list was taken. */
  covered: Set<string>;
}

function sourceId(controller: string, watch: Watch): string {
  const { resource, namespace, name, labels, labelSelector, onDemand } = watch;
  const selection = [namespace, name, labels, labelSelector, onDemand && [controller, onDemand]];
  return JSON.stringify([resourceName(resource), resource.versions, isMetadataOnly(resource), selection]);
}

function* allKeys(trackers: readonly Tracker[]): Iterable<Message> {
  for (const tracker of trackers) {
    for (const key of tracker.keys()) yield { v: 1, controller: tracker.controller, key, cause: "resync" };
  }
}

/** Turns the hub's events into keys on queues. It knows no reconcile logic, and two at once are harmless. */
export class Watcher {
  /** Resolves once every watch is open, or has failed once. */
  readonly started: Promise<void>;
  readonly #options: WatcherOptions;
  readonly #abort = new AbortController();
  readonly #reader: HubReader;
  readonly #outbox: Outbox;
  readonly #settler: Settler;
  readonly #resync: Resync;
  readonly #echoes = new Map<string, Echoes>();
  readonly #trackers: Tracker[];
  readonly #sources: Source[];
  readonly #hourly = setInterval(() => this.resync(), RESYNC_PERIOD_MS);
  #running = false;

  constructor(options: WatcherOptions) {
    const { signal } = this.#abort;
    setMaxListeners(0, signal);
    const transport = httpTransport(options.connection);
    this.#options = options;
    this.#reader = new HubReader(transport, new Discovery(transport));
    this.#outbox = new Outbox({ ...options, signal });
    this.#settler = new Settler((message) => this.#outbox.prompt(message));
    this.#resync = new Resync(this.#outbox, signal);
    for (const { controller } of options.controllers) {
      this.#echoes.set(controller.name, new Echoes((message) => this.#outbox.prompt(message)));
    }
    this.#trackers = options.controllers.flatMap(({ controller, settings }) => {
      const signals = new Signals();
      const watches = [...controller.watches(settings), pauseWatch(controller.name)];
      return watches.map((watch) => new Tracker(controller.name, watch, signals));
    });
    const groups = Map.groupBy(this.#trackers, ({ controller, watch }) => sourceId(controller, watch));
    this.#sources = [...groups.values()].map((trackers) => ({
      trackers: trackers as Source["trackers"],
      state: "dormant",
      listed: false,
      covered: new Set(),
    }));
    this.started = this.#start();
  }

  /** Whether events are flowing from the hub to SQS. */
  get healthy(): boolean {
    return this.#running && this.#outbox.healthy && this.#sources.every(({ state }) => state !== "failing");
  }

  /** Whether every key so far has reached SQS. */
  get idle(): boolean {
    const listing = this.#sources.some(({ state }) => state === "starting");
    const stages = [this.#outbox, this.#settler, this.#resync, ...this.#echoes.values()];
    return this.#running && !listing && stages.every(({ idle }) => idle);
  }

  /** Sends every key, roots first (G4). */
  resync(): void {
    this.#resync.add(allKeys(this.#trackers));
  }

  stop(): void {
    this.#abort.abort();
    this.#settler.stop();
    for (const echoes of this.#echoes.values()) echoes.stop();
    clearInterval(this.#hourly);
  }

  async #start(): Promise<void> {
    const eager = this.#sources.filter(({ trackers }) => !trackers[0].watch.onDemand);
    await Promise.all(eager.map((source) => this.#open(source)));
    this.#running = true;
    this.resync();
    const missing = eager
      .filter(({ state, trackers }) => state === "missing" && trackers.some(({ watch }) => !watch.optional))
      .map(({ trackers }) => resourceName(trackers[0].watch.resource));
    const { log, onMissing = (resources): void => log.warn("waiting for CRDs", { resources }) } = this.#options;
    if (missing.length > 0) onMissing([...new Set(missing)]);
  }

  #open(source: Source): Promise<void> {
    const { resource, namespace, name, labels, labelSelector } = source.trackers[0].watch;
    const opened = Promise.withResolvers<void>();
    source.state = "starting";
    const stream = new Stream({
      ...this.#options,
      resource,
      selection: { namespace, name, labels, labelSelector },
      reader: this.#reader,
      signal: this.#abort.signal,
      watchSeconds: this.#options.watchSeconds ?? 40,
      room: () => this.#outbox.room(),
      upsert: (id, object) => this.#upsert(source, id, object),
      remove: (id) => {
        for (const tracker of source.trackers) this.#remove(tracker, id);
      },
      listed: (present) => this.#listed(source, present),
      onState: (state) => {
        source.state = state;
        // A list that failed half-way is taken again, perhaps after those keys have run.
        source.covered.clear();
        opened.resolve();
      },
    });
    void stream.run().finally(opened.resolve);
    return opened.promise;
  }

  #listed(source: Source, present: ReadonlySet<string>): void {
    for (const tracker of source.trackers) {
      for (const id of tracker.ids()) if (!present.has(id)) this.#remove(tracker, id);
    }
    if (!source.listed && this.#running) {
      this.#resync.add([...allKeys(source.trackers)].filter((message) => !source.covered.has(messageId(message))));
    }
    source.covered.clear();
    source.listed = true;
  }

  #upsert(source: Source, id: string, raw: KubeObject): void {
    let parsed: { schema: unknown; object: KubeObject } | undefined;
    for (const tracker of source.trackers) {
      const { resource, demands } = tracker.watch;
      try {
        if (parsed?.schema !== resource.schema) {
          parsed = { schema: resource.schema, object: parseObject(resource, raw.apiVersion, raw) };
        }
        const change = tracker.update(id, parsed.object);
        // The keys of a first list go out paced, as a resync.
        const cause = `${resource.kind} ${id} changed`;
        if (change && source.listed) this.#emit(tracker, change, cause);
        else if (change) {
          this.#noteCovered(source, tracker, change);
          if (this.#running) this.#emit(tracker, { keys: [], pace: change.pace, signals: change.signals }, cause);
        }
        for (const name of demands?.(parsed.object) ?? []) this.#wake(tracker.controller, name);
      } catch (error) {
        this.#options.log.warn("object skipped", { object: `${resource.kind} ${id}`, error: messageOf(error) });
      }
    }
  }

  #noteCovered({ covered }: Source, { controller }: Tracker, { bulkKeys = [] }: Change): void {
    for (const key of bulkKeys) {
      const message: Message = { v: 1, controller, key, cause: "resync" };
      if (this.#outbox.isBatching(message)) covered.add(messageId(message));
    }
  }

  #remove(tracker: Tracker, id: string): void {
    const change = tracker.remove(id);
    if (change) this.#emit(tracker, change, `${tracker.watch.resource.kind} ${id} deleted`);
  }

  #wake(controller: string, name: string): void {
    for (const source of this.#sources) {
      const [first] = source.trackers;
      const named = first.controller === controller && first.watch.onDemand === name;
      if (named && source.state === "dormant") void this.#open(source);
    }
  }

  #emit({ controller, size, signals, watch: { part } }: Tracker, change: Change, cause: string): void {
    const { keys, pace, arrivals = [], bulkKeys = [], echo } = change;
    const toMessage = (key: string): Message => ({ v: 1, controller, key, cause });
    for (const key of arrivals) this.#outbox.batched(toMessage(key));
    if (echo) {
      this.#echoes.get(controller)?.hold([...keys].map(toMessage), bulkKeys.map(toMessage), size);
    }
    for (const key of [...(echo ? [] : keys), ...signals.raise(change.signals)]) {
      const message = { ...toMessage(key), part };
      this.#resync.skip(message);
      if (pace === "settled" || pace === "summary") this.#settler.hold(message, size, pace);
      else this.#outbox[pace](message);
    }
  }
}
