import * as z from "zod";
import { type Draft, type Resource, resourceName } from "../shared/hub/resource.ts";
import { isRecord } from "../shared/json.ts";

const OPEN = { "x-kubernetes-preserve-unknown-fields": true };

/** Reduces JSON Schema to the structural subset that CRDs allow. Whatever does not fit is left open. */
function structural(schema: unknown): Record<string, unknown> {
  if (!isRecord(schema) || typeof schema.type !== "string") return OPEN;
  const { type, items, properties, additionalProperties: values } = schema;
  if (type === "array") return { type, items: structural(items) };
  if (type !== "object") return { type };
  if (isRecord(properties)) {
    const fields = Object.entries(properties).map(([name, field]) => [name, structural(field)]);
    return { type, properties: Object.fromEntries(fields), ...OPEN };
  }
  return isRecord(values) && values.type ? { type, additionalProperties: structural(values) } : { type, ...OPEN };
}

/** A CRD for a throwaway hub, from a resource's schema. It checks types, applies no defaults and prunes nothing. */
export function generateCrd(resource: Resource, version = resource.versions[0]): Draft {
  const { group, kind, plural, namespaced } = resource;
  const schema = z.toJSONSchema(resource.schema, { io: "input", unrepresentable: "any" });
  const openAPIV3Schema = structural({ ...schema, properties: { ...schema.properties, metadata: undefined } });
  Object.assign(openAPIV3Schema.properties as object, { metadata: { type: "object" } });
  const subresources = schema.properties?.status ? { status: {} } : undefined;
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: resourceName(resource) },
    spec: {
      group,
      scope: namespaced ? "Namespaced" : "Cluster",
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, subresources, schema: { openAPIV3Schema } }],
    },
  };
}
