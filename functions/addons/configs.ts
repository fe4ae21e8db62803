import {
  byBytes,
  findCondition,
  type KubeObject,
  type Resource,
  type SharedReader,
  sameJson,
  sha256,
} from "../../shared/index.ts";
import type {
  Addon,
  ConfigKind,
  ConfigName,
  Hashed,
  Management,
  PlacementStrategy,
  Progression,
  Reference,
} from "./api/addon.ts";
import { AddOnDeploymentConfigs, AddOnTemplates } from "./api/config.ts";
import { LIFECYCLE, NO_DEFAULT } from "./api/names.ts";
import { defaultConfigs, defaultReferencesField, listedKinds } from "./api/versions.ts";
import { rollsOutAtOnce } from "./fleet/strategy.ts";
import { specHash } from "./spec-hash.ts";

/** A config that applies to an add-on. `hash` is empty while the object is missing or nobody has hashed it. */
export interface Config extends ConfigName {
  hash: string;
  generation?: number | undefined;
  /** From the add-on's own `spec.configs`, whose edits bypass the rollout. */
  own?: boolean;
}

/** The configs that the clusters of one placement inherit. Without `placement`: those outside any. */
export interface Level {
  placement: PlacementStrategy | undefined;
  configs: Config[];
  /** Changes whenever `configs` does. */
  revision: string;
}

export interface Levels {
  /** In the order of the spec, unlike `outside.configs`. */
  defaults: Config[];
  outside: Level;
  placements: Level[];
}

export function isManaged({ metadata }: Management): boolean {
  return (metadata.annotations?.[LIFECYCLE] ?? "addon-manager") === "addon-manager";
}

export function usesPlacements(management: Management): boolean {
  return isManaged(management) && management.spec?.installStrategy?.type === "Placements";
}

export function placementsOf(management: Management): PlacementStrategy[] {
  return (usesPlacements(management) && management.spec?.installStrategy?.placements) || [];
}

export function progressionOf(management: Management, placement?: PlacementStrategy): Progression | undefined {
  return management.status?.installProgressions?.find(
    ({ namespace, name }) => namespace === placement?.namespace && name === placement.name,
  );
}

export function isKind({ group, resource }: ConfigKind, kind: Resource): boolean {
  return group === kind.group && resource === kind.plural;
}

export function isTemplateAddon(management: Management): boolean {
  const kinds = [...listedKinds(management), ...placementsOf(management).flatMap(({ configs = [] }) => configs)];
  return kinds.some((kind) => isKind(kind, AddOnTemplates));
}

/** The resource of a config that the manager hashes for template add-ons. */
export function hashedResource(kind: ConfigKind): Resource | undefined {
  return [AddOnTemplates, AddOnDeploymentConfigs].find((resource) => isKind(kind, resource));
}

export function kindId({ group, resource }: ConfigKind): string {
  return group ? `${resource}.${group}` : resource;
}

/** `<resource>[.<group>]/<namespace>/<name>`, as in a Work's hash annotation. */
export function configId(config: ConfigName): string {
  return `${kindId(config)}/${config.namespace ?? ""}/${config.name}`;
}

export function configOf({ group, resource, desiredConfig }: Reference): Config {
  const { namespace, name = "", specHash: hash = "" } = desiredConfig ?? {};
  return { group, resource, namespace, name, hash };
}

export function referenceTo({ group = "", resource, namespace, name, hash }: Config): Reference {
  return { group, resource, desiredConfig: { ...(namespace && { namespace }), name, specHash: hash } };
}

export function sameHashed(a: Hashed | undefined, b: Hashed | undefined): boolean {
  return (["namespace", "name", "specHash"] as const).every((field) => (a?.[field] ?? "") === (b?.[field] ?? ""));
}

/** Whether the cluster has, at some time, run every config that the add-on now desires. */
export function hasApplied({ status }: Addon): boolean {
  return status?.configReferences?.every((each) => sameHashed(each.desiredConfig, each.lastAppliedConfig)) ?? true;
}

export function findReference(references: readonly Reference[] | undefined, config: ConfigName): Reference | undefined {
  const id = configId(config);
  return references?.find((reference) => configId(configOf(reference)) === id);
}

/** Each kind that `upper` lists replaces that kind's whole list. Kinds are sorted; each list keeps its order. */
export function overlay<T extends ConfigName>(lower: readonly T[], upper: readonly T[]): T[] {
  const replaced = new Set(upper.map(kindId));
  const all = [...lower.filter((config) => !replaced.has(kindId(config))), ...upper];
  const distinct = new Map(all.filter(({ name }) => name !== NO_DEFAULT).map((config) => [configId(config), config]));
  return [...distinct.values()].sort(
    (a, b) => byBytes(a.group ?? "", b.group ?? "") || byBytes(a.resource, b.resource),
  );
}

