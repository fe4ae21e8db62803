import { resolve } from "node:path";
import type { Command } from "commander";
import type { Config } from "../infra/config.ts";
import { InputError } from "../shared/errors.ts";

export interface ConfigFlags {
  config?: string;
  controllers?: string;
  catalog?: string;
}

export function withConfigFile(command: Command): Command {
  return command.option(
    "--config <file>",
    "the config file (default: $HUBSTEP_CONFIG, else hubstep.yaml if it is here)",
  );
}

/** The flags that override the config file. */
export function withControllers(command: Command): Command {
  return command
    .option("--controllers <list>", "comma-separated controllers (default: those in the config file, else addons)")
    .option("--catalog <dir>", "the catalogue of hub-installer");
}

export function withConfig(command: Command): Command {
  return withControllers(withConfigFile(command));
}

export async function configFrom({ config, controllers, catalog }: ConfigFlags): Promise<Config> {
  const { findConfigFile, loadConfig } = await import("../infra/config.ts");
  const loaded = await loadConfig({
    file: findConfigFile(config),
    only: controllers?.split(",").map((name) => name.trim()),
    overrides: catalog === undefined ? {} : { "hub-installer": { catalog: resolve(catalog) } },
  });
  if (catalog !== undefined && !loaded.controllers.some(({ controller }) => controller.name === "hub-installer")) {
    throw new InputError("--catalog is for hub-installer: add --controllers hub-installer");
  }
  return loaded;
}
