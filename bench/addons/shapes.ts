import pMap from "p-map";
import { ManagedClusterAddOns } from "../../functions/addons/api/addon.ts";
import { AddOnDeploymentConfigs } from "../../functions/addons/api/config.ts";
import type { LocalHub } from "../../local/hub.ts";
import type { Shape } from "./workload.ts";

async function configPerCluster({ admin }: LocalHub, name: string, clusters: readonly string[]): Promise<void> {
  const { group, plural: resource } = AddOnDeploymentConfigs;
  const configure = async (namespace: string): Promise<void> => {
    const metadata = { namespace, name };
    await admin.create(AddOnDeploymentConfigs, {
      metadata,
      spec: { customizedVariables: [{ name: "SITE", value: namespace }] },
    });
    await admin.apply(ManagedClusterAddOns, { metadata, spec: { configs: [{ group, resource, ...metadata }] } });
  };
  await pMap(clusters, configure, { concurrency: 8 });
}

const LARGE = {
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "data", namespace: "agents" },
  data: { text: "x".repeat(300 * 1024) },
};

/** Batch sizes and concurrencies to compare with the default. */
const TUNINGS = [
  [10, 2],
  [10, 4],
  [10, 8],
  [5, 4],
] as const;

/** Other workloads than the main one, for a fleet of this size. */
export function shapes(clusters: number): Record<string, Shape[]> {
  const few = Math.ceil(clusters / 5);
  return {
    counted: [{ label: `${clusters} clusters, metered`, clusters, instrument: "counted" }],
    delayed: TUNINGS.map(([batchSize, concurrency]) => ({
      label: `${clusters} clusters, with delays, ${concurrency} batches of ${batchSize}`,
      clusters,
      instrument: "delayed",
      tuning: { batchSize, concurrency },
      join: true,
    })),
    unbatched: [{ label: `${clusters} clusters, batching off`, clusters, tuning: { batchSeconds: 0 }, join: true }],
    placements: [
      {
        label: `${clusters} clusters in placements of 10`,
        clusters,
        placementSize: 10,
        join: true,
        instrument: "counted",
      },
    ],
    large: [{ label: `${few} clusters, 300 KiB template`, clusters: few, template: { extra: [LARGE] }, floor: true }],
    configs: [{ label: `${clusters} clusters, a config each`, clusters, reconfigure: configPerCluster }],
    tenfold: [{ label: `${clusters} clusters, 10 add-ons`, clusters, addons: 10, instrument: "counted", floor: true }],
  };
}
