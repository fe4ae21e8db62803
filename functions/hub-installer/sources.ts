import { canonicalJson, groupOf, type HubReader, sha256 } from "../../shared/index.ts";
import { RELEASE_VERSION } from "./annotations.ts";
import type { Catalog, Component, Folder } from "./catalog.ts";
import { type RenderInputs, render, renderAfresh } from "./helm.ts";
import { groupKind, type Manifest } from "./manifests.ts";
import { labelsOf } from "./ownership.ts";
import { InternalHubComponents, type MultiClusterHub, namespaceOf } from "./resources.ts";
import {
  isInstalled,
  NETWORK_POLICY,
  normalise,
  overrideEnvironment,
  pointConversionWebhook,
  restoreTolerationText,
  stamp,
} from "./shape.ts";
import { type Surroundings, tolerationsOf, valuesFor, wantsNetworkPolicies } from "./values.ts";

/** Names that no component can have. */
export const CRDS = "crds/";
export const ROLES = "roles/";

/** Raise it when the same inputs come to give other objects, so that hubs render once more. */
const REVISION = 1;

/** Something to install: an enabled component, or one of the catalogue's folders. */
export interface Source {
  name: string;
  /** A hash of everything that its objects depend on. */
  inputs: string;
  manifests(): Promise<Manifest[]>;
  /** For a chart that makes up values, such as passwords: a second render, which shows which they are. */
  again?: (() => Promise<Manifest[]>) | undefined;
}

export interface SourceContext {
  reader: HubReader;
  hub: MultiClusterHub;
  catalog: Catalog;
  helm: string;
  surroundings: Surroundings;
}

function hashOf(hub: MultiClusterHub, ...inputs: unknown[]): string {
  return sha256(canonicalJson([REVISION, labelsOf(hub), inputs])).slice(0, 16);
}

function finish(hub: MultiClusterHub, manifests: Manifest[], adjust: (manifest: Manifest) => void): Manifest[] {
  for (const manifest of manifests) {
    normalise(manifest);
    adjust(manifest);
    stamp(manifest, labelsOf(hub));
  }
  return manifests;
}

function folderSource(name: string, folder: Folder, hub: MultiClusterHub): Source {
  return {
    name,
    inputs: hashOf(hub, folder.digest),
    manifests: async () => finish(hub, folder.read(), (each) => pointConversionWebhook(each, namespaceOf(hub))),
  };
}

/** Only what a chart asks about is an input, so that an unrelated new CRD renders nothing again. */
async function capabilities(reader: HubReader, chart: Component): Promise<Partial<RenderInputs>> {
  const served = await Promise.all(
    chart.apis.map(async (api) => {
      const [group, version, kind] = api.split("/");
      const apiVersion = `${group}/${version}`;
      if (!(await reader.apiVersions(groupOf(apiVersion))).includes(apiVersion)) return [];
      return !kind || (await reader.resolve(apiVersion, kind)) ? [api] : [];
    }),
  );
  return { apiVersions: served.flat(), kubeVersion: chart.usesKubeVersion ? await reader.serverVersion() : undefined };
}

function bare(apiVersion: string, kind: string, name: string): Manifest {
  return { apiVersion, kind, metadata: { name, namespace: undefined, labels: {}, annotations: {} } };
}

async function chartSource(chart: Component, context: SourceContext): Promise<Source> {
  const { reader, hub, catalog, helm, surroundings } = context;
  const { name, digest, namespaces } = chart;
  const inputs = {
    namespace: namespaceOf(hub),
    values: valuesFor(hub, surroundings),
    ...(await capabilities(reader, chart)),
  };
  const config = hub.spec?.overrides?.components?.find((each) => each.name === name);
  const overrides = config?.configOverrides?.deployments ?? [];
  const isWanted = (manifest: Manifest): boolean =>
    isInstalled(manifest) && (wantsNetworkPolicies(hub) || groupKind(manifest) !== NETWORK_POLICY);
  async function manifests(renderer: typeof render): Promise<Manifest[]> {
    const all = [
      { ...bare(`${InternalHubComponents.group}/v1`, InternalHubComponents.kind, name), spec: {} },
      ...namespaces.map((namespace) => bare("v1", "Namespace", namespace)),
      ...(await renderer(helm, chart, inputs)).filter(isWanted),
    ];
    return finish(hub, all, (manifest) => {
      manifest.metadata.annotations[RELEASE_VERSION] = catalog.version;
      overrideEnvironment(manifest, overrides);
      restoreTolerationText(manifest, tolerationsOf(hub));
    });
  }
  return {
    name,
    inputs: hashOf(hub, digest, namespaces, inputs, overrides),
    manifests: () => manifests(render),
    again: chart.random ? () => manifests(renderAfresh) : undefined,
  };
}

/** What the hub asks for, in the order of installation. */
export async function sourcesOf(context: SourceContext): Promise<Source[]> {
  const { hub, catalog } = context;
  const enabled = new Set(hub.spec?.overrides?.components?.filter((each) => each.enabled).map(({ name }) => name));
  const charts = catalog.components.filter(({ name }) => enabled.has(name));
  return [
    folderSource(CRDS, catalog.crds, hub),
    folderSource(ROLES, catalog.roles, hub),
    ...(await Promise.all(charts.map((chart) => chartSource(chart, context)))),
  ];
}
