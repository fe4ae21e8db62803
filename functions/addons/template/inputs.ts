import { InputError, type KubeObject, qualifiedName, type Resource, type SharedReader } from "../../../shared/index.ts";
import type { Addon, Management, Reference } from "../api/addon.ts";
import type { Cluster } from "../api/cluster.ts";
import { AddOnDeploymentConfigs, AddOnTemplates, type Template } from "../api/config.ts";
import { defaultConfigs } from "../api/versions.ts";
import { configOf, isKind, placementsOf, readConfig } from "../configs.ts";
import { type Rendering, render } from "./render.ts";

export interface Referent<T> {
  /** `Kind namespace/name`. */
  label: string;
  object: T | undefined;
  /** Whether the live object is the very one that the add-on was admitted to. */
  admitted: boolean;
}

/** The first reference of a kind, with the object that it names. */
export async function readReferent<T extends KubeObject>(
  reader: SharedReader,
  resource: Resource<T>,
  references: readonly Reference[] | undefined,
): Promise<Referent<T> | undefined> {
  const reference = references?.find((each) => isKind(each, resource));
  if (!reference) return undefined;
  const config = configOf(reference);
  const live = await readConfig(reader, resource, config);
  return {
    label: `${resource.kind} ${qualifiedName(config)}`,
    object: live?.object,
    admitted: live?.hash === config.hash,
  };
}

/** Agents can write the status that names a template, so one that was not just resolved must pass this to be used. */
export function isMeantFor(template: Template, addon: Addon, management: Management | undefined): boolean {
  const inherited = management
    ? [defaultConfigs(management), ...placementsOf(management).map(({ configs }) => configs)]
    : [];
  const listed = [...inherited, addon.spec?.configs].some((configs) =>
    configs?.some((config) => isKind(config, AddOnTemplates) && config.name === template.metadata.name),
  );
  return listed || template.spec.addonName === addon.metadata.name;
}

export interface Output {
  rendering?: Rendering;
  /** Whether `rendering` may be deployed: no config has been edited since the add-on was admitted to it. */
  admitted?: boolean;
  /** Why there is no rendering. */
  problem?: string;
}

/** Renders the template that an add-on's references name. */
export async function renderReferences(
  reader: SharedReader,
  references: readonly Reference[] | undefined,
  { addon, cluster }: { addon: string; cluster: Cluster },
): Promise<Output> {
  const [template, config] = await Promise.all([
    readReferent(reader, AddOnTemplates, references),
    readReferent(reader, AddOnDeploymentConfigs, references),
  ]);
  if (!template) return { problem: "no AddOnTemplate is configured for this cluster" };
  if (!template.object) return { problem: `${template.label} does not exist` };
  if (config && !config.object) return { problem: `${config.label} does not exist` };
  const admitted = template.admitted && (config?.admitted ?? true);
  try {
    const rendering = render({
      addon,
      cluster,
      template: template.object,
      config: config && (config.object?.spec ?? {}),
    });
    return { rendering, admitted };
  } catch (error) {
    if (error instanceof InputError) return admitted ? { problem: error.message } : {};
    throw error;
  }
}
