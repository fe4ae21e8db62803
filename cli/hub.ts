import type { Command } from "commander";
import type { Config } from "../infra/config.ts";
import { InputError } from "../shared/errors.ts";
import type { Transport } from "../shared/hub/transport.ts";
import { type ConfigFlags, configFrom } from "./config.ts";
import type { LocalRun } from "./local-runs.ts";
import { type StackFlags, withLocal } from "./stack.ts";

export interface HubFlags extends ConfigFlags, StackFlags {
  config?: string;
  kubeconfig?: string;
}

export interface FoundHub {
  server: string;
  transport: Transport;
  /** The `hubstep run` that works on it, if there is one on this machine. */
  run: LocalRun | undefined;
}

export const KUBECONFIG_HELP = "the hub (default: the local run's, or kubectl's if it points at the config file's hub)";

/** The flags that choose a hub. */
export function withHub(command: Command): Command {
  return withLocal(command.option("--kubeconfig <file>", KUBECONFIG_HELP));
}

/** Neither the flags nor the surroundings say which hub is meant. */
export class NoHubError extends InputError {}

/** The hub that the flags name, else the deployment's, else the local run's. Never just kubectl's current context. */
export async function findHub(flags: HubFlags): Promise<FoundHub> {
  const [{ locateHub }, { checkHub }, { httpTransport }] = await Promise.all([
    import("./locate-hub.ts"),
    import("../shared/hub/check.ts"),
    import("../shared/hub/transport.ts"),
  ]);
  const { connection, run } = await locateHub(flags);
  await checkHub(connection);
  return { server: connection.server, transport: httpTransport(connection), run };
}

/** The controllers that the flags name. Where they are silent, those of the local run. */
export function configFor(flags: HubFlags, run: LocalRun | undefined): Promise<Config> {
  if (!run || flags.config !== undefined) return configFrom(flags);
  const controllers = flags.controllers ?? run.controllers.join(",");
  const catalog = flags.catalog ?? (controllers.includes("hub-installer") ? run.catalog : undefined);
  return configFrom({ config: run.config, controllers, catalog });
}
