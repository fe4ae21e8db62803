import { ConfigMaps, defineController, watch } from "hubstep";
import * as z from "zod";

export default defineController({
  name: "greeter",
  description: "Notes each ConfigMap",
  settings: z.strictObject({}),
  resources: [],
  watches: () => [watch({ resource: ConfigMaps, keys: ({ metadata }) => [metadata.name] })],
  permissions: () => [],
  reconcile: async (step) => step.note(`Hello, ${step.key}.`),
});
