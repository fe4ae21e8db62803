import { type Hub, type HubReader, qualifiedName } from "../../../shared/index.ts";
import type { Addon, Management } from "../api/addon.ts";
import { clustersOf } from "../api/cluster.ts";
import { type Levels, placementsOf } from "../configs.ts";
import { type DecisionGroup, type DecisionSet, groupOfDecision, readSets } from "../decisions.ts";
import type { Phase } from "./admission.ts";
import { checkSize, listAddons } from "./census.ts";

/** An add-on, with the configs that its clusters should have. */
export interface Subject {
  management: Management;
  levels: Levels;
}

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
  /** By cluster. They may lack their bulkiest metadata, so they can be patched or deleted but not updated. */
  addons: Map<string, Addon>;
  /** The phases of clusters whose add-ons were left unread, on the word of the tally. */
  tallied?: ReadonlyMap<string, Phase>;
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
  checkSize(management.metadata.name, seats.size);
  return { sets, seats };
}

/** Reads the decisions last, so that they are as fresh as possible when something is deleted on their word. */
export async function readFleet(hub: Hub, management: Management): Promise<Fleet> {
  const addons = await listAddons(hub.shared, management.metadata.name);
  return { addons, ...(await readSelection(hub, management)) };
}
