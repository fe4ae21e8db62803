import { CatalogSources, PackageManifests } from "../../functions/operator-policy/resources.ts";
import { Namespaces } from "../../shared/hub/builtin.ts";
import type { Hub } from "../../shared/hub/client.ts";

export interface Package {
  name: string;
  /** The CSV names of each channel, oldest first. The first channel is the default. */
  channels: Record<string, string[]>;
  suggestedNamespace?: string;
  /** Packages that are installed with it. */
  requires?: string[];
  /** The plural of a CRD that it brings. */
  crd?: string;
  /** Deprecation messages, by the name of the package, a channel or a CSV. */
  deprecated?: Record<string, string>;
}

/** The stand-in's one catalog. */
export const CATALOG = { name: "community", namespace: "olm" };

export async function setCatalogState(hub: Hub, lastObservedState: string): Promise<void> {
  await hub.apply(Namespaces, { metadata: { name: CATALOG.namespace } });
  const catalog = await hub.apply(CatalogSources, { metadata: CATALOG, spec: { sourceType: "grpc" } });
  await hub.updateStatus(CatalogSources, { ...catalog, status: { connectionState: { lastObservedState } } });
}

export async function writeManifest(
  hub: Hub,
  { name, channels, suggestedNamespace, deprecated = {} }: Package,
): Promise<void> {
  const deprecation = (of: string): { message: string } | undefined =>
    deprecated[of] ? { message: deprecated[of] } : undefined;
  const annotations = suggestedNamespace
    ? { "operatorframework.io/suggested-namespace": suggestedNamespace }
    : undefined;
  const manifest = await hub.apply(PackageManifests, { metadata: { name, namespace: "default" } });
  const status = {
    packageName: name,
    catalogSource: CATALOG.name,
    catalogSourceNamespace: CATALOG.namespace,
    defaultChannel: Object.keys(channels)[0],
    deprecation: deprecation(name),
    channels: Object.entries(channels).map(([channel, csvs]) => ({
      name: channel,
      currentCSV: csvs.at(-1),
      currentCSVDesc: { annotations },
      deprecation: deprecation(channel),
      entries: csvs.map((csv) => ({ name: csv, deprecation: deprecation(csv) })),
    })),
  };
  await hub.updateStatus(PackageManifests, { ...manifest, status });
}

/** A bundle's properties, as OLM puts them on its CSV and in InstallPlans. */
export function propertiesOf({ name, requires = [] }: Pick<Package, "name" | "requires">): string {
  const required = requires.map((packageName) => ({ type: "olm.package.required", value: { packageName } }));
  return JSON.stringify({ properties: [{ type: "olm.package", value: { packageName: name } }, ...required] });
}
