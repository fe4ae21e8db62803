import type { KubeObject } from "../../shared/index.ts";

export const PREFIX = "installer.open-cluster-management.io/";

export const RELEASE_VERSION = `${PREFIX}release-version`;
export const APPLIED_HASH = `${PREFIX}last-applied-configuration`;
export const EDITABLE = `${PREFIX}is-editable`;

/** Settings of the Red Hat product, which have no effect here. */
export const PRODUCT_SETTINGS = [
  "ignore-ocp-version",
  "mce-subscription-spec",
  "mce-clusterextension-spec",
  "oadp-subscription-spec",
  "oadp-clusterextension-spec",
] as const;

const SETTINGS = [
  "pause",
  "resource-adoption-policy",
  "image-repository",
  "image-overrides-configmap",
  "template-override-configmap",
  "probe-timeout-seconds",
  "probe-failure-threshold",
  "probe-success-threshold",
  "default-storage-class",
  "kubeconfig",
  ...PRODUCT_SETTINGS,
] as const;
export type Setting = (typeof SETTINGS)[number];

/** Deprecated keys, by the setting that they stand for. */
export const ALIASES: ReadonlyMap<Setting, string> = new Map([
  ["pause", "mch-pause"],
  ["image-repository", "mch-imageRepository"],
  ["image-overrides-configmap", "mch-imageOverridesCM"],
  ["kubeconfig", "mch-kubeconfig"],
  ["ignore-ocp-version", "ignoreOCPVersion"],
]);

const KNOWN_KEYS = new Set([...SETTINGS.map((name) => PREFIX + name), ...ALIASES.values()]);
/** Kubernetes reserves these prefixes for its own programs. */
const SYSTEM_KEY = /^([^/]+\.)?(kubernetes|k8s)\.io\//;

/** A setting's effective value: that of its current key, or else of its alias. */
export function setting({ metadata: { annotations = {} } }: KubeObject, name: Setting): string | undefined {
  const alias = ALIASES.get(name);
  return annotations[PREFIX + name] ?? (alias && annotations[alias]);
}

export function isPaused(hub: KubeObject): boolean {
  return setting(hub, "pause")?.toLowerCase() === "true";
}

/** What in a hub's annotations calls for a step: the values of settings, and the presence of the user's own keys. */
export function annotationTriggers(hub: KubeObject): unknown {
  const values = SETTINGS.map((name) =>
    name === "ignore-ocp-version" ? setting(hub, name) !== undefined : setting(hub, name),
  );
  const own = Object.keys(hub.metadata.annotations ?? {}).filter(
    (key) => !KNOWN_KEYS.has(key) && !SYSTEM_KEY.test(key),
  );
  return [values, own.sort()];
}
