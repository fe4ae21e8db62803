import type { Command } from "commander";
import { withConfig } from "./config.ts";
import { configFor, findHub, type HubFlags, withHub } from "./hub.ts";
import type { Plan } from "./rehearsal/rehearse.ts";
import { type OutputFlags, printJson, printSection, seconds, table, withOutput } from "./terminal.ts";

interface PlanFlags extends HubFlags, OutputFlags {
  all?: boolean;
  ahead?: number;
}

async function print({ changes, events, later, errors, steps }: Plan, paused: string[], all = false): Promise<void> {
  const { count, eventLine, printChanges } = await import("./print-changes.ts");
  printChanges(changes, all);
  printSection("Events to record", events.map(eventLine), all);
  const waits = later.map(({ key, at, notes }) => [`${key} at ${at}.`, ...notes].join(" "));
  printSection("Continues later (--ahead SECONDS rehearses that too)", waits, all);
  printSection("Paused, which this plan disregards", paused, true);
  const problems = errors.map(({ controller, key, message }) => [controller, key, message].filter(Boolean).join(": "));
  printSection("Errors", problems, all);
  const total = (action: string, among = changes): number => among.filter((each) => each.action === action).length;
  const actions = ["create", "change", ...(total("replace") > 0 ? ["replace"] : []), "delete"];
  if (changes.length > 0) {
    const kinds = Map.groupBy(changes, ({ controller, kind }) => `${controller} ${kind}`);
    const rows = [...kinds].map(([id, among]) => [
      ...id.split(" "),
      ...actions.map((each) => String(total(each, among))),
    ]);
    console.log();
    table([["controller", "kind", ...actions].map((each) => each.toUpperCase()), ...rows]);
  }
  const summary = actions.map((action) => `${total(action).toLocaleString("en")} to ${action}`).join(", ");
  const verdict =
    errors.length > 0 ? `The plan is incomplete: ${summary}` : changes.length > 0 ? `Plan: ${summary}` : "No changes";
  const gap = [changes, events, later, paused, errors].some(({ length }) => length > 0) ? "\n" : "";
  console.log(`${gap}${verdict}. Rehearsed ${count(steps, "step")}, and wrote nothing.`);
}

async function plan(flags: PlanFlags): Promise<void> {
  const [hub, { rehearse }, { withProgress }, { describePause, PauseReader }] = await Promise.all([
    findHub(flags),
    import("./rehearsal/rehearse.ts"),
    import("../local/progress.ts"),
    import("../shared/runtime/pauses.ts"),
  ]);
  const { controllers } = await configFor(flags, hub.run);
  const names = controllers.map(({ controller }) => controller.name);
  const { pauses } = (await new PauseReader(hub.transport).read(0)).state;
  const result = await withProgress(`Rehearsing ${names.join(", ")} on ${hub.server}`, (progress) =>
    rehearse(hub.transport, controllers, { progress, aheadMs: (flags.ahead ?? 0) * 1000 }),
  );
  process.exitCode = result.errors.length > 0 ? 2 : Number(result.changes.length > 0);
  if (flags.output === "json") printJson({ controllers: names, ...result, pauses });
  else await print(result, pauses.map(describePause), flags.all);
}

export function declarePlan(program: Command): void {
  withOutput(withConfig(withHub(program.command("plan"))))
    .description("show what the controllers would create, change and delete, using only reads")
    .option("--ahead <seconds>", "also run the timers that are due within this time", seconds)
    .option("--all", "show every change of a long plan")
    .addHelpText(
      "after",
      "\nExamples:\n  hubstep plan --kubeconfig hub.kubeconfig --controllers addons\n  hubstep plan --ahead 120 -o json\n\nExit codes: 0 no change, 1 changes, 2 an error.",
    )
    .action(plan);
}
