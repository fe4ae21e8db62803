import { InputError } from "../../shared/index.ts";
import { allEntries, type ComponentRecord, describeEntry, type Entry, idOf } from "./inventory.ts";
import type { Manifest } from "./manifests.ts";
import { ourFields, standingOf } from "./ownership.ts";
import type { Pass } from "./pass.ts";
import { isNamespace } from "./remove.ts";
import { namespaceOf } from "./resources.ts";
import { treatmentOf } from "./shape.ts";
import type { Source } from "./sources.ts";

/** Rendered objects by ID. */
export type Rendered = Map<string, { entry: Entry; manifest: Manifest }>;

/** A source, with the record of what it should have on the hub. */
export interface Unit {
  source: Source;
  record: ComponentRecord;
  /** Whether it was rendered because its inputs changed. If not, only drift needs a write. */
  changed: boolean;
  /** Why it did not render. Its record is then the earlier one. */
  error?: string;
  rendered(): Promise<Rendered>;
  renderedAgain(): Promise<Rendered | undefined>;
}

function once<T>(compute: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => {
    result ??= compute();
    return result;
  };
}

/** Gives each namespaced object a namespace, and takes it from the others. Of two with one name, the last counts. */
async function place({ hub, live }: Pass, manifests: readonly Manifest[]): Promise<Rendered> {
  const rendered: Rendered = new Map();
  for (const manifest of manifests) {
    const { apiVersion, kind, metadata } = manifest;
    const exact = await live.resolve(manifest);
    const resource = exact ?? (await live.resolveKind(manifest));
    const namespace = resource?.namespaced === false ? undefined : (metadata.namespace ?? namespaceOf(hub));
    const unserved = exact ? undefined : true;
    const entry: Entry = { apiVersion, kind, namespace, name: metadata.name, unserved, ...treatmentOf(manifest) };
    rendered.set(idOf(entry), { entry, manifest: { ...manifest, metadata: { ...metadata, namespace } } });
  }
  return rendered;
}

/** Makes `wanted` the record's objects. The rest are dropped: ours to be deleted, others' to guard their namespace. */
export function retarget(record: ComponentRecord, wanted: readonly Entry[]): void {
  const earlier = new Map([...record.dropped, ...record.objects].map((entry) => [idOf(entry), entry]));
  record.inputs = undefined;
  record.objects = wanted.map((entry) => {
    const { owned, created, applied } = earlier.get(idOf(entry)) ?? {};
    earlier.delete(idOf(entry));
    return { ...entry, owned, created, applied };
  });
  record.dropped = [...earlier.values()].filter(({ owned, namespace }) => owned || namespace);
}

async function isCurrent({ live }: Pass, record: ComponentRecord, source: Source): Promise<boolean> {
  if (record.inputs !== source.inputs) return false;
  for (const entry of record.objects) if (entry.unserved && (await live.resolve(entry))) return false;
  return true;
}

/** Renders the sources whose inputs changed, and brings their records up to date. It writes nothing. */
export async function survey(pass: Pass, sources: readonly Source[]): Promise<Unit[]> {
  const surveyed = await Promise.all(
    sources.map(async (source) => {
      const record = pass.inventory.records.get(source.name) as ComponentRecord;
      const manifests = once(source.manifests);
      const unit: Unit = {
        source,
        record,
        changed: !(await isCurrent(pass, record, source)),
        rendered: once(async () => place(pass, await manifests())),
        renderedAgain: once(async () => source.again && place(pass, await source.again())),
      };
      try {
        return { unit, manifests: unit.changed ? await manifests() : [] };
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        return { unit: { ...unit, error: error.message }, manifests: [] };
      }
    }),
  );
  pass.live.expect(surveyed.flatMap(({ manifests }) => manifests));
  const units = surveyed.map(({ unit }) => unit);
  for (const { record, rendered } of units.filter(({ changed, error }) => changed && error === undefined)) {
    retarget(
      record,
      Array.from((await rendered()).values(), ({ entry }) => entry),
    );
  }
  return units;
}

/** A namespace that is absent is about to be ours. One that someone else has made under its name is not. */
function noteOrigin({ hub, live, inventory }: Pass, entry: Entry): void {
  const { resource, object } = live.of(entry);
  if (resource && !object) entry.created = true;
  if (!object || standingOf(object, hub) === "ours" || ourFields(object).length > 0) return;
  for (const each of allEntries(inventory)) if (each.created && each.name === entry.name) each.created = undefined;
}

/** Marks as ours what this pass may create or adopt, to be saved before it does. */
export function claim(pass: Pass, { record, error }: Unit): void {
  const { hub, live, step } = pass;
  for (const entry of error === undefined ? record.objects : []) {
    const { resource, object } = live.of(entry);
    if (isNamespace(entry)) noteOrigin(pass, entry);
    if (entry.owned || entry.unserved || !resource) continue;
    const standing = object && standingOf(object, hub);
    if (typeof standing !== "object") entry.owned = true;
    if (standing === "adoptable") step.note(`${describeEntry(entry)} has no installer labels, and is adopted.`);
  }
}
