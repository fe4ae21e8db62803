import * as z from "zod";
import { defineResource, objectSchema, stringMap } from "../../../shared/index.ts";
import { ADDON_API, subjectSchema } from "./addon.ts";
import { workSpecSchema } from "./work.ts";

/** These schemas add no defaults, because the objects are hashed as the hub serves them. */

const text = z.string().optional();

const permissionSchema = z.looseObject({
  type: z.string(),
  currentCluster: z.looseObject({ clusterRoleName: z.string() }).optional(),
  singleNamespace: z
    .looseObject({ namespace: z.string(), roleRef: z.looseObject({ kind: z.string(), name: z.string() }) })
    .optional(),
});

const signerSchema = z.looseObject({
  signerName: z.string(),
  subject: subjectSchema.optional(),
  signingCA: z.looseObject({ name: z.string(), namespace: text }),
});
export type CustomSigner = z.infer<typeof signerSchema>;

const registrationSchema = z.looseObject({
  type: z.string(),
  kubeClient: z.looseObject({ hubPermissions: z.array(permissionSchema).optional() }).optional(),
  customSigner: signerSchema.optional(),
});

const templateSchema = objectSchema.extend({
  spec: z.looseObject({
    addonName: text,
    agentSpec: workSpecSchema.optional(),
    registration: z.array(registrationSchema).optional(),
  }),
});
export type Template = z.infer<typeof templateSchema>;

export const registriesSchema = z.array(z.looseObject({ source: text, mirror: text }));
export type Registries = z.infer<typeof registriesSchema>;

const deploymentSpecSchema = z.looseObject({
  agentInstallNamespace: text,
  customizedVariables: z.array(z.looseObject({ name: z.string(), value: text })).optional(),
  nodePlacement: z
    .looseObject({ nodeSelector: stringMap.optional(), tolerations: z.array(z.looseObject({})).optional() })
    .optional(),
  registries: registriesSchema.optional(),
  proxyConfig: z.looseObject({ httpProxy: text, httpsProxy: text, noProxy: text, caBundle: text }).optional(),
  resourceRequirements: z.array(z.looseObject({ containerID: z.string(), resources: z.looseObject({}) })).optional(),
});
export type DeploymentSpec = z.infer<typeof deploymentSpecSchema>;

export const AddOnTemplates = defineResource({
  ...ADDON_API,
  kind: "AddOnTemplate",
  plural: "addontemplates",
  namespaced: false,
  schema: templateSchema,
});

export const AddOnDeploymentConfigs = defineResource({
  ...ADDON_API,
  kind: "AddOnDeploymentConfig",
  plural: "addondeploymentconfigs",
  namespaced: true,
  schema: objectSchema.extend({ spec: deploymentSpecSchema.optional() }),
});
