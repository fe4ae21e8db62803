import type { SQSClient } from "@aws-sdk/client-sqs";
import { type Command, Option } from "commander";
import type { Send } from "../shared/queues/envelope.ts";
import { withConfigFile } from "./config.ts";
import type { LocalRun } from "./local-runs.ts";

export interface StackFlags {
  config?: string | undefined;
  stack?: string | undefined;
  local?: string | true | undefined;
}

/** A deployed stack or a local run. Queues go by their names in shared/queues/topology.ts. */
export interface FoundStack {
  /** For messages, such as `the stack hubstep in eu-west-1`. */
  description: string;
  controllers: readonly string[];
  queues: readonly string[];
  sqs: SQSClient;
  queueUrl(queue: string): string;
  send: Send;
  /** Present when it is a `hubstep run`. */
  local: LocalRun | undefined;
}

export function withLocal(command: Command): Command {
  return command.addOption(
    new Option("--local [queues]", "a hubstep run on this machine, by the address that it printed").conflicts("stack"),
  );
}

/** The flags that choose a stack. */
export function withStack(command: Command): Command {
  return withLocal(
    withConfigFile(command).option(
      "--stack <name>",
      "a deployed stack (default: the config file's, if that has a hub)",
    ),
  );
}

/** The stack that the flags name. With none: the config file's deployment if it has a `hub`, else the local run. */
export async function findStack(flags: StackFlags): Promise<FoundStack> {
  const [{ findConfigFile, readConfigFile }, { deployedStack, localStack }] = await Promise.all([
    import("../infra/config.ts"),
    import("./stack-queues.ts"),
  ]);
  if (flags.local) return localStack(flags.local === true ? undefined : flags.local);
  const file = findConfigFile(flags.config);
  const config = file === undefined ? undefined : await readConfigFile(file);
  const name = flags.stack ?? (config?.hub && config.name);
  return name ? deployedStack(name, name === config?.name ? config.aws.region : undefined) : localStack();
}
