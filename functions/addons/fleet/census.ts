import { type HubReader, metadataOf, PermanentError, type SharedReader } from "../../../shared/index.ts";
import { type Addon, ClusterManagementAddOns, ManagedClusterAddOns } from "../api/addon.ts";
import { hook } from "../stored.ts";

/** A fleet step reads every add-on of one name, so this bounds its time and memory. */
const MAX_CLUSTERS = 25_000;
/** Steps share a list if they are about at least this share of the hub's ClusterManagementAddOns. */
const LEAST_SHARE = 0.25;

/**
 * A list's first page fixes its revision. A hub whose cache has reached that revision, as it soon does while add-ons
 * are being written, serves the other pages from there and decodes nothing. So the first pages are small.
 */
const FIRST_PAGE = 4;

/** By name, then by cluster. */
type Census = Map<string, Map<string, Addon>>;

export function checkSize(name: string, size: number): void {
  if (size > MAX_CLUSTERS) throw new PermanentError(`add-on ${name} is on more than ${MAX_CLUSTERS} clusters`);
}

async function list(reader: HubReader, names: readonly string[]): Promise<Census> {
  const census: Census = new Map(names.map((name) => [name, new Map()]));
  const name = names.length === 1 ? names[0] : undefined;
  for await (const { items } of reader.pages(ManagedClusterAddOns, { name, firstLimit: FIRST_PAGE })) {
    for (const addon of items) {
      addon.metadata.managedFields = undefined;
      delete addon.metadata.annotations?.[hook.key];
      const addons = census.get(addon.metadata.name);
      if (addons && addons.size <= MAX_CLUSTERS) addons.set(addon.metadata.namespace ?? "", addon);
    }
    if (census.values().every(({ size }) => size > MAX_CLUSTERS)) break;
  }
  return census;
}

/** For each fleet step of the batch, its add-on's name once it knows that it will list them. */
function announcements(shared: SharedReader): Promise<Promise<string | undefined>[]> {
  return shared.once("fleet steps", async () => []);
}

/** Tells the batch's other fleet steps of this one. `name` must not settle before what has to be read first. */
export async function announce(shared: SharedReader, name: Promise<string | undefined>): Promise<void> {
  const settled = name.catch(() => undefined);
  (await announcements(shared)).push(settled);
}

async function listTogether(shared: SharedReader): Promise<Census | undefined> {
  const announced = await Promise.all(await announcements(shared));
  const names = [...new Set(announced.filter((name) => name !== undefined))];
  if (names.length < 2) return undefined;
  const all = await shared.list(metadataOf(ClusterManagementAddOns));
  return names.length >= all.length * LEAST_SHARE ? list(shared, names) : undefined;
}

/**
 * The add-ons of one name, by cluster. To find them a hub may decode those of every name, so the steps that a resync
 * or a release puts in one batch share a list.
 */
export async function listAddons(shared: SharedReader, name: string): Promise<Map<string, Addon>> {
  const together = await shared.once("add-ons", () => listTogether(shared));
  const addons = together?.get(name) ?? (await list(shared, [name])).get(name) ?? new Map();
  checkSize(name, addons.size);
  return addons;
}
