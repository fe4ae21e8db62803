import * as z from "zod";
import { conditionSchema, defineResource, objectSchema } from "../../../shared/index.ts";

const text = z.string().optional();

const identifierSchema = z.looseObject({ group: text, resource: text, namespace: text, name: text });
export type Identifier = z.infer<typeof identifierSchema>;

const manifestConfigSchema = z.looseObject({
  resourceIdentifier: identifierSchema,
  feedbackRules: z.array(z.looseObject({ type: z.string() })).optional(),
});
export type ManifestConfig = z.infer<typeof manifestConfigSchema>;

export const workSpecSchema = z.looseObject({
  workload: z.looseObject({ manifests: z.array(z.looseObject({})).optional() }).optional(),
  manifestConfigs: z.array(manifestConfigSchema).optional(),
  deleteOption: z
    .looseObject({
      propagationPolicy: text,
      selectivelyOrphans: z.looseObject({ orphaningRules: z.array(identifierSchema).optional() }).optional(),
    })
    .optional(),
  executor: z.looseObject({}).optional(),
});
export type WorkSpec = z.infer<typeof workSpecSchema>;

const feedbackSchema = z.looseObject({
  name: z.string(),
  fieldValue: z.looseObject({ integer: z.unknown().optional(), string: text }),
});

const resourceStatusSchema = z.looseObject({
  resourceMeta: identifierSchema,
  statusFeedback: z.looseObject({ values: z.array(feedbackSchema).optional() }).optional(),
});

const workSchema = objectSchema.extend({
  spec: workSpecSchema,
  status: z
    .looseObject({
      conditions: z.array(conditionSchema).optional(),
      resourceStatus: z.looseObject({ manifests: z.array(resourceStatusSchema).optional() }).optional(),
    })
    .optional(),
});
export type Work = z.infer<typeof workSchema>;

export const ManifestWorks = defineResource({
  group: "work.open-cluster-management.io",
  versions: ["v1"],
  kind: "ManifestWork",
  plural: "manifestworks",
  namespaced: true,
  schema: workSchema,
});

export function sameResource(a: Identifier, b: Identifier): boolean {
  return (["group", "resource", "namespace", "name"] as const).every((field) => (a[field] ?? "") === (b[field] ?? ""));
}

/** The values that the agent has reported for one resource of a Work, by name. */
export function feedbackOf(work: Work, identifier: Identifier): Map<string, unknown> {
  const status = work.status?.resourceStatus?.manifests?.find(({ resourceMeta }) =>
    sameResource(resourceMeta, identifier),
  );
  const values = status?.statusFeedback?.values ?? [];
  return new Map(values.map(({ name, fieldValue }) => [name, fieldValue.integer ?? fieldValue.string]));
}
