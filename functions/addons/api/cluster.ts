import * as z from "zod";
import { conditionSchema, defineResource, findCondition, objectSchema } from "../../../shared/index.ts";
import { CLUSTER_AVAILABLE, CLUSTER_GROUP } from "./names.ts";

const conditions = z.array(conditionSchema).optional();

const clusterSchema = objectSchema.extend({ status: z.looseObject({ conditions }).optional() });
export type Cluster = z.infer<typeof clusterSchema>;

export const ManagedClusters = defineResource({
  group: CLUSTER_GROUP,
  versions: ["v1"],
  kind: "ManagedCluster",
  plural: "managedclusters",
  namespaced: false,
  schema: clusterSchema,
});

/** `True`, `False` or `Unknown`. A cluster that has never reported has none. */
export function availability(cluster: Cluster | undefined): string | undefined {
  return findCondition(cluster?.status?.conditions, CLUSTER_AVAILABLE)?.status;
}

const groupStrategySchema = z.looseObject({
  clustersPerDecisionGroup: z.union([z.number(), z.string()]).optional(),
  decisionGroups: z.array(z.looseObject({})).optional(),
});

const groupStatusSchema = z.looseObject({
  decisionGroupIndex: z.number().optional(),
  decisionGroupName: z.string().optional(),
  decisions: z.array(z.string()).optional(),
  clusterCount: z.number().optional(),
});

const placementSchema = objectSchema.extend({
  spec: z
    .looseObject({ decisionStrategy: z.looseObject({ groupStrategy: groupStrategySchema.optional() }).optional() })
    .optional(),
  status: z
    .looseObject({
      numberOfSelectedClusters: z.number().optional(),
      decisionGroups: z.array(groupStatusSchema).optional(),
      conditions,
    })
    .optional(),
});
export type Placement = z.infer<typeof placementSchema>;

export const Placements = defineResource({
  group: CLUSTER_GROUP,
  versions: ["v1beta1"],
  kind: "Placement",
  plural: "placements",
  namespaced: true,
  schema: placementSchema,
});

const decisionSchema = objectSchema.extend({
  status: z.looseObject({ decisions: z.array(z.looseObject({ clusterName: z.string() })).optional() }).optional(),
});
export type Decision = z.infer<typeof decisionSchema>;

export const PlacementDecisions = defineResource({
  ...Placements,
  kind: "PlacementDecision",
  plural: "placementdecisions",
  schema: decisionSchema,
});

export function clustersOf(decision: Decision): string[] {
  return decision.status?.decisions?.map(({ clusterName }) => clusterName) ?? [];
}
