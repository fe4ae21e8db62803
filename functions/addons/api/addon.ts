import * as z from "zod";
import { conditionSchema, defineResource, objectSchema } from "../../../shared/index.ts";
import { ADDON_GROUP } from "./names.ts";

/** Each schema here accepts both API versions. `versions.ts` hides their differences. */

const text = z.string().optional();
const texts = z.array(z.string()).optional();
const intOrString = z.union([z.number(), z.string()]).optional();

const kindSchema = z.looseObject({ group: text, resource: z.string() });
export type ConfigKind = z.infer<typeof kindSchema>;

const configSchema = kindSchema.extend({ namespace: text, name: z.string() });
export type ConfigName = z.infer<typeof configSchema>;

const hashedSchema = z.looseObject({ namespace: text, name: z.string(), specHash: text });
export type Hashed = z.infer<typeof hashedSchema>;

const referenceSchema = kindSchema.extend({
  desiredConfig: hashedSchema.optional(),
  lastAppliedConfig: hashedSchema.optional(),
  lastKnownGoodConfig: hashedSchema.optional(),
  lastObservedGeneration: z.number().optional(),
});
export type Reference = z.infer<typeof referenceSchema>;

const rolloutSchema = z.looseObject({
  minSuccessTime: text,
  progressDeadline: text,
  maxFailures: intOrString,
  maxConcurrency: intOrString,
  mandatoryDecisionGroups: z.array(z.looseObject({ groupName: text, groupIndex: z.number().optional() })).optional(),
});

const placementStrategySchema = z.looseObject({
  namespace: z.string(),
  name: z.string(),
  configs: z.array(configSchema).optional(),
  rolloutStrategy: z
    .looseObject({
      type: text,
      all: rolloutSchema.optional(),
      progressive: rolloutSchema.optional(),
      progressivePerGroup: rolloutSchema.optional(),
    })
    .optional(),
});
export type PlacementStrategy = z.infer<typeof placementStrategySchema>;

const progressionSchema = z.looseObject({
  namespace: z.string(),
  name: z.string(),
  configReferences: z.array(referenceSchema).optional(),
  conditions: z.array(conditionSchema).optional(),
});
export type Progression = z.infer<typeof progressionSchema>;

const managementSchema = objectSchema.extend({
  spec: z
    .looseObject({
      defaultConfigs: z.array(configSchema).optional(),
      supportedConfigs: z.array(kindSchema.extend({ defaultConfig: hashedSchema.optional() })).optional(),
      installStrategy: z
        .looseObject({ type: text, placements: z.array(placementStrategySchema).optional() })
        .optional(),
    })
    .optional(),
  status: z
    .looseObject({
      defaultConfigReferences: z.array(referenceSchema).optional(),
      defaultconfigReferences: z.array(referenceSchema).optional(),
      installProgressions: z.array(progressionSchema).optional(),
    })
    .optional(),
});
export type Management = z.infer<typeof managementSchema>;

export const subjectSchema = z.looseObject({
  user: text,
  groups: texts,
  organizationUnit: texts,
  organizationUnits: texts,
});

const registrationSchema = z.looseObject({
  type: text,
  kubeClient: z.looseObject({ driver: text, subject: subjectSchema.optional() }).optional(),
  customSigner: z.looseObject({ signerName: text, subject: subjectSchema.optional() }).optional(),
  signerName: text,
  subject: subjectSchema.optional(),
});

const addonStatusSchema = z.looseObject({
  conditions: z.array(conditionSchema).optional(),
  configReferences: z.array(referenceSchema).optional(),
  supportedConfigs: z.array(kindSchema).optional(),
  registrations: z.array(registrationSchema).optional(),
  kubeClientDriver: text,
  namespace: text,
  healthCheck: z.looseObject({ mode: text }).optional(),
});
export type AddonStatus = z.infer<typeof addonStatusSchema>;

const addonSchema = objectSchema.extend({
  spec: z.looseObject({ configs: z.array(configSchema).optional() }).optional(),
  status: addonStatusSchema.optional(),
});
export type Addon = z.infer<typeof addonSchema>;

/** Hubs store v1alpha1, so preferring it spares every request a call to the conversion webhook. */
export const ADDON_API = { group: ADDON_GROUP, versions: ["v1alpha1", "v1beta1"] };

export const ClusterManagementAddOns = defineResource({
  ...ADDON_API,
  kind: "ClusterManagementAddOn",
  plural: "clustermanagementaddons",
  namespaced: false,
  schema: managementSchema,
});

export const ManagedClusterAddOns = defineResource({
  ...ADDON_API,
  kind: "ManagedClusterAddOn",
  plural: "managedclusteraddons",
  namespaced: true,
  schema: addonSchema,
});
