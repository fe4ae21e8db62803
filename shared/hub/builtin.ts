import * as z from "zod";
import { defineResource, objectSchema, type Resource, stringMap } from "./resource.ts";

function v1(group: string, kind: string, namespaced: boolean): Resource {
  return defineResource({ group, versions: ["v1"], kind, plural: `${kind.toLowerCase()}s`, namespaced });
}

const RBAC = "rbac.authorization.k8s.io";
const withData = objectSchema.extend({ data: stringMap.optional() });
const binding = objectSchema.extend({
  roleRef: z.looseObject({ kind: z.string(), name: z.string() }),
  subjects: z.array(z.looseObject({ kind: z.string(), name: z.string(), namespace: z.string().optional() })).optional(),
});

export const Namespaces = v1("", "Namespace", false);
export const Events = v1("", "Event", true);
export const ServiceAccounts = v1("", "ServiceAccount", true);
export const ConfigMaps = defineResource({ ...v1("", "ConfigMap", true), schema: withData });
export const Secrets = defineResource({ ...v1("", "Secret", true), schema: withData });
export const Deployments = v1("apps", "Deployment", true);
export const Roles = v1(RBAC, "Role", true);
export const RoleBindings = defineResource({ ...v1(RBAC, "RoleBinding", true), schema: binding });
export const ClusterRoles = v1(RBAC, "ClusterRole", false);
export const ClusterRoleBindings = defineResource({ ...v1(RBAC, "ClusterRoleBinding", false), schema: binding });
export const CustomResourceDefinitions = v1("apiextensions.k8s.io", "CustomResourceDefinition", false);
