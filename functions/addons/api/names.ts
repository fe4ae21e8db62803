/** The names that Open Cluster Management's other components look for. */

export const ADDON_GROUP = "addon.open-cluster-management.io";
export const CLUSTER_GROUP = "cluster.open-cluster-management.io";
const OCM = "open-cluster-management.io";

export const LIFECYCLE = `${ADDON_GROUP}/lifecycle`;
export const HOSTING_CLUSTER = `${ADDON_GROUP}/hosting-cluster-name`;
export const DELETION_ORPHAN = `${ADDON_GROUP}/deletion-orphan`;
/** Marks a hook's manifest, and is the finalizer that waits for it. */
export const PRE_DELETE = `${ADDON_GROUP}/addon-pre-delete`;
export const LEGACY_PRE_DELETE = `${CLUSTER_GROUP}/addon-pre-delete`;
export const TOKEN_ADDON = `${ADDON_GROUP}/name`;
export const TOKEN_INFRASTRUCTURE = `${ADDON_GROUP}/token-infrastructure`;

export const PLACEMENT = `${CLUSTER_GROUP}/placement`;
export const GROUP_NAME = `${CLUSTER_GROUP}/decision-group-name`;
export const GROUP_INDEX = `${CLUSTER_GROUP}/decision-group-index`;
export const SCHEDULING_DISABLED = `${CLUSTER_GROUP}/experimental-scheduling-disable`;

export const ADDON_NAME = `${OCM}/addon-name`;
export const ADDON_NAMESPACE = `${OCM}/addon-namespace`;
export const TEMPLATE_NAME = `${OCM}/addon-template-name`;
export const CLUSTER_NAME = `${OCM}/cluster-name`;
export const CONFIG_HASHES = `${OCM}/config-spec-hash`;
export const IMAGE_REGISTRIES = `${OCM}/image-registries`;
export const CSR_USER = `${OCM}/csr-user`;

export const CLUSTER_AVAILABLE = "ManagedClusterConditionAvailable";
export const NO_DEFAULT = "__reserved_no_default__";
export const DEFAULT_AGENT_NAMESPACE = "open-cluster-management-agent-addon";
export const KUBE_CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client";

export function deployWorkPrefix(addon: string): string {
  return `addon-${addon}-deploy-`;
}

export function firstWorkName(addon: string): string {
  return `${deployWorkPrefix(addon)}0`;
}

export function hookWorkName(addon: string): string {
  return `addon-${addon}-pre-delete`;
}
