import { type Setting, setting } from "./annotations.ts";
import { type MultiClusterHub, namespaceOf, type Toleration } from "./resources.ts";
import type { Settings } from "./settings.ts";

/** What a chart's values draw on, besides the hub itself. */
export interface Surroundings extends Pick<Settings, "images" | "templateOverrides" | "proxy"> {
  version: string;
  storageClass: string | undefined;
}

const DEFAULT_TOLERATION = { key: "node-role.kubernetes.io/infra", operator: "Exists", effect: "NoSchedule" };

export function tolerationsOf({ spec }: MultiClusterHub): Toleration[] {
  return spec?.tolerations?.length ? spec.tolerations : [DEFAULT_TOLERATION];
}

export function wantsNetworkPolicies({ spec }: MultiClusterHub): boolean {
  return spec?.networkPolicies?.enabled ?? true;
}

function positiveInteger(hub: MultiClusterHub, name: Setting): number | undefined {
  const text = setting(hub, name) ?? "";
  return /^\+?\d+$/.test(text) && Number(text) > 0 && Number(text) < 2 ** 31 ? Number(text) : undefined;
}

function ifAnySet<T extends object>(fields: T): T | undefined {
  return Object.values(fields).some(Boolean) ? fields : undefined;
}

/** The installer's values. What is not set is left out, since a null would erase the chart's own default. */
export function valuesFor(hub: MultiClusterHub, surroundings: Surroundings): object {
  const { spec = {} } = hub;
  return {
    org: "open-cluster-management",
    global: {
      namespace: namespaceOf(hub),
      pullPolicy: spec.overrides?.imagePullPolicy || "IfNotPresent",
      pullSecret: spec.imagePullSecret || undefined,
      imageRepository: setting(hub, "image-repository") || undefined,
      imageOverrides: surroundings.images,
      templateOverrides: surroundings.templateOverrides,
      storageClassName: surroundings.storageClass,
      networkPolicies: { enabled: wantsNetworkPolicies(hub) },
    },
    hubconfig: {
      replicaCount: spec.availabilityConfig === "Basic" ? 1 : 2,
      nodeSelector: spec.nodeSelector,
      hubVersion: surroundings.version,
      proxyConfigs: ifAnySet({ HTTP_PROXY: "", HTTPS_PROXY: "", NO_PROXY: "", ...surroundings.proxy }),
      probeConfig: ifAnySet({
        timeoutSeconds: positiveInteger(hub, "probe-timeout-seconds"),
        failureThreshold: positiveInteger(hub, "probe-failure-threshold"),
        successThreshold: positiveInteger(hub, "probe-success-threshold"),
      }),
      tolerations: tolerationsOf(hub).map(
        ({ key = "", operator = "", value = "", effect = "", tolerationSeconds }) => ({
          Key: key,
          Operator: operator,
          Value: value,
          Effect: effect,
          TolerationSeconds: tolerationSeconds ?? null,
        }),
      ),
    },
  };
}
