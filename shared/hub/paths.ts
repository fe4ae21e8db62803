import { apiPath } from "./discovery.ts";
import { HubError } from "./errors.ts";
import type { Resource } from "./resource.ts";

export interface Selection {
  /** All namespaces when absent. */
  namespace?: string | undefined;
  /** Only objects of this name. */
  name?: string | undefined;
  /** Labels that must have these values, or with `true` any value. Safe for users' text. */
  labels?: Readonly<Record<string, string | true>> | undefined;
  /** A selector in Kubernetes syntax, for what `labels` cannot say. The caller validates its parts. */
  labelSelector?: string | undefined;
}

const LABEL_VALUE = /^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$/;
const LABEL_KEY = /^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;

/** Whether Kubernetes would store this label. */
export function isValidLabel(key: string, value = ""): boolean {
  return LABEL_KEY.test(key) && LABEL_VALUE.test(value);
}

/** Whether any object could have this name. Others would address a different path. */
export function isAddressable(name: string | undefined): name is string {
  return name !== undefined && !/^\.{0,2}$|[/%]/.test(name);
}

/** Whether any object could match. */
export function canMatch({ labels = {}, namespace }: Selection): boolean {
  return (
    (namespace === undefined || isAddressable(namespace)) &&
    Object.entries(labels).every(([key, value]) => isValidLabel(key, value === true ? "" : value))
  );
}

function segment(name: string): string {
  if (!isAddressable(name)) throw new HubError(422, "Invalid", `${JSON.stringify(name)} is not a valid name`);
  return encodeURIComponent(name);
}

export function resourcePath(resource: Resource, apiVersion: string, namespace?: string, name?: string): string {
  const scope = resource.namespaced && namespace !== undefined ? `/namespaces/${segment(namespace)}` : "";
  return `${apiPath(apiVersion)}${scope}/${resource.plural}${name === undefined ? "" : `/${segment(name)}`}`;
}

export function selectionQuery({ name, labels = {}, labelSelector }: Selection): URLSearchParams {
  const query = new URLSearchParams();
  const terms = Object.entries(labels).map(([key, value]) => (value === true ? key : `${key}=${value}`));
  if (labelSelector) terms.push(labelSelector);
  if (terms.length > 0) query.set("labelSelector", terms.join(","));
  if (name !== undefined) query.set("fieldSelector", `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`);
  return query;
}

/** The `Accept` header that asks for metadata alone. */
export function metadataOnly(list: boolean): string {
  return `application/json;as=PartialObjectMetadata${list ? "List" : ""};g=meta.k8s.io;v=v1,application/json`;
}
