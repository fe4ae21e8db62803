import * as z from "zod";
import {
  ConfigMaps,
  canonicalJson,
  describeObject,
  type HubReader,
  InputError,
  type KubeObject,
  type Step,
} from "../../shared/index.ts";
import { dig, groupKind } from "./manifests.ts";
import { type MultiClusterHub, namespaceOf } from "./resources.ts";

export const INVENTORY_LABEL = "hubstep.io/inventory";
/** Keeps the inventory through the deletion of its namespace, so that uninstall still knows what to remove. */
const FINALIZER = "hubstep.io/inventory";
const FIELD = "inventory.json";

const entrySchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  /** We created or adopted it, or were about to. Nothing else is ever deleted. */
  owned: z.literal(true).optional(),
  /** A Namespace that we created, or were about to. No other is deleted: it may hold what was there before us. */
  created: z.literal(true).optional(),
  /** `create`: never updated. `run`: a Job, which may vanish once it has run. Absent: kept as rendered. */
  mode: z.enum(["create", "run"]).optional(),
  /** Never deleted. */
  keep: z.literal(true).optional(),
  /** The hub did not serve its kind, so its scope is a guess. */
  unserved: z.literal(true).optional(),
  /** Its fingerprint when it was last applied. For mode `run`, the inputs that it ran with. */
  applied: z.string().optional(),
  /** Its storage class, if that keeps it from being updated. */
  storageClass: z.string().optional(),
});
export type Entry = z.infer<typeof entrySchema>;

const recordSchema = z.object({
  /** A hash of what it was rendered from. Absent until all of its objects are applied. */
  inputs: z.string().optional(),
  objects: z.array(entrySchema),
  /** No longer wanted, and not yet seen to be gone. */
  dropped: z.array(entrySchema),
});
export type ComponentRecord = z.infer<typeof recordSchema>;

const storedSchema = z.object({ v: z.literal(1), components: z.array(z.tuple([z.string(), recordSchema])) });

/** The same for an object at any version of its API. */
export function idOf(entry: Entry): string {
  return `${groupKind(entry)}/${entry.namespace ?? ""}/${entry.name}`;
}

export function describeEntry(entry: Entry): string {
  return describeObject({ kind: entry.kind, metadata: entry });
}

export function allEntries({ records }: Inventory): Entry[] {
  const all = [...records.values()];
  return [...all.flatMap(({ objects }) => objects), ...all.flatMap(({ dropped }) => dropped)];
}

export function listInventories(reader: HubReader): Promise<KubeObject[]> {
  return reader.list(ConfigMaps, { labels: { [INVENTORY_LABEL]: true } });
}

export function isInventoryOf(hub: MultiClusterHub, { metadata }: KubeObject): boolean {
  return metadata.namespace === namespaceOf(hub) && metadata.labels?.[INVENTORY_LABEL] === hub.metadata.name;
}

export function recordsIn(stored: KubeObject): Map<string, ComponentRecord> {
  try {
    return new Map(storedSchema.parse(JSON.parse(String(dig(stored, "data", FIELD)))).components);
  } catch {
    throw new InputError(
      `${describeObject(stored)} is damaged, or from a newer hubstep. Restore it, or delete it and remove its finalizer to start a new inventory.`,
    );
  }
}

/** Lets an inventory be deleted, and returns it. */
export async function release({ hub }: Step, stored: KubeObject): Promise<KubeObject> {
  const { finalizers = [] } = stored.metadata;
  if (!finalizers.includes(FINALIZER)) return stored;
  return hub.patch(ConfigMaps, stored, { metadata: { finalizers: finalizers.filter((each) => each !== FINALIZER) } });
}

/** What a hub installed, by component, in a ConfigMap beside it. An object is recorded before it is written. */
export class Inventory {
  /** In the order of installation. */
  readonly records: Map<string, ComponentRecord>;
  readonly #hub: MultiClusterHub;
  #stored: KubeObject | undefined;

  constructor(hub: MultiClusterHub, all: readonly KubeObject[]) {
    this.#hub = hub;
    this.#stored = all.find((each) => isInventoryOf(hub, each));
    this.records = this.#stored ? recordsIn(this.#stored) : new Map();
  }

  /** Writes the records if they changed, on condition that no other step has. */
  async save({ hub }: Step): Promise<void> {
    const data = { [FIELD]: canonicalJson({ v: 1, components: [...this.records] }) };
    const stored = this.#stored;
    const { name, namespace } = this.#hub.metadata;
    if (!stored) {
      const labels = { [INVENTORY_LABEL]: name };
      const metadata = { name: `hubstep-inventory-${name}`, namespace, labels, finalizers: [FINALIZER] };
      this.#stored = await hub.create(ConfigMaps, { metadata, data });
      return;
    }
    const { finalizers = [], deletionTimestamp } = stored.metadata;
    const guarded = deletionTimestamp || finalizers.includes(FINALIZER);
    if (guarded && dig(stored, "data", FIELD) === data[FIELD]) return;
    const metadata = guarded ? {} : { finalizers: [...finalizers, FINALIZER] };
    this.#stored = await hub.patch(ConfigMaps, stored, { metadata, data });
  }

  async delete(step: Step): Promise<void> {
    if (this.#stored) await step.hub.delete(ConfigMaps, await release(step, this.#stored));
  }
}
