import pLimit from "p-limit";
import {
  groupOf,
  HubError,
  type HubReader,
  HubUnavailableError,
  type KubeObject,
  MissingApiError,
  metadataOf,
  type Resource,
} from "../../shared/index.ts";
import { type Entry, idOf } from "./inventory.ts";
import { definedBy, versionOf } from "./kinds.ts";
import { DEPLOYMENT, groupKind, type Manifest } from "./manifests.ts";

export const CONCURRENCY = 16;
/** From this many objects of one kind and namespace, one list is cheaper than a read of each. */
const WORTH_A_LIST = 4;

type Typed = Pick<Entry, "apiVersion" | "kind">;

/** An entry's object as the hub has it. Without a resource, the hub does not serve its kind. */
export interface Sighting {
  resource?: Resource | undefined;
  object?: KubeObject | undefined;
  /** The hub refused the read, so nothing is known. */
  error?: HubError | undefined;
}

/** Metadata says all that a pass needs, except for Deployments. */
function view(resource: Resource): Resource {
  return `${resource.kind}.${resource.group}` === DEPLOYMENT ? resource : metadataOf(resource);
}

function keyOf({ apiVersion, kind }: Typed): string {
  return `${apiVersion} ${kind}`;
}

/** The hub as one pass sees it: read in bulk, and kept current with the pass's own writes. */
export class Live {
  readonly #reader: HubReader;
  readonly #labels: Readonly<Record<string, string>>;
  readonly #limit = pLimit(CONCURRENCY);
  readonly #served = new Map<string, Promise<Resource | undefined>>();
  readonly #sightings = new Map<string, Sighting>();
  /** Aggregated APIs whose own server does not answer, by group. */
  readonly #down = new Map<string, HubError>();
  #defined = new Map<string, Resource>();

  constructor(reader: HubReader, labels: Readonly<Record<string, string>>) {
    this.#reader = reader;
    this.#labels = labels;
  }

  /** Counts on the kinds that these manifests' CRDs are about to add. */
  expect(manifests: readonly Manifest[]): void {
    this.#defined = definedBy(manifests);
  }

  /** The resource at exactly this version. */
  async resolve(typed: Typed): Promise<Resource | undefined> {
    const key = keyOf(typed);
    if (!this.#served.has(key)) {
      const served = this.#reader.resolve(typed.apiVersion, typed.kind);
      this.#served.set(
        key,
        served.catch((error: unknown) => this.#noteDown(typed, error)),
      );
    }
    const defined = this.#defined.get(groupKind(typed));
    const version = versionOf(typed.apiVersion);
    const expected = defined?.versions.includes(version) ? { ...defined, versions: [version] } : undefined;
    return (await this.#served.get(key)) ?? expected;
  }

  /** The resource at this version or any other: an object outlives the version that it was written at. */
  async resolveKind(typed: Typed): Promise<Resource | undefined> {
    const exact = await this.resolve(typed);
    for (const apiVersion of exact ? [] : await this.#reader.apiVersions(groupOf(typed.apiVersion))) {
      const other = await this.resolve({ apiVersion, kind: typed.kind });
      if (other) return other;
    }
    return exact;
  }

  of(entry: Entry): Sighting {
    const sighting = this.#sightings.get(idOf(entry));
    if (!sighting) throw new Error(`${idOf(entry)} was not read`);
    return sighting;
  }

  set(entry: Entry, object: KubeObject | undefined): void {
    this.#sightings.set(idOf(entry), { resource: this.of(entry).resource, object });
  }

  async read(entries: readonly Entry[]): Promise<void> {
    const distinct = new Map(entries.toReversed().map((entry) => [idOf(entry), entry]));
    await Promise.all([...Map.groupBy(distinct.values(), keyOf).values()].map((same) => this.#readKind(same)));
  }

  /** Reads one object again. */
  async refresh(entry: Entry): Promise<KubeObject | undefined> {
    const { resource } = this.of(entry);
    const object = resource && (await this.#reader.get(view(resource), entry));
    this.set(entry, object);
    return object;
  }

  async #readKind(entries: readonly Entry[]): Promise<void> {
    const [first] = entries;
    if (!first) return;
    const note = (sighting: (entry: Entry) => Sighting): void => {
      for (const entry of entries) this.#sightings.set(idOf(entry), sighting(entry));
    };
    let resource: Resource | undefined;
    try {
      resource = await this.resolveKind(first);
      const down = resource ? undefined : this.#down.get(groupOf(first.apiVersion));
      if (down) throw down;
      const found = resource && (await this.#find(view(resource), entries));
      note(({ namespace, name }) => ({ resource, object: found?.get(`${namespace}/${name}`) }));
    } catch (error) {
      if (error instanceof MissingApiError) note(() => (this.#defined.has(groupKind(first)) ? { resource } : {}));
      else if (error instanceof HubError) note(() => ({ error }));
      else {
        await this.#noteDown(first, error);
        note(() => ({ error: this.#down.get(groupOf(first.apiVersion)) }));
      }
    }
  }

  /** One API that is down fails its own objects. Any other error is thrown on, as is an outage of the whole hub. */
  async #noteDown({ apiVersion }: Typed, error: unknown): Promise<undefined> {
    const group = groupOf(apiVersion);
    if (!(error instanceof HubUnavailableError) || error.status !== 503 || !group.includes(".")) throw error;
    await this.#reader.serverVersion();
    this.#down.set(group, new HubError(503, "ServiceUnavailable", error.message));
  }

  /** One list finds all that we manage. Any other name may be free or someone else's, so it is looked up. */
  async #find(resource: Resource, entries: readonly Entry[]): Promise<Map<string, KubeObject>> {
    const found = new Map<string, KubeObject>();
    const add = (objects: readonly (KubeObject | undefined)[]): void => {
      for (const each of objects) if (each) found.set(`${each.metadata.namespace}/${each.metadata.name}`, each);
    };
    add(await this.#limit(() => this.#reader.list(resource, { labels: this.#labels })));
    const rest = entries.filter(({ namespace, name }) => !found.has(`${namespace}/${name}`));
    const lookups = [...Map.groupBy(rest, ({ namespace }) => namespace)].map(async ([namespace, group]) => {
      const page =
        group.length >= WORTH_A_LIST && (await this.#limit(() => this.#reader.page(resource, { namespace })));
      add(page && !page.next ? page.items : await this.#limit.map(group, (entry) => this.#reader.get(resource, entry)));
    });
    await Promise.all(lookups);
    return found;
  }
}
