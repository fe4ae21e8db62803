import type { Command } from "commander";
import { withConfig } from "./config.ts";
import type { Explanation } from "./explanation.ts";
import { configFor, findHub, type HubFlags, withHub } from "./hub.ts";
import { type OutputFlags, plain, printJson, printSection, withOutput } from "./terminal.ts";

interface ExplainFlags extends HubFlags, OutputFlags {
  namespace?: string;
  all?: boolean;
}

async function print(explanation: Explanation, all = false): Promise<void> {
  const { object, exists, paused, steps, unrehearsed, skipped, changes, events, forbidden } = explanation;
  const { count, eventLine, printChanges } = await import("./print-changes.ts");
  console.log(plain(exists ? object : `${object} does not exist.`));
  printSection("Paused: nothing below happens until hubstep resume", paused);
  for (const { controller, key, notes, wakeAt, error } of steps) {
    const lines = [
      ...(error ? [`The step fails: ${error}`] : []),
      ...notes,
      ...(wakeAt ? [`It looks again at ${wakeAt}.`] : []),
    ];
    printSection(`${controller}: ${key}`, lines.length > 0 ? lines : ["The step has nothing to say."], all);
  }
  printSection("Reads that were forbidden, so this may be wrong", forbidden);
  printSection("Events to record", events.map(eventLine), all);
  const subject = steps.length === 1 ? "The next step" : "The next steps";
  if (steps.length === 0) console.log("\nNo step concerns it.");
  else console.log(`\n${subject} would ${changes.length > 0 ? "do this:" : "change nothing."}`);
  printChanges(changes, all);
  if (skipped.length > 0) console.log(plain(`--all also runs ${skipped.join(", ")}, which reads all of its kind.`));
  if (unrehearsed.length === 0) return;
  console.log(
    plain(
      `${count(unrehearsed.length, "more step")} would follow, such as ${unrehearsed[0]}. hubstep plan rehearses them all.`,
    ),
  );
}

async function run(argument: string, flags: ExplainFlags): Promise<void> {
  const [hub, { explain }] = await Promise.all([findHub(flags), import("./explanation.ts")]);
  const { controllers } = await configFor(flags, hub.run);
  const explanation = await explain(hub.transport, controllers, argument, flags);
  const { exists, steps, forbidden } = explanation;
  process.exitCode = forbidden.length > 0 || steps.some(({ error }) => error) ? 2 : Number(!exists);
  if (flags.output === "json") printJson(explanation);
  else await print(explanation, flags.all);
}

export function declareExplain(program: Command): void {
  withOutput(withConfig(withHub(program.command("explain"))))
    .description("say why an object is as it is, what it waits for, and what the next step would do")
    .argument("<KIND/NAME>", "as for kubectl; the object need not exist")
    .option("-n, --namespace <name>", "the object's namespace")
    .option("--all", "also run the steps that sum up a fleet, and cut no list short")
    .addHelpText(
      "after",
      "\nExamples:\n  hubstep explain clustermanagementaddon/log-shipper\n  hubstep explain managedclusteraddon/log-shipper -n edge-1\n  hubstep explain deployment/shop -n retail --controllers propagation\n\nExit codes: 0 explained, 1 explained but the object does not exist, 2 an error or a step that fails.",
    )
    .action(run);
}
