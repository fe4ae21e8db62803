import type { Configured, Result } from "../controller.ts";
import { Discovery } from "../hub/discovery.ts";
import { HubUnavailableError } from "../hub/errors.ts";
import { resourcePath } from "../hub/paths.ts";
import { HubReader } from "../hub/reader.ts";
import { defineResource, groupOf, type KubeObject, objectSchema } from "../hub/resource.ts";
import { SharedReader } from "../hub/shared-reader.ts";
import type { HubRequest, Transport } from "../hub/transport.ts";
import { ALL_KEYS } from "../queues/message.ts";
import type { Watch } from "../watch.ts";
import { type Address, addressOf } from "./addresses.ts";
import { coveringPause, type Reach, reachOf } from "./pause-reach.ts";
import {
  describePause,
  PAUSE_CACHE_MS,
  type Pause,
  PausedError,
  PauseReader,
  type PauseState,
  pauseOf,
} from "./pauses.ts";
import { ask, readWatched, stubOf, withoutFanIn } from "./watched.ts";

/** One controller's pauses, for all the steps of one function instance. */
export class Pauses extends PauseReader {
  readonly controller: string;
  /** A pause passes down to what an object drives, never up to what it reports to. */
  readonly watches: readonly Watch[];
  readonly discovery: Discovery;
  readonly #hub: HubReader;
  readonly #reaches = new WeakMap<PauseState, Promise<Reach[]>>();

  constructor({ controller, settings }: Configured, transport: Transport, discovery = new Discovery(transport)) {
    super(transport);
    this.controller = controller.name;
    this.watches = withoutFanIn(controller.watches(settings));
    this.discovery = discovery;
    this.#hub = new HubReader(transport, discovery);
  }

  /** Each paused object is read once for each change of the pauses. */
  reaches(state: PauseState): Promise<Reach[]> {
    let reaches = this.#reaches.get(state);
    if (!reaches) {
      const { pauses } = state;
      reaches = Promise.all(
        pauses.flatMap((each) => (each.object ? reachOf(this.#hub, this.watches, each, each.object) : [])),
      );
      reaches.catch(() => this.#reaches.delete(state));
      this.#reaches.set(state, reaches);
    }
    return reaches;
  }

  /** The step of `RESUME_KEY`. */
  async resume(): Promise<Result> {
    const { resumed } = (await this.read(performance.now())).state;
    const first = resumed ? ask(this.watches, await readWatched(this.#hub, this.watches, resumed), "keys") : [];
    return { next: [...new Set(first), ALL_KEYS] };
  }
}

/** Stands between one step and the hub, and refuses the writes that a pause covers. */
export class PauseGate {
  /** The pause that has held the step, or one of its writes. */
  held: Pause | undefined;
  readonly #pauses: Pauses;
  readonly #key: string;
  readonly #inner: Transport;
  readonly #reader: HubReader;
  readonly #started = performance.now();
  /** Answers by path. They are parsed only while some object is paused. */
  readonly #seen = new Map<string, string | KubeObject | undefined>();

  constructor(pauses: Pauses, key: string, inner: Transport, shared?: SharedReader) {
    this.#pauses = pauses;
    this.#key = key;
    this.#inner = inner;
    this.#reader = shared ?? new SharedReader(inner, pauses.discovery);
  }

  readonly transport: Transport = async (request) => {
    if (request.method !== "GET") {
      const pause = await this.#decide(performance.now() - PAUSE_CACHE_MS, request);
      if (pause) throw new PausedError(describePause(pause));
    }
    const response = await this.#inner(request);
    if (response.status === 200 && !request.path.includes("?")) this.#seen.set(request.path, response.body);
    return response;
  };

  /** Whether the whole step is known to be held. It asks the hub only if the last reading says so. */
  async holdsAtStart(): Promise<boolean> {
    return Boolean(await this.#decide(Number.NEGATIVE_INFINITY));
  }

  /** Whether a pause excuses this failure, which then uses up no attempt. */
  async excuses(error: unknown): Promise<boolean> {
    if (error instanceof HubUnavailableError) return false;
    return Boolean(this.held ?? (await this.#decide(performance.now() - PAUSE_CACHE_MS).catch(() => undefined)));
  }

  /**
   * A held key is dropped, and sent again when the pause ends. So only a read that began after the step did may hold
   * it: an older one could drop the very key that a resumption has sent.
   */
  async #decide(since: number, write?: HubRequest): Promise<Pause | undefined> {
    const { state, at } = await this.#pauses.read(since);
    const pause = state.pauses.length > 0 ? await this.#judge(state, write) : undefined;
    if (pause && at < this.#started) return this.#decide(this.#started, write);
    this.held ??= pause;
    return pause;
  }

  async #judge(state: PauseState, write: HubRequest | undefined): Promise<Pause | undefined> {
    const { controller, watches } = this.#pauses;
    const whole = pauseOf(state, controller);
    if (whole) return whole;
    const reaches = await this.#pauses.reaches(state);
    const own = reaches.find(({ keys }) => keys.includes(this.#key));
    const address = write && addressOf(write.path);
    if (own || !address || reaches.length === 0) return own?.pause;
    const seen = (): KubeObject[] => [...this.#seen.keys()].flatMap((path) => this.#recall(path) ?? []);
    return coveringPause(reaches, await this.#subjects(write, address), { watches, reader: this.#reader, seen });
  }

  #recall(path: string): KubeObject | undefined {
    const answer = this.#seen.get(path);
    if (typeof answer !== "string") return answer;
    const object = objectSchema.safeParse(JSON.parse(answer)).data;
    // An answer of metadata alone does not say its kind.
    this.#seen.set(path, object?.kind === "PartialObjectMetadata" ? undefined : object);
    return this.#recall(path);
  }

  /** The object of a write, as it is and as the write would leave it. */
  async #subjects({ path, body = "{}" }: HubRequest, address: Address): Promise<KubeObject[]> {
    const { subresource } = address;
    const sent: unknown = JSON.parse(body);
    const whole = objectSchema.safeParse(sent).data;
    const known = this.#recall(path.replace(/\?.*/, "").slice(0, subresource ? -subresource.length - 1 : undefined));
    if (whole) return known ? [known, whole] : [whole];
    const before = known ?? (await this.#lookUp(address));
    const { labels, annotations, ownerReferences } = (sent as Partial<KubeObject>).metadata ?? {};
    const marks = { labels: labels ?? {}, annotations: annotations ?? {}, ownerReferences: ownerReferences ?? [] };
    return [before, { ...before, metadata: { ...before.metadata, ...marks } }];
  }

  /** The object of a patch or deletion, which the step knows from a list or by its metadata. */
  async #lookUp({ apiVersion, plural, namespace, name = "" }: Address): Promise<KubeObject> {
    const { watches } = this.#pauses;
    const group = groupOf(apiVersion);
    const watched = watches.find(({ resource }) => resource.group === group && resource.plural === plural);
    const target = { group, kind: watched?.resource.kind ?? "", namespace, name };
    if (watched || name === "") return readWatched(this.#reader, watches, target);
    const versions = [apiVersion.slice(apiVersion.indexOf("/") + 1)];
    const resource = defineResource({ group, versions, plural, kind: "", namespaced: namespace !== undefined });
    const { status, body } = await this.#inner({
      method: "GET",
      path: resourcePath(resource, apiVersion, namespace, name),
    });
    return status === 200 ? objectSchema.parse(JSON.parse(body)) : stubOf(target);
  }
}
