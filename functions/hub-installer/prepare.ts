import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { conventionalPlural, describeIssues, InputError, readYamlFile } from "../../shared/index.ts";
import { type Component, readCatalog } from "./catalog.ts";
import { renderAfresh } from "./helm.ts";
import { crdSchema, definedBy, distinctKinds } from "./kinds.ts";
import { groupKind, type Manifest } from "./manifests.ts";
import { type Kind, type Settings, withEnvironment } from "./settings.ts";
import { isInstalled } from "./shape.ts";
import { valuesFor } from "./values.ts";

const present = z.union([z.string().min(1), z.number()], "is required");
const chartSchema = z.looseObject({ name: present, version: present });

export function locate(assets: Readonly<Record<string, string>>): { root: string; helm: string } {
  const { catalog: root, helm } = assets;
  if (root && helm) return { root, helm };
  throw new InputError(
    "hub-installer needs a catalogue: pass --catalog DIR, or set controllers.hub-installer.catalog in the config file",
  );
}

/** What a chart renders for a hub with no settings. A chart may need more than that, so a failure is no fault yet. */
async function probe(helm: string, chart: Component, version: string, settings: Settings): Promise<Manifest[]> {
  const namespace = "open-cluster-management";
  const hub = { apiVersion: "", kind: "", metadata: { name: "", namespace, uid: "", resourceVersion: "" } };
  const values = valuesFor(hub, { ...settings, version, storageClass: undefined });
  try {
    return (await renderAfresh(helm, chart, { namespace, values, apiVersions: chart.apis })).filter(isInstalled);
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

/** Checks the catalogue, and adds to the settings every kind that it can install. */
export async function prepare(given: Settings, assets: Readonly<Record<string, string>>): Promise<Settings> {
  const { root, helm } = locate(assets);
  if (!existsSync(root)) throw new InputError(`the catalogue ${root} does not exist`);
  const settings = withEnvironment(given, process.env);
  const { version, digest, components, crds, roles } = await readCatalog(root);
  for (const { directory } of components) await readYamlFile(join(directory, "Chart.yaml"), chartSchema);
  const definitions = crds.read();
  for (const crd of definitions) {
    const { error } = crdSchema.safeParse(crd);
    if (error) throw new InputError(`${join(root, "crds")}: ${crd.metadata.name}: ${describeIssues(error)}`);
  }
  const rendered = await Promise.all(components.map((chart) => probe(helm, chart, version, settings)));
  const manifests = [...definitions, ...roles.read(), ...rendered.flat()];
  const defined = definedBy(manifests);
  const found = [
    ...manifests,
    ...components.flatMap(({ kinds }) => kinds),
    ...(components.some(({ namespaces }) => namespaces.length > 0) ? [{ apiVersion: "v1", kind: "Namespace" }] : []),
  ].map(({ apiVersion, kind }): Kind => {
    const plural = defined.get(groupKind({ apiVersion, kind }))?.plural;
    return { apiVersion, kind, ...(plural && plural !== conventionalPlural(kind) && { plural }) };
  });
  return { ...settings, catalogDigest: digest, kinds: distinctKinds([...settings.kinds, ...found]) };
}
