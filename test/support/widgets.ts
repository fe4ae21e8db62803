import * as z from "zod";
import { defineController, defineResource, objectSchema, watch } from "../../shared/index.ts";

export const Widgets = defineResource({
  group: "test.hubstep.io",
  versions: ["v1"],
  kind: "Widget",
  plural: "widgets",
  namespaced: false,
  schema: objectSchema.extend({ spec: z.looseObject({ size: z.number().optional() }).optional() }),
});

/** A controller whose keys are widget names, and which lists its steps. */
export function widgetController(reconcile = async (_step) => undefined, overrides = {}) {
  const steps = [];
  const controller = defineController({
    name: "widgets",
    description: "Records its steps",
    settings: z.strictObject({}),
    resources: [Widgets],
    watches: () => [watch({ resource: Widgets, keys: ({ metadata }) => [metadata.name], ...overrides })],
    permissions: () => [{ resource: Widgets, verbs: ["patch"] }],
    reconcile(step) {
      steps.push({ key: step.key, cause: step.cause, at: Date.now() });
      return reconcile(step);
    },
  });
  return { controller, steps, of: (key) => steps.filter((step) => step.key === key) };
}
