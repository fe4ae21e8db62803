import { setMaxListeners } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { resourcePath } from "../../shared/hub/paths.ts";
import { type KubeObject, objectSchema, qualifiedName, type Resource } from "../../shared/hub/resource.ts";
import { openRequest, type Transport } from "../../shared/hub/transport.ts";
import type { Clock } from "../../shared/time.ts";
import type { LocalHub } from "../hub.ts";
import type { Change, Story, View } from "./story.ts";

const eventSchema = z.object({ type: z.enum(["ADDED", "MODIFIED", "DELETED"]), object: objectSchema });
const deletionSchema = z.object({ details: z.object({ uid: z.string() }) });

function versionOf({ metadata }: KubeObject): number {
  return Number(metadata.resourceVersion);
}

/** Every version of a story's objects, from watches of its own that no fault touches. */
export class History implements View {
  /** Counts changes, for telling whether anything has happened. */
  revision = 0;
  readonly #hub: LocalHub;
  readonly #story: Story;
  readonly #abort = new AbortController();
  /** By UID. */
  readonly #objects = new Map<string, KubeObject>();
  readonly #gone = new Set<string>();
  /** The kinds whose watch is down, and those of them whose API is absent. */
  readonly #blind = new Set<string>();
  readonly #absent = new Set<string>();
  #changes: (Omit<Change, "byController"> & { version: number })[] = [];
  /** The controller's writes: the versions that they made, and the UIDs that they deleted. */
  #authored = new Set<string>();
  /** Writes that the watches have yet to show. */
  #awaited: (() => boolean)[] = [];
  #clock: Clock = Date.now;

  constructor(hub: LocalHub, story: Story) {
    this.#hub = hub;
    this.#story = story;
    setMaxListeners(0, this.#abort.signal);
    for (const resource of story.resources) void this.#follow(resource);
  }

  /** Whether every write through `track` has shown up. */
  get current(): boolean {
    this.#awaited = this.#awaited.filter((shown) => !shown());
    return this.#awaited.length === 0 && this.#blind.isSubsetOf(this.#absent);
  }

  get objects(): KubeObject[] {
    return [...this.#objects.values()];
  }

  /** In the hub's order: all kinds of a throwaway hub take their versions from one etcd. */
  get changes(): Change[] {
    return this.#changes
      .toSorted((a, b) => a.version - b.version)
      .map((change) => {
        const { uid, resourceVersion } = change.object.metadata;
        return { ...change, byController: this.#authored.has(change.deleted ? uid : resourceVersion) };
      });
  }

  list<T extends KubeObject>({ kind }: Resource<T>): T[] {
    return this.objects.filter((object) => object.kind === kind) as T[];
  }

  /** Starts the history of another run. */
  restart(clock: Clock): void {
    this.#clock = clock;
    this.#changes = [];
    this.#awaited = [];
    this.#authored = new Set();
    this.#gone.clear();
  }

  /** Notes each write that succeeds, so that `current` waits for it and the controller's own can be told. */
  track(transport: Transport, byController: boolean): Transport {
    return async (request) => {
      if (request.method === "GET") return transport(request);
      const earlier = new Set(this.objects.map(versionOf));
      const response = await transport(request);
      const reply: unknown = response.status < 300 && JSON.parse(response.body);
      const object = objectSchema.safeParse(reply).data;
      const uid = object?.metadata.uid ?? deletionSchema.safeParse(reply).data?.details.uid;
      if (!uid || !(object ? this.#covers(object) : this.#objects.has(uid) || this.#gone.has(uid))) return response;
      if (byController && request.method === "DELETE") this.#authored.add(uid);
      if (byController && object && !earlier.has(versionOf(object)))
        this.#authored.add(object.metadata.resourceVersion);
      this.#awaited.push(() => {
        const seen = this.#objects.get(uid);
        return this.#gone.has(uid) || Boolean(seen && object && versionOf(seen) >= versionOf(object));
      });
      return response;
    };
  }

  stop(): void {
    this.#abort.abort();
  }

  #covers({ kind, metadata }: KubeObject): boolean {
    const { resources, scope } = this.#story;
    return resources.some((resource) => resource.kind === kind) && qualifiedName(metadata).includes(scope);
  }

  #record(object: KubeObject, gone: boolean, version = versionOf(object)): void {
    const { uid, deletionTimestamp } = object.metadata;
    const before = this.#objects.get(uid);
    if (!this.#covers(object) || (!gone && before && versionOf(before) === version)) return;
    if (gone) this.#gone.add(uid);
    if (gone) this.#objects.delete(uid);
    else this.#objects.set(uid, object);
    const deleted = (gone || Boolean(deletionTimestamp)) && !before?.metadata.deletionTimestamp;
    this.#changes.push({ before, object, gone, deleted, version, time: this.#clock() });
    this.revision++;
  }

  async #follow(resource: Resource): Promise<void> {
    const { signal } = this.#abort;
    while (!signal.aborted) {
      this.#blind.add(resource.kind);
      await this.#listAndWatch(resource).catch((error: Error) => {
        if (error.name === "MissingApiError") this.#absent.add(resource.kind);
      });
      this.#blind.add(resource.kind);
      await sleep(100);
    }
  }

  /** Ends when the API server restarts or the CRD is removed. Time stands still until the next list. */
  async #listAndWatch(resource: Resource): Promise<void> {
    const { admin, connection } = this.#hub;
    const { items, resourceVersion } = await admin.page(resource, { limit: 0 });
    this.#absent.delete(resource.kind);
    const present = new Set(items.map(({ metadata }) => metadata.uid));
    for (const known of this.list(resource)) {
      if (!present.has(known.metadata.uid)) this.#record(known, true, Number(resourceVersion));
    }
    for (const item of items) this.#record(item, false);
    const path = `${resourcePath(resource, await admin.apiVersion(resource))}?watch=true&resourceVersion=${resourceVersion}`;
    const response = await openRequest(
      connection,
      { method: "GET", path },
      { silenceMs: 0, signal: this.#abort.signal },
    );
    if (response.statusCode === 200) this.#blind.delete(resource.kind);
    try {
      for await (const line of createInterface({ input: response })) {
        if (!line.includes(this.#story.scope) && !line.startsWith('{"type":"ERROR"')) continue;
        const { type, object } = eventSchema.parse(JSON.parse(line));
        this.#record(object, type === "DELETED");
      }
    } finally {
      response.on("error", () => undefined).destroy();
    }
  }
}
