import type { Command } from "commander";
import { InputError } from "../shared/errors.ts";
import { MAX_KEY_LENGTH } from "../shared/keys.ts";
import { findStack, type StackFlags, withStack } from "./stack.ts";
import { plain } from "./terminal.ts";

async function retry(controller: string, keys: string[], flags: StackFlags): Promise<void> {
  if (keys.some((key) => key.length === 0 || key.length > MAX_KEY_LENGTH)) {
    throw new InputError(`a key has 1 to ${MAX_KEY_LENGTH} characters`);
  }
  const [stack, { requireController, sendKey }, { ALL_KEYS }] = await Promise.all([
    findStack(flags),
    import("./stack-queues.ts"),
    import("../shared/queues/message.ts"),
  ]);
  requireController(stack, controller);
  await Promise.all((keys.length > 0 ? keys : [ALL_KEYS]).map((key) => sendKey(stack, controller, key, "retry")));
  const what = keys.length > 1 ? `${keys.length} keys` : (keys[0] ?? "every key");
  console.log(plain(`Sent ${what} of ${controller} to ${stack.description}.`));
}

export function declareRetry(program: Command): void {
  withStack(program.command("retry"))
    .description("reconcile keys now, or all of a controller's")
    .argument("<controller>")
    .argument("[keys...]", "as they appear in logs and dead letters (default: all)")
    .addHelpText(
      "after",
      "\nExamples:\n  hubstep retry addons\n  hubstep retry addons addon/log-shipper/edge-1 --stack fleet-prod",
    )
    .action(retry);
}
