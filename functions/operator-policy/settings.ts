import * as z from "zod";

export const dnsLabel = z
  .string()
  .regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, "must be 1 to 63 lowercase letters, digits and inner hyphens");

const resource = z
  .string()
  .regex(/^[a-z0-9]+(\.[a-z0-9-]+)*$/, "must be <plural>.<group>, such as clusterversions.config.openshift.io")
  .refine((name) => name !== "secrets", "grant Secrets by namespace, with secretNamespaces");

export const settingsSchema = z.strictObject({
  defaultNamespace: dnsLabel.optional().describe("Where an operator goes when neither policy nor package says."),
  historyLength: z.int().min(1).max(100).default(10).describe("How many messages status.history keeps."),
  clusterName: dnsLabel.default("local-cluster").describe("The ManagedCluster that hub templates describe."),
  lookupNamespaces: z
    .array(dnsLabel)
    .default([])
    .describe("Namespaces that the templates of every policy may read, Secrets included."),
  secretNamespaces: z
    .array(dnsLabel)
    .default([])
    .describe("Namespaces whose policies may read the Secrets beside them."),
  lookupResources: z
    .array(resource)
    .default([])
    .describe("More kinds that templates may read, as <plural>.<group>. Cluster-scoped kinds must be listed."),
});
export type Settings = z.infer<typeof settingsSchema>;
