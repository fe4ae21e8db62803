import { InputError } from "../../shared/index.ts";
import { type ComponentRecord, describeEntry, type Entry, idOf } from "./inventory.ts";
import type { Manifest } from "./manifests.ts";
import { standingOf } from "./ownership.ts";
import type { Pass } from "./pass.ts";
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

/** Makes `wanted` the record's objects. What we own and no longer want is kept among the dropped. */
export function retarget(record: ComponentRecord, wanted: readonly Entry[]): void {
  const earlier = new Map([...record.dropped, ...record.objects].map((entry) => [idOf(entry), entry]));
  record.inputs = undefined;
  record.objects = wanted.map((entry) => {
    const { owned, applied } = earlier.get(idOf(entry)) ?? {};
    earlier.delete(idOf(entry));
    return { ...entry, owned, applied };
  });
  record.dropped = [...earlier.values()].filter(({ owned }) => owned);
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

/** Marks as ours what this pass may create or adopt, to be saved before it does. */
export function claim({ hub, live, step }: Pass, { record, error }: Unit): void {
  for (const entry of error === undefined ? record.objects : []) {
    const { resource, object } = live.of(entry);
    if (entry.owned || entry.unserved || !resource) continue;
    const standing = object && standingOf(object, hub);
    if (typeof standing !== "object") entry.owned = true;
    if (standing === "adoptable") step.note(`${describeEntry(entry)} has no installer labels, and is adopted.`);
  }
}
