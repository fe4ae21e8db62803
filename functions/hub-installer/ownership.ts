import { canonicalJson, type KubeObject, sha256 } from "../../shared/index.ts";
import { setting } from "./annotations.ts";
import { DEPLOYMENT, digList, groupKind } from "./manifests.ts";
import { type MultiClusterHub, namespaceOf } from "./resources.ts";

export const NAME_LABEL = "installer.name";
export const NAMESPACE_LABEL = "installer.namespace";
export const FIELD_MANAGER = "multiclusterhub-operator";

export function labelsOf(hub: MultiClusterHub): Record<string, string> {
  return { [NAME_LABEL]: hub.metadata.name, [NAMESPACE_LABEL]: namespaceOf(hub) };
}

/** Why an object is left alone. */
export interface Skip {
  reason: string;
  detail: string;
}

/** Whether the hub may change an object, or why not. */
export function standingOf(object: KubeObject, hub: MultiClusterHub): "ours" | "adoptable" | Skip {
  const { [NAME_LABEL]: name, [NAMESPACE_LABEL]: namespace } = object.metadata.labels ?? {};
  if (name === hub.metadata.name && namespace === namespaceOf(hub)) return "ours";
  if (name !== undefined && namespace !== undefined) {
    return { reason: "OtherHub", detail: `it belongs to the hub ${namespace}/${name}` };
  }
  if (name !== undefined || namespace !== undefined) {
    return {
      reason: "PartlyLabelled",
      detail: `it lacks the label ${name === undefined ? NAME_LABEL : NAMESPACE_LABEL}`,
    };
  }
  if (setting(hub, "resource-adoption-policy") === "Adopt") return "adoptable";
  return { reason: "Unlabelled", detail: "it has no installer labels, and the adoption policy is Strict" };
}

/** The API server's record of the fields that the installer wrote. */
export function ourFields({ metadata }: KubeObject): Record<string, unknown>[] {
  return digList(metadata, "managedFields").filter(({ manager }) => manager === FIELD_MANAGER);
}

export function containerNames(object: { apiVersion: string; kind: string }): unknown[] {
  const containers = groupKind(object) === DEPLOYMENT ? digList(object, "spec", "template", "spec", "containers") : [];
  return containers.map(({ name }) => name).sort();
}

/**
 * Changes when someone else edits or removes a field that we applied, because the API server then takes that field
 * out of our set. So drift shows in metadata alone, whatever the server defaults and other controllers add.
 */
export function fingerprint(object: KubeObject): string {
  const fields = ourFields(object).map(({ operation, fieldsV1 }) => [operation, fieldsV1]);
  return sha256(canonicalJson([fields, containerNames(object)])).slice(0, 16);
}
