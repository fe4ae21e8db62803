import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { messageOf } from "../../shared/errors.ts";
import { errorFor, HubUnavailableError, hasStatus, MissingApiError, parseStatus } from "../../shared/hub/errors.ts";
import { metadataOnly, resourcePath, type Selection, selectionQuery } from "../../shared/hub/paths.ts";
import { type HubReader, isMetadataOnly, parseObject } from "../../shared/hub/reader.ts";
import {
  type KubeObject,
  objectSchema,
  qualifiedName,
  type Resource,
  resourceName,
} from "../../shared/hub/resource.ts";
import { type Connection, openRequest, readBody } from "../../shared/hub/transport.ts";
import type { Log } from "../../shared/telemetry.ts";

const eventSchema = z.object({ type: z.string(), object: z.unknown() });
const bookmarkSchema = z.object({ metadata: z.object({ resourceVersion: z.string() }) });
const failureSchema = z.object({ code: z.number() });

const LONGEST_PAUSE_MS = 5000;

export type StreamState = "starting" | "watching" | "missing" | "failing";

export interface StreamOptions {
  resource: Resource;
  selection: Selection;
  reader: HubReader;
  connection: Connection;
  log: Log;
  signal: AbortSignal;
  /** The server ends each watch after this long, so a connection that stays silent for longer is dead. */
  watchSeconds: number;
  /** Resolves when more events are welcome. */
  room(): Promise<void>;
  upsert(id: string, object: KubeObject): void;
  remove(id: string): void;
  /** A full list has been passed to `upsert`: any other object is gone. */
  listed(present: ReadonlySet<string>): void;
  onState(state: StreamState): void;
}

/** Splits a body into lines, reading no further than the consumer asks for. */
async function* lines(body: AsyncIterable<string>): AsyncGenerator<string[]> {
  let partial = "";
  for await (const chunk of body) {
    const [first = "", ...rest] = chunk.split("\n");
    const complete = [partial + first, ...rest];
    partial = complete.pop() ?? "";
    yield complete;
  }
}

/** Lists a resource, then follows it for as long as the signal allows, whatever fails in between. */
export class Stream {
  readonly #options: StreamOptions;
  /** Each watch checks objects against its own schema, so one odd object cannot stop the stream. */
  readonly #resource: Resource;
  #resourceVersion: string | undefined;
  #state: StreamState = "starting";

  constructor(options: StreamOptions) {
    this.#options = options;
    this.#resource = { ...options.resource, schema: objectSchema };
  }

  async run(): Promise<void> {
    const { signal } = this.#options;
    let failures = 0;
    while (!signal.aborted) {
      const started = performance.now();
      let asked = 0;
      try {
        if (this.#resourceVersion === undefined) await this.#list();
        await this.#watch();
      } catch (error) {
        if (!signal.aborted) this.#failed(error);
        if (error instanceof HubUnavailableError) asked = error.retryAfterMs;
      }
      failures = performance.now() - started > LONGEST_PAUSE_MS ? 0 : failures + 1;
      const pause = failures && Math.min(LONGEST_PAUSE_MS, 50 * 2 ** failures);
      await sleep(Math.max(pause, asked), undefined, { signal }).catch(() => undefined);
    }
  }

  #failed(error: unknown): void {
    const missing = error instanceof MissingApiError || hasStatus(error, 404);
    // 410: our position is too old. 504: it is too new, as after a restore of the hub.
    const lost = hasStatus(error, 410) || /too large resource version/i.test(messageOf(error));
    if (missing || lost) this.#resourceVersion = undefined;
    if (lost) return;
    if (!missing && this.#state !== "failing") {
      const resource = resourceName(this.#resource);
      this.#options.log.warn("watch interrupted; retrying", { resource, error: messageOf(error) });
    }
    this.#enter(missing ? "missing" : "failing");
  }

  #enter(state: StreamState): void {
    if (state === this.#state) return;
    this.#state = state;
    this.#options.onState(state);
  }

  async #list(): Promise<void> {
    const { reader, selection, upsert, listed, room } = this.#options;
    const present = new Set<string>();
    let resourceVersion = "";
    for await (const page of reader.pages(this.#resource, { ...selection, limit: 250 })) {
      for (const object of page.items) {
        const id = qualifiedName(object.metadata);
        present.add(id);
        upsert(id, object);
      }
      resourceVersion = page.resourceVersion;
      await room();
    }
    listed(present);
    this.#resourceVersion = resourceVersion;
  }

  async #watch(): Promise<void> {
    const { reader, connection, selection, signal, watchSeconds, room } = this.#options;
    const resource = this.#resource;
    const apiVersion = await reader.apiVersion(resource);
    const query = selectionQuery(selection);
    query.set("watch", "true");
    query.set("allowWatchBookmarks", "true");
    query.set("timeoutSeconds", String(watchSeconds));
    query.set("resourceVersion", this.#resourceVersion ?? "");
    const path = `${resourcePath(resource, apiVersion, selection.namespace)}?${query}`;
    const accept = isMetadataOnly(resource) ? metadataOnly(false) : undefined;
    const silenceMs = watchSeconds * 1250;
    const response = await openRequest(connection, { method: "GET", path, accept }, { silenceMs, signal });
    if (response.statusCode !== 200)
      throw this.#refusal(response.statusCode ?? 0, await readBody(response), response.headers["retry-after"]);
    this.#enter("watching");
    for await (const batch of lines(response.setEncoding("utf8"))) {
      for (const line of batch) this.#receive(line, apiVersion);
      await room();
    }
  }

  #receive(line: string, apiVersion: string): void {
    const event = eventSchema.parse(JSON.parse(line));
    if (event.type === "ERROR")
      throw this.#refusal(failureSchema.parse(event.object).code, JSON.stringify(event.object));
    if (event.type !== "BOOKMARK") {
      const object = parseObject(this.#resource, apiVersion, event.object);
      const id = qualifiedName(object.metadata);
      if (event.type === "DELETED") this.#options.remove(id);
      else this.#options.upsert(id, object);
    }
    this.#resourceVersion = bookmarkSchema.parse(event.object).metadata.resourceVersion;
  }

  #refusal(code: number, body: string, retryAfter?: string): Error {
    return errorFor(`watch ${resourceName(this.#resource)}`, code, parseStatus(body), retryAfter);
  }
}
