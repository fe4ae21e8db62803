import * as z from "zod";
import { conditionSchema, Deployments, defineResource, objectSchema, stringMap } from "../../shared/index.ts";

const GROUP = "operator.open-cluster-management.io";

export const FINALIZER = `finalizer.${GROUP}`;

/** A cluster has one hub, so one key serves them all, and two hubs can never install side by side. */
export const KEY = "hub";

const text = z.string().optional();
const count = z.number().optional();

const containerOverrideSchema = z.looseObject({
  name: z.string(),
  env: z.array(z.looseObject({ name: text, value: text })).optional(),
});
const deploymentOverrideSchema = z.looseObject({
  name: z.string(),
  containers: z.array(containerOverrideSchema).optional(),
});
export type DeploymentOverride = z.infer<typeof deploymentOverrideSchema>;

const componentSchema = z.looseObject({
  name: z.string(),
  enabled: z.boolean().optional(),
  configOverrides: z.looseObject({ deployments: z.array(deploymentOverrideSchema).optional() }).optional(),
});
export type ComponentConfig = z.infer<typeof componentSchema>;

const tolerationSchema = z.looseObject({
  key: text,
  operator: text,
  value: text,
  effect: text,
  tolerationSeconds: count,
});
export type Toleration = z.infer<typeof tolerationSchema>;

const componentStatusSchema = z.looseObject({
  name: text,
  kind: text,
  type: text,
  status: text,
  reason: text,
  message: text,
  lastTransitionTime: z.string().nullish(),
});
export type ComponentStatus = z.infer<typeof componentStatusSchema>;

const hubSchema = objectSchema.extend({
  spec: z
    .looseObject({
      availabilityConfig: text,
      imagePullSecret: text,
      nodeSelector: stringMap.optional(),
      tolerations: z.array(tolerationSchema).optional(),
      overrides: z.looseObject({ imagePullPolicy: text, components: z.array(componentSchema).optional() }).optional(),
      networkPolicies: z.looseObject({ enabled: z.boolean().optional() }).optional(),
    })
    .optional(),
  status: z
    .looseObject({
      phase: text,
      currentVersion: text,
      desiredVersion: text,
      conditions: z.array(conditionSchema).optional(),
      components: z.record(z.string(), componentStatusSchema).optional(),
    })
    .optional(),
});
export type MultiClusterHub = z.infer<typeof hubSchema>;
export type HubStatus = NonNullable<MultiClusterHub["status"]>;

export const MultiClusterHubs = defineResource({
  group: GROUP,
  versions: ["v1"],
  kind: "MultiClusterHub",
  plural: "multiclusterhubs",
  namespaced: true,
  schema: hubSchema,
});

export const InternalHubComponents = defineResource({
  group: GROUP,
  versions: ["v1"],
  kind: "InternalHubComponent",
  plural: "internalhubcomponents",
  namespaced: true,
  schema: objectSchema.extend({ spec: z.looseObject({}).optional() }),
});

export const StorageClasses = defineResource({
  group: "storage.k8s.io",
  versions: ["v1"],
  kind: "StorageClass",
  plural: "storageclasses",
  namespaced: false,
});

export const deploymentSchema = objectSchema.extend({
  status: z
    .looseObject({
      observedGeneration: count,
      replicas: count,
      updatedReplicas: count,
      unavailableReplicas: count,
      conditions: z.array(conditionSchema).optional(),
    })
    .optional(),
});

export const WholeDeployments = defineResource({ ...Deployments, schema: deploymentSchema });

export function namespaceOf(hub: MultiClusterHub): string {
  return hub.metadata.namespace ?? "";
}
