import type { Config } from "../infra/config.ts";
import { secretName } from "../shared/aws/names.ts";
import { secretsManagerStore, type TokenStore } from "../shared/aws/token-store.ts";
import { InputError } from "../shared/errors.ts";
import type { FoundStack } from "./stack.ts";

export type DeployedConfig = Config & { hub: NonNullable<Config["hub"]> };

export function requireHub({ hub, ...config }: Config): DeployedConfig {
  if (hub) return { ...config, hub };
  throw new InputError(
    config.file ? `${config.file}: hub: required for a deployment` : "there is no hubstep.yaml here: give --config",
  );
}

export function tokenStoreOf({ name, hub, aws }: DeployedConfig): TokenStore {
  return secretsManagerStore(hub.server, (role) => secretName(name, role), aws.region);
}

/** How the stack's controllers differ from the config file's, if they do. */
export function driftOf({ controllers, file }: Config, stack: FoundStack): string | undefined {
  const wanted = controllers
    .map(({ controller }) => controller.name)
    .sort()
    .join(", ");
  const deployed = stack.controllers.toSorted().join(", ");
  return wanted === deployed ? undefined : `${stack.description} runs ${deployed}, but ${file} names ${wanted}`;
}