/** A template or deployment config with its hash, read once per batch. */
export function readConfig<T extends KubeObject>(
  reader: SharedReader,
  resource: Resource<T>,
  config: ConfigName,
): Promise<{ object: T; hash: string } | undefined> {
  return reader.once(configId(config), async () => {
    const object = await reader.get(resource, config);
    return object && { object, hash: specHash(object) };
  });
}

/** Hashes the configs that are ours to hash. The others keep what their add-on's own controller has published. */
export function withHashes(
  reader: SharedReader,
  configs: readonly ConfigName[],
  { template, published }: { template: boolean; published: readonly Reference[] },
): Promise<Config[]> {
  const hashed = async (config: ConfigName): Promise<Config> => {
    const resource = template && hashedResource(config);
    if (!resource) return { ...config, hash: findReference(published, config)?.desiredConfig?.specHash ?? "" };
    const live = await readConfig(reader, resource, config);
    return { ...config, hash: live?.hash ?? "", generation: live?.object.metadata.generation };
  };
  return Promise.all(configs.map(hashed));
}

export function resolveLevels(reader: SharedReader, management: Management): Promise<Levels> {
  const { uid, resourceVersion } = management.metadata;
  const template = isTemplateAddon(management);
  const publishedDefaults = management.status?.[defaultReferencesField(management)] ?? [];
  const level = async (placement?: PlacementStrategy): Promise<Level> => {
    const progression = progressionOf(management, placement);
    const published = [...(progression?.configReferences ?? []), ...publishedDefaults].filter(
      ({ desiredConfig }) => desiredConfig?.specHash,
    );
    const names = overlay(defaultConfigs(management), placement?.configs ?? []);
    const configs = await withHashes(reader, names, { template, published });
    const revision = sha256(JSON.stringify(configs.map((config) => [configId(config), config.hash]))).slice(0, 16);
    return { placement, configs, revision };
  };
  return reader.once(`levels ${uid} ${resourceVersion}`, async () => ({
    defaults: await withHashes(reader, defaultConfigs(management), { template, published: publishedDefaults }),
    outside: await level(),
    placements: await Promise.all(placementsOf(management).map(level)),
  }));
}

function withOwn(configs: Config[], addon: Addon | undefined): Config[] {
  const own = addon?.spec?.configs?.map((config) => ({ ...config, hash: "", own: true }));
  return own?.length ? overlay<Config>(configs, own) : configs;
}

/** What an add-on should run at this level. Its own configs are not hashed here. */
export function wantedConfigs(level: Level, addon: Addon | undefined): Config[] {
  return withOwn(level.configs, addon);
}

/** The published configs, with kinds sorted as `overlay` sorts them. */
function publishedConfigs(addon: Addon | undefined): Config[] {
  return overlay([], addon?.status?.configReferences?.map(configOf) ?? []);
}

/** Whether an add-on's published configs name the same objects as this level's. */
export function namesLevel(level: Level, addon: Addon): boolean {
  return sameJson(publishedConfigs(addon).map(configId), wantedConfigs(level, addon).map(configId));
}

function areWanted(configs: readonly Config[], level: Level, addon: Addon): boolean {
  const wanted = wantedConfigs(level, addon);
  const matches = (config: Config, index: number): boolean => {
    const other = configs[index];
    return other !== undefined && configId(other) === configId(config) && (config.own || other.hash === config.hash);
  };
  return configs.length === wanted.length && wanted.every(matches);
}

/** Whether an add-on has been admitted to this level's current configs. */
export function isAdmitted(level: Level, addon: Addon): boolean {
  return areWanted(publishedConfigs(addon), level, addon);
}

/** Whether an add-on has all that it inherits from this level, so that at most its own configs are new. */
export function hasInherited(level: Level, addon: Addon): boolean {
  return areWanted(withOwn(publishedConfigs(addon), addon), level, addon);
}

/**
 * The other levels that an add-on may really belong to, when `level` would change it: those whose configs it runs, and
 * later ones whose progressive rollout it would escape.
 */
export function formerLevels(levels: Levels, level: Level, addon: Addon | undefined): Level[] {
  if (!addon || isAdmitted(level, addon)) return [];
  const configured = Boolean(addon.status?.configReferences?.length);
  if (configured && !namesLevel(level, addon)) return levels.placements.filter((other) => namesLevel(other, addon));
  if (!rollsOutAtOnce(level.placement)) return [];
  const waiting = findCondition(addon.status?.conditions, "Configured")?.status === "False";
  return levels.placements
    .slice(levels.placements.indexOf(level) + 1)
    .filter((other) => !rollsOutAtOnce(other.placement) && (configured ? namesLevel(other, addon) : waiting));
}
