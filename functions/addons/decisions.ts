import {
  findCondition,
  type HubReader,
  isValidLabel,
  type ObjectName,
  qualifiedName,
  sameJson,
} from "../../shared/index.ts";
import { clustersOf, type Decision, type Placement, PlacementDecisions, Placements } from "./api/cluster.ts";
import { GROUP_INDEX, GROUP_NAME, PLACEMENT, SCHEDULING_DISABLED } from "./api/names.ts";

const DECISION_SIZE = 100;

export interface DecisionGroup {
  index: number;
  name: string;
}

export interface Doubt {
  /** An `unfinished` set is being rewritten. A `broken` one says nothing about who has left. */
  kind: "unfinished" | "broken";
  /** The cause and, where a person must act, what to do. */
  message: string;
}

/** A Placement with its decisions. */
export interface DecisionSet {
  placement: Placement | undefined;
  decisions: Decision[];
  /** Undefined when nothing speaks against the set. That does not prove it complete, unless it is `atomic`. */
  doubt: Doubt | undefined;
  /** One write replaces the whole selection. */
  atomic: boolean;
}

export function groupOfDecision({ metadata: { labels } }: Decision): DecisionGroup {
  return { index: Number(labels?.[GROUP_INDEX] ?? 0), name: labels?.[GROUP_NAME] ?? "" };
}

export function placementOf({ metadata: { namespace, labels } }: Decision): ObjectName {
  return { namespace, name: labels?.[PLACEMENT] ?? "" };
}

/** The decisions of these placements, by each one's qualified name, in one list per namespace. */
export async function readDecisions(
  reader: HubReader,
  placements: readonly ObjectName[],
): Promise<Map<string, Decision[]>> {
  const selectable = placements.filter(({ name }) => name !== "" && isValidLabel(PLACEMENT, name));
  const lists = [...Map.groupBy(selectable, ({ namespace = "" }) => namespace)].map(([namespace, group]) =>
    reader.list(PlacementDecisions, { namespace, labelSelector: `${PLACEMENT} in (${group.map(({ name }) => name)})` }),
  );
  return Map.groupBy((await Promise.all(lists)).flat(), (decision) => qualifiedName(placementOf(decision)));
}

function disagreement({ status }: Placement, decisions: readonly Decision[]): string | undefined {
  const clusters = decisions.flatMap(clustersOf);
  const selected = status?.numberOfSelectedClusters ?? 0;
  if (new Set(clusters).size < clusters.length) return "a cluster is in two of them";
  if (clusters.length !== selected) return "they do not hold as many clusters as its status says";
  if (!status?.decisionGroups?.length) return undefined;
  const names = decisions.map(({ metadata }) => metadata.name).sort();
  const listed = status.decisionGroups.flatMap((group) => group.decisions ?? []).sort();
  if (!sameJson(names, listed)) return "they are not the ones that its status lists";
  const byName = new Map(decisions.map((decision) => [decision.metadata.name, decision]));
  for (const group of status.decisionGroups) {
    const members = (group.decisions ?? []).flatMap((name) => byName.get(name) ?? []);
    const expected = { index: group.decisionGroupIndex ?? 0, name: group.decisionGroupName ?? "" };
    if (!members.every((member) => sameJson(groupOfDecision(member), expected))) return "their group labels are stale";
    if (members.flatMap(clustersOf).length !== (group.clusterCount ?? 0))
      return "a group's size differs from its status";
  }
  return undefined;
}

export function doubtAbout(
  id: ObjectName,
  placement: Placement | undefined,
  decisions: readonly Decision[],
): Doubt | undefined {
  const subject = `Placement ${qualifiedName(id)}`;
  const broken = (cause: string): Doubt => ({ kind: "broken", message: `${subject} ${cause}` });
  if (!placement || placement.metadata.deletionTimestamp) {
    return broken("does not exist or is being deleted. Create it, or remove it from spec.installStrategy.placements");
  }
  const misconfigured = findCondition(placement.status?.conditions, "PlacementMisconfigured");
  if (misconfigured?.status === "True") {
    return broken(`is misconfigured (${misconfigured.message || misconfigured.reason}). Correct its spec`);
  }
  if (placement.metadata.annotations?.[SCHEDULING_DISABLED] === "true") return undefined;
  const { numberOfSelectedClusters, decisionGroups, conditions } = placement.status ?? {};
  if (numberOfSelectedClusters === undefined && !decisionGroups?.length && !conditions?.length) {
    return broken("has no status yet. If that lasts, check the placement controller");
  }
  const cause = disagreement(placement, decisions);
  const message = `The decisions of ${subject} are unfinished: ${cause}. If that lasts, check the placement controller`;
  return cause === undefined ? undefined : { kind: "unfinished", message };
}

function isAtomic(placement: Placement | undefined, decisions: readonly Decision[]): boolean {
  const { decisionGroups = [], clustersPerDecisionGroup = "100%" } =
    placement?.spec?.decisionStrategy?.groupStrategy ?? {};
  const ungrouped = decisionGroups.length === 0 && clustersPerDecisionGroup === "100%";
  const scheduled = placement?.metadata.annotations?.[SCHEDULING_DISABLED] !== "true";
  return scheduled && ungrouped && decisions.length === 1 && decisions.flatMap(clustersOf).length < DECISION_SIZE;
}

/** One set for each placement, in the same order. */
export async function readSets(reader: HubReader, placements: readonly ObjectName[]): Promise<DecisionSet[]> {
  const [all, objects] = await Promise.all([
    readDecisions(reader, placements),
    Promise.all(placements.map((id) => reader.get(Placements, id))),
  ]);
  return placements.map((id, index) => {
    const placement = objects[index];
    const decisions = all.get(qualifiedName(id)) ?? [];
    return {
      placement,
      decisions,
      doubt: doubtAbout(id, placement, decisions),
      atomic: isAtomic(placement, decisions),
    };
  });
}
