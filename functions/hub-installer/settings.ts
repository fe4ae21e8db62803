import * as z from "zod";
import { stringMap } from "../../shared/index.ts";

export const API_VERSION = /^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9][a-z0-9-]*$/;

const kindSchema = z.strictObject({
  apiVersion: z.string().regex(API_VERSION).describe("Such as apps/v1."),
  kind: z
    .string()
    .regex(/^[A-Za-z][A-Za-z0-9-]*$/)
    .describe("Such as Deployment."),
  plural: z
    .string()
    .regex(/^[a-z][a-z0-9-]*$/)
    .optional()
    .describe("The resource name, if it is irregular."),
});
export type Kind = z.infer<typeof kindSchema>;

export const settingsSchema = z.strictObject({
  catalog: z.string().min(1).optional().describe("The directory that holds catalog.yaml and charts/. Required."),
  images: stringMap.default({}).describe("Images by key. OPERAND_IMAGE_<KEY> variables are added at start-up."),
  templateOverrides: stringMap
    .default({})
    .describe("Template overrides by key. TEMPLATE_OVERRIDE_<KEY> variables are added at start-up."),
  proxy: z
    .strictObject({ HTTP_PROXY: z.string(), HTTPS_PROXY: z.string(), NO_PROXY: z.string() })
    .partial()
    .default({})
    .describe("The proxy that components use, given to charts as hubconfig.proxyConfigs."),
  kinds: z
    .array(kindSchema)
    .default([])
    .describe("Kinds to watch and manage. Those that the catalogue shows are added at start-up."),
  pullSecretNamespaces: z
    .array(z.string().min(1))
    .default([])
    .describe("Namespaces whose Secrets the account may get, to check that a hub's imagePullSecret exists."),
  catalogDigest: z.string().optional().describe("Identifies the catalogue's content. Set at start-up."),
});
export type Settings = z.infer<typeof settingsSchema>;

function prefixed(env: NodeJS.ProcessEnv, prefix: string): [string, string][] {
  return Object.entries(env).flatMap(([name, value]): [string, string][] =>
    name.startsWith(prefix) && value ? [[name.slice(prefix.length).toLowerCase(), value]] : [],
  );
}

/** Copies images and template overrides from the environment, which a deployed function does not inherit. */
export function withEnvironment(settings: Settings, env: NodeJS.ProcessEnv): Settings {
  const operands = prefixed(env, "OPERAND_IMAGE_");
  const images = operands.length > 0 ? operands : prefixed(env, "RELATED_IMAGE_");
  return {
    ...settings,
    images: { ...settings.images, ...Object.fromEntries(images) },
    templateOverrides: { ...settings.templateOverrides, ...Object.fromEntries(prefixed(env, "TEMPLATE_OVERRIDE_")) },
  };
}
