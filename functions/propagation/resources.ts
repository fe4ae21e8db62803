import * as z from "zod";
import { defineResource, objectSchema, type Resource, stringMap } from "../../shared/index.ts";

const text = z.string().optional();
const texts = z.array(z.string()).optional();

const labelSelectorSchema = z.looseObject({
  matchLabels: stringMap.optional(),
  matchExpressions: z.array(z.looseObject({ key: text, operator: text, values: texts })).optional(),
});
export type LabelSelector = z.infer<typeof labelSelectorSchema>;

const affinityTerm = z.looseObject({ groupByLabelKey: text }).optional();
const purging = z.looseObject({ purgeMode: text, gracePeriodSeconds: z.int().optional() });

/** The fields that a binding takes from its policy. */
const inheritedSchema = z.looseObject({
  placement: z
    .looseObject({
      spreadConstraints: z
        .array(z.looseObject({ spreadByField: text, spreadByLabel: text, minGroups: z.int().optional() }))
        .optional(),
      replicaScheduling: z.looseObject({ replicaSchedulingType: text, replicaDivisionPreference: text }).optional(),
      workloadAffinity: z.looseObject({ affinity: affinityTerm, antiAffinity: affinityTerm }).optional(),
    })
    .optional(),
  propagateDeps: z.boolean().optional(),
  schedulerName: text,
  failover: z
    .looseObject({
      application: purging.extend({ decisionConditions: z.looseObject({}).optional() }).optional(),
      cluster: purging.optional(),
    })
    .optional(),
  conflictResolution: text,
  preserveResourcesOnDeletion: z.boolean().optional(),
  suspension: z
    .looseObject({ dispatching: z.boolean().optional(), dispatchingOnClusters: z.looseObject({}).optional() })
    .optional(),
});
export type Inherited = z.infer<typeof inheritedSchema>;

const selectorSchema = z.looseObject({
  apiVersion: text,
  kind: text,
  namespace: text,
  name: text,
  labelSelector: labelSelectorSchema.optional(),
});
export type ResourceSelector = z.infer<typeof selectorSchema>;

const policySchema = objectSchema.extend({
  spec: inheritedSchema
    .extend({
      resourceSelectors: z.array(selectorSchema).optional(),
      priority: z.int().optional(),
      preemption: text,
      activationPreference: text,
      dependentOverrides: texts,
      schedulePriority: z.looseObject({ priorityClassSource: text, priorityClassName: text }).optional(),
    })
    .optional(),
});
export type PolicyObject = z.infer<typeof policySchema>;

const bindingSpecSchema = inheritedSchema.extend({
  resource: z.looseObject({ apiVersion: text, kind: text, name: text, uid: text, resourceVersion: text }).optional(),
});
export type BindingSpec = z.infer<typeof bindingSpecSchema>;

const bindingSchema = objectSchema.extend({ spec: bindingSpecSchema.optional(), status: z.looseObject({}).optional() });
export type Binding = z.infer<typeof bindingSchema>;

const customizationSchema = objectSchema.extend({
  spec: z
    .looseObject({
      target: z.looseObject({ apiVersion: text, kind: text }).optional(),
      customizations: z.looseObject({}).optional(),
    })
    .optional(),
});

const ruleSchema = z.looseObject({ operations: texts, apiGroups: texts, apiVersions: texts, kinds: texts });
const webhooksSchema = objectSchema.extend({
  webhooks: z.array(z.looseObject({ rules: z.array(ruleSchema).optional() })).optional(),
});

function karmada(api: string, kind: string, namespaced: boolean): Omit<Resource, "schema"> {
  const plural = `${kind.toLowerCase().replace(/y$/, "ie")}s`;
  return { group: `${api}.karmada.io`, versions: [api === "work" ? "v1alpha2" : "v1alpha1"], kind, plural, namespaced };
}

export const Policies = defineResource({ ...karmada("policy", "PropagationPolicy", true), schema: policySchema });
export const ClusterPolicies = defineResource({
  ...karmada("policy", "ClusterPropagationPolicy", false),
  schema: policySchema,
});
export const Bindings = defineResource({ ...karmada("work", "ResourceBinding", true), schema: bindingSchema });
export const ClusterBindings = defineResource({
  ...karmada("work", "ClusterResourceBinding", false),
  schema: bindingSchema,
});
export const Overrides = defineResource(karmada("policy", "OverridePolicy", true));
export const ClusterOverrides = defineResource(karmada("policy", "ClusterOverridePolicy", false));
export const Customizations = defineResource({
  ...karmada("config", "ResourceInterpreterCustomization", false),
  schema: customizationSchema,
});
export const InterpreterWebhooks = defineResource({
  ...karmada("config", "ResourceInterpreterWebhookConfiguration", false),
  schema: webhooksSchema,
});
export const PriorityClasses = defineResource({
  group: "scheduling.k8s.io",
  versions: ["v1"],
  kind: "PriorityClass",
  plural: "priorityclasses",
  namespaced: false,
  schema: objectSchema.extend({ value: z.int() }),
});

/** The kind of policy that lives in a namespace, or in none. */
export function policiesIn(namespace: string | undefined): Resource<PolicyObject> {
  return namespace ? Policies : ClusterPolicies;
}

/** The kind of binding that a template in this namespace, or in none, gets. */
export function bindingsIn(namespace: string | undefined): Resource<Binding> {
  return namespace ? Bindings : ClusterBindings;
}
