import { byBytes, describeObject, isValidLabel } from "../../shared/index.ts";
import { PREFIX, setting } from "./annotations.ts";
import type { Catalog } from "./catalog.ts";
import { FINALIZER, type MultiClusterHub } from "./resources.ts";
import { IMAGE_TEXT } from "./surroundings.ts";

export interface Refusal {
  reason: "SecondHub" | "UnknownComponent" | "InvalidSpec";
  message: string;
}

export function hasFinalizer(hub: MultiClusterHub): boolean {
  return hub.metadata.finalizers?.includes(FINALIZER) ?? false;
}

/** The hub that may install: one that has begun to, or else the oldest. */
export function activeHub(hubs: readonly MultiClusterHub[]): MultiClusterHub | undefined {
  const rank = (hub: MultiClusterHub): string =>
    [
      hasFinalizer(hub) ? 0 : 1,
      hub.metadata.creationTimestamp,
      hub.status?.desiredVersion ? 0 : 1,
      describeObject(hub),
    ].join();
  return hubs
    .filter((hub) => hasFinalizer(hub) || !hub.metadata.deletionTimestamp)
    .sort((a, b) => byBytes(rank(a), rank(b)))[0];
}

export function secondHub(active: MultiClusterHub): Refusal {
  return { reason: "SecondHub", message: `A cluster has one hub, and this one has ${describeObject(active)}.` };
}

function oneOf(field: string, value: string | undefined, allowed: readonly string[]): string[] {
  return !value || allowed.includes(value) ? [] : [`${field} must be ${allowed.join(" or ")}`];
}

function unless(valid: boolean, problem: string): string[] {
  return valid ? [] : [problem];
}

/** Charts write these fields into YAML, often unquoted, so each must be what Kubernetes would accept in its place. */
function invalidFields(hub: MultiClusterHub): string[] {
  const { spec = {} } = hub;
  const isName = (name = ""): boolean => /^[a-z0-9.-]*$/.test(name);
  return [
    ...unless(isValidLabel("name", hub.metadata.name), "metadata.name must be at most 63 characters, to fit a label"),
    ...oneOf("spec.availabilityConfig", spec.availabilityConfig, ["High", "Basic"]),
    ...oneOf("spec.overrides.imagePullPolicy", spec.overrides?.imagePullPolicy, ["Always", "IfNotPresent", "Never"]),
    ...unless(isName(spec.imagePullSecret), "spec.imagePullSecret must be the name of a Secret"),
    ...unless(isName(setting(hub, "default-storage-class")), `${PREFIX}default-storage-class must be a name`),
    ...unless(
      IMAGE_TEXT.test(setting(hub, "image-repository") ?? ""),
      `${PREFIX}image-repository must be a repository`,
    ),
    ...unless(
      Object.entries(spec.nodeSelector ?? {}).every(([key, value]) => isValidLabel(key, value)),
      "spec.nodeSelector must hold valid labels",
    ),
    ...(spec.tolerations ?? []).flatMap(({ key, value, operator = "", effect = "" }, index) =>
      unless(
        isValidLabel(key || "any", value) && /^[A-Za-z]*$/.test(operator + effect),
        `spec.tolerations[${index}] must be a valid toleration`,
      ),
    ),
  ];
}

/** What an admission webhook would reject. `former` names components of earlier catalogues, which are no mistake. */
export function refusalOf(hub: MultiClusterHub, catalog: Catalog, former: readonly string[]): Refusal | undefined {
  const names = catalog.components.map(({ name }) => name);
  const known = new Set([...names, ...former]);
  const unknown = (hub.spec?.overrides?.components ?? []).filter(({ name }) => !known.has(name));
  if (unknown.length > 0) {
    const listed = unknown.map(({ name }) => JSON.stringify(name)).join(", ");
    const message = `The catalogue has no component ${listed}. It has ${names.join(", ") || "none"}.`;
    return { reason: "UnknownComponent", message };
  }
  const invalid = invalidFields(hub);
  return invalid.length > 0 ? { reason: "InvalidSpec", message: `${invalid.join("; ")}.` } : undefined;
}
