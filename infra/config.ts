import { X509Certificate } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { BUILT_IN, loadController } from "../functions/controllers.ts";
import { type ConfigFile, configSchema } from "../shared/config/schema.ts";
import { type Asset, type Configured, configure } from "../shared/controller.ts";
import { InputError, messageOf } from "../shared/errors.ts";
import { isRecord } from "../shared/json.ts";
import { checkSource, fieldName, openYamlFile, readYamlFile, type Source } from "../shared/yaml.ts";
import { checkPlainSettings, importController } from "./declaration.ts";
import { ownModule } from "./own-module.ts";

export const DEFAULT_CONFIG_FILE = "hubstep.yaml";

export interface ConfigOptions {
  /** The config file. Paths in it are relative to it. */
  file?: string | undefined;
  /** The same content as an object, in place of a file. */
  values?: object | undefined;
  /** More files whose default export is a controller. */
  modules?: readonly string[] | undefined;
  /** Use these controllers, whichever the file names. */
  only?: readonly string[] | undefined;
  /** Settings that override the file's, by controller. */
  overrides?: Readonly<Record<string, object>> | undefined;
}

export interface LoadedController extends Configured {
  /** The file whose default export it is. */
  module: string;
  /** Its declared assets, with absolute directories. */
  declaredAssets: Readonly<Record<string, Asset>>;
}

/** A checked configuration, with its controllers loaded and prepared. */
export interface Config extends Omit<ConfigFile, "controllers" | "modules" | "hub"> {
  file: string | undefined;
  hub: (NonNullable<ConfigFile["hub"]> & { ca: string | undefined }) | undefined;
  controllers: LoadedController[];
}

/** The file that was asked for, else that in `HUBSTEP_CONFIG`, else hubstep.yaml if it is here. */
export function findConfigFile(given?: string): string | undefined {
  return given ?? (process.env.HUBSTEP_CONFIG || (existsSync(DEFAULT_CONFIG_FILE) ? DEFAULT_CONFIG_FILE : undefined));
}

/** The file's own fields, without loading any controller. */
export function readConfigFile(file: string): Promise<ConfigFile> {
  return readYamlFile(file, configSchema);
}

/** Only certificates are kept, so that a private key in the same file reaches no bundle. */
async function readCa(
  { caFile, caData }: NonNullable<ConfigFile["hub"]>,
  base: string,
  { where }: Source,
): Promise<string | undefined> {
  if (caFile === undefined && caData === undefined) return undefined;
  try {
    const text = caFile ? await readFile(resolve(base, caFile), "utf8") : atob(caData ?? "");
    const certificates = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
    if (!certificates) throw new Error("holds no PEM certificate");
    return certificates.map((pem) => new X509Certificate(pem).toString()).join("");
  } catch (error) {
    throw new InputError(`${where(["hub", caFile ? "caFile" : "caData"])}: ${messageOf(error)}`);
  }
}

async function locate(asset: Asset): Promise<string> {
  return (await import("../local/assets.ts")).locateAsset(asset);
}

/** Reads the configuration that `hubstep` and the stack share. Every mistake is an `InputError` of one line. */
export async function loadConfig({
  file,
  values = {},
  modules = [],
  only,
  overrides = {},
}: ConfigOptions = {}): Promise<Config> {
  const source: Source =
    file === undefined ? { value: values, where: (path) => fieldName(["config", ...path]) } : await openYamlFile(file);
  const { controllers: sections, modules: listed, hub, ...rest } = checkSource(source, configSchema);
  const base = resolve(dirname(file ?? "."));
  const paths = new Set([...listed.map((path) => resolve(base, path)), ...modules.map((path) => resolve(path))]);
  const own = Map.groupBy(await Promise.all([...paths].map(importController)), ({ controller }) => controller.name);
  const known = [...new Set([...Object.keys(BUILT_IN), ...own.keys()])];
  for (const name of [...Object.keys(sections ?? {}), ...(only ?? [])]) {
    if (known.includes(name)) continue;
    const place = sections && Object.hasOwn(sections, name) ? `${source.where(["controllers", name])}: ` : "";
    throw new InputError(`${place}unknown controller "${name}": choose from ${known.join(", ")}`);
  }
  const named = [...Object.keys(sections ?? {}), ...own.keys()];
  const names = only ?? (named.length > 0 ? named : ["addons"]);

  async function load(name: string): Promise<LoadedController> {
    const [first, second] = own.get(name) ?? [];
    if (second) throw new InputError(`${first?.module} and ${second.module} both define the controller ${name}`);
    const { controller, module } = first ?? {
      controller: await loadController(name),
      module: ownModule(`functions/${name}/controller`),
    };
    const written = sections?.[name] ?? {};
    const value = isRecord(written) ? { ...written, ...overrides[name] } : written;
    const settings = checkSource(
      { value, where: (path) => source.where(["controllers", name, ...path]) },
      controller.settings,
    );
    const absolute = (asset: Asset): Asset =>
      "directory" in asset ? { ...asset, directory: resolve(base, asset.directory) } : asset;
    const declared = Object.entries(controller.assets?.(settings) ?? {}).map(([key, asset]) => [key, absolute(asset)]);
    const configured = await configure(controller, value, (asset) => locate(absolute(asset)));
    checkPlainSettings(configured);
    return { ...configured, module, declaredAssets: Object.fromEntries(declared) };
  }

  return {
    ...rest,
    file,
    hub: hub && { ...hub, ca: await readCa(hub, base, source) },
    controllers: await Promise.all([...new Set(names)].map(load)),
  };
}
