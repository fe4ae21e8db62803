import { type Configured, type Controller, configure } from "../shared/controller.ts";
import type { Connection } from "../shared/hub/transport.ts";
import { accountName, accounts, rbacManifests } from "../shared/rbac.ts";
import { locateAsset } from "./assets.ts";
import type { LocalHub } from "./hub.ts";
import { Recorder } from "./recorder.ts";
import { type LocalStack, type StackOptions, startStack } from "./stack.ts";

export interface DeployOptions extends Pick<StackOptions, "tuning" | "clock" | "intercept" | "watchSeconds"> {
  controllers: readonly Controller[];
  /** By controller name, as in the config file. */
  settings?: Readonly<Record<string, unknown>>;
}

export type Deployed = LocalStack & { recorder: Recorder; controllers: Configured[] };

/** Gives controllers their scoped accounts on a throwaway hub, and runs a stack as those accounts. */
export async function deploy(hub: LocalHub, options: DeployOptions): Promise<Deployed> {
  const controllers = await Promise.all(
    options.controllers.map((controller) => configure(controller, options.settings?.[controller.name], locateAsset)),
  );
  const all = accounts(controllers);
  await hub.apply(...rbacManifests(all));
  const connections = new Map<string, Connection>();
  for (const { name } of all) connections.set(name, hub.connect(await hub.token(name)));
  const connect = (role: string): Connection => connections.get(accountName(role)) as Connection;
  const recorder = new Recorder();
  const stack = await startStack({ ...options, controllers, connect, telemetry: recorder });
  return { ...stack, recorder, controllers };
}
