import { type HubReader, PermanentError, qualifiedName } from "../../../shared/index.ts";
import { type Addon, ManagedClusterAddOns, type Management } from "../api/addon.ts";
import { clustersOf } from "../api/cluster.ts";
import { placementsOf } from "../configs.ts";
import { type DecisionGroup, type DecisionSet, groupOfDecision, readSets } from "../decisions.ts";
import { hook } from "../stored.ts";
import type { Phase } from "./admission.ts";

/** A fleet step reads every add-on of one name, so this bounds its time and memory. */
export const MAX_CLUSTERS = 25_000;

/** Where the last placement that selects a cluster has put it. */
export interface Seat {
  /** An index into the add-on's placements. */
  placement: number;
  group: DecisionGroup;
  /** The decision's qualified name. */
  decision: string;
}

export interface Selection {
  sets: DecisionSet[];
  seats: Map<string, Seat>;
}

export interface Fleet extends Selection {
  /** By cluster. They lack their bulkiest metadata, so they can be patched or deleted but not updated. */
  addons: Map<string, Addon>;
  /** The phases of clusters whose add-ons were left unread, on the word of the tally. */
  tallied?: ReadonlyMap<string, Phase>;
}

function checkSize({ metadata }: Management, size: number): void {
  if (size > MAX_CLUSTERS) throw new PermanentError(`add-on ${metadata.name} is on more than ${MAX_CLUSTERS} clusters`);
}

export async function readSelection(reader: HubReader, management: Management): Promise<Selection> {
  const sets = await readSets(reader, placementsOf(management));
  const seats = new Map<string, Seat>();
  for (const [placement, { decisions }] of sets.entries()) {
    for (const decision of decisions) {
      const seat = { placement, group: groupOfDecision(decision), decision: qualifiedName(decision.metadata) };
      for (const cluster of clustersOf(decision)) seats.set(cluster, seat);
    }
  }
  checkSize(management, seats.size);
  return { sets, seats };
}

/** Reads the decisions last, so that they are as fresh as possible when something is deleted on their word. */
export async function readFleet(reader: HubReader, management: Management): Promise<Fleet> {
  const addons = new Map<string, Addon>();
  for await (const { items } of reader.pages(ManagedClusterAddOns, { name: management.metadata.name })) {
    for (const addon of items) {
      addon.metadata.managedFields = undefined;
      delete addon.metadata.annotations?.[hook.key];
      addons.set(addon.metadata.namespace ?? "", addon);
    }
    checkSize(management, addons.size);
  }
  return { addons, ...(await readSelection(reader, management)) };
}
