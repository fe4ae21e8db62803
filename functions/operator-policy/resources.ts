import * as z from "zod";
import {
  conditionSchema,
  Deployments,
  defineResource,
  type KubeObject,
  objectSchema,
  type Resource,
  stringMap,
} from "../../shared/index.ts";

const POLICY = "policy.open-cluster-management.io";
export const DISABLE_TEMPLATES = `${POLICY}/disable-templates`;
export const ENCRYPTION_IV = `${POLICY}/encryption-iv`;
/** Policies overlap only if they agree on these. */
export const CLUSTER_LABELS = [`${POLICY}/cluster-name`, `${POLICY}/cluster-namespace`];
/** On a Subscription: an empty label, and an annotation valued `<policy namespace>.<policy name>`. */
export const MANAGED = `operatorpolicy.${POLICY}/managed`;
/** The UID of the policy that created an object, in case a crash keeps that out of the policy's status. */
export const CREATED_BY = "hubstep.io/created-by-policy";
export const COPIED_FROM = "olm.copiedFrom";
export const PROPERTIES = "operatorframework.io/properties";
export const OPERATOR_LABEL_PREFIX = "operators.coreos.com/";

const text = z.string().optional();
const many = <T extends z.ZodType>(item: T): z.ZodOptional<z.ZodNullable<z.ZodArray<T>>> => z.array(item).nullish();

const relatedSchema = z.looseObject({
  object: z
    .looseObject({
      apiVersion: text,
      kind: text,
      metadata: z.looseObject({ name: text, namespace: text }).optional(),
    })
    .optional(),
  compliant: text,
  reason: text,
  properties: z.looseObject({ uid: text, createdByPolicy: z.boolean().optional() }).optional(),
});
export type Related = z.infer<typeof relatedSchema>;

const policyStatusSchema = z.looseObject({
  compliant: text,
  observedGeneration: z.number().optional(),
  conditions: z.array(conditionSchema).optional(),
  relatedObjects: z.array(relatedSchema).optional(),
  history: z.array(z.looseObject({ lastTimestamp: z.string().nullish(), message: text })).optional(),
  resolvedSubscriptionLabel: text,
  overlappingPolicies: z.array(z.string()).optional(),
  subscriptionInterventionTime: text,
});
export type PolicyStatus = z.infer<typeof policyStatusSchema>;

export const Policies = defineResource({
  group: POLICY,
  versions: ["v1beta1"],
  kind: "OperatorPolicy",
  plural: "operatorpolicies",
  namespaced: true,
  // The spec is checked after its templates are resolved, and its faults belong in its status.
  schema: objectSchema.extend({ spec: z.looseObject({}).optional(), status: policyStatusSchema.optional() }),
});

function olm<T extends KubeObject>(
  kind: string,
  version: string,
  schema: z.ZodType<T>,
  group = "operators.coreos.com",
): Resource<T> {
  return defineResource({
    group,
    versions: [version],
    kind,
    plural: `${kind.toLowerCase()}s`,
    namespaced: true,
    schema,
  });
}

export const OperatorGroups = olm(
  "OperatorGroup",
  "v1",
  objectSchema.extend({ spec: z.looseObject({ targetNamespaces: many(z.string()) }).optional() }),
);

export const Subscriptions = olm(
  "Subscription",
  "v1alpha1",
  objectSchema.extend({
    spec: z
      .looseObject({ name: text, channel: text, source: text, sourceNamespace: text, startingCSV: text })
      .optional(),
    status: z
      .looseObject({
        currentCSV: text,
        installedCSV: text,
        lastUpdated: z.string().nullish(),
        conditions: many(conditionSchema),
      })
      .optional(),
  }),
);

export const InstallPlans = olm(
  "InstallPlan",
  "v1alpha1",
  objectSchema.extend({
    spec: z.looseObject({
      approved: z.boolean().optional(),
      clusterServiceVersionNames: many(z.string()),
      generation: z.number().optional(),
    }),
    status: z
      .looseObject({
        phase: text,
        plan: many(z.looseObject({ resolving: text, status: text })),
        bundleLookups: many(z.looseObject({ identifier: z.string(), properties: text })),
      })
      .optional(),
  }),
);

const strategy = z.looseObject({
  spec: z.looseObject({ deployments: many(z.looseObject({ name: z.string() })) }).optional(),
});

export const Csvs = olm(
  "ClusterServiceVersion",
  "v1alpha1",
  objectSchema.extend({
    spec: z.looseObject({ install: strategy.optional() }).optional(),
    status: z.looseObject({ phase: text, reason: text, message: text }).optional(),
  }),
);

export const CatalogSources = olm(
  "CatalogSource",
  "v1alpha1",
  objectSchema.extend({
    status: z.looseObject({ connectionState: z.looseObject({ lastObservedState: text }).optional() }).optional(),
  }),
);

const deprecation = z.looseObject({ message: text }).nullish();
const channelSchema = z.looseObject({
  name: z.string(),
  currentCSV: text,
  currentCSVDesc: z.looseObject({ annotations: stringMap.nullish() }).optional(),
  entries: many(z.looseObject({ name: z.string(), deprecation })),
  deprecation,
});

/** An aggregated API in real OLM: it cannot be watched, and each catalog may serve an object of the same name. */
export const PackageManifests = olm(
  "PackageManifest",
  "v1",
  objectSchema.extend({
    status: z
      .looseObject({
        catalogSource: text,
        catalogSourceNamespace: text,
        defaultChannel: text,
        channels: many(channelSchema),
        deprecation,
      })
      .optional(),
  }),
  "packages.operators.coreos.com",
);

const deploymentSchema = objectSchema.extend({
  status: z.looseObject({ unavailableReplicas: z.number().optional() }).optional(),
});
export const OperatorDeployments = defineResource<z.infer<typeof deploymentSchema>>({
  ...Deployments,
  schema: deploymentSchema,
});

const CLUSTER = { group: "cluster.open-cluster-management.io", namespaced: false };
export const ManagedClusters = defineResource({
  ...CLUSTER,
  versions: ["v1"],
  kind: "ManagedCluster",
  plural: "managedclusters",
});
export const ClusterClaims = defineResource({
  ...CLUSTER,
  versions: ["v1alpha1"],
  kind: "ClusterClaim",
  plural: "clusterclaims",
});

type ObjectOf<R> = R extends Resource<infer T> ? T : never;
export type Policy = ObjectOf<typeof Policies>;
export type OperatorGroup = ObjectOf<typeof OperatorGroups>;
export type Subscription = ObjectOf<typeof Subscriptions>;
export type InstallPlan = ObjectOf<typeof InstallPlans>;
export type Csv = ObjectOf<typeof Csvs>;
export type PackageManifest = ObjectOf<typeof PackageManifests>;
