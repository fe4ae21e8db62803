import type { Finding } from "../shared/controller.ts";
import { describePause } from "../shared/runtime/pauses.ts";
import type { QueueFigures } from "./queue-figures.ts";
import type { Status } from "./survey.ts";
import { section, tableLines } from "./terminal.ts";

const BAR_WIDTH = 20;

function bar({ done, total }: NonNullable<Finding["progress"]>): string {
  const filled = total > 0 ? Math.floor(BAR_WIDTH * Math.min(1, Math.max(0, done / total))) : BAR_WIDTH;
  return `[${"#".repeat(filled).padEnd(BAR_WIDTH, ".")}] ${done}/${total}`;
}

function age(seconds: number | null): string {
  if (seconds === null) return "?";
  return seconds < 120
    ? `${seconds}s`
    : seconds < 7200
      ? `${Math.floor(seconds / 60)}m`
      : `${Math.floor(seconds / 3600)}h`;
}

function cells(queue: QueueFigures | null): string[] {
  if (!queue) return ["-", "-", "-", "-", "-"];
  const { waiting, running, delayed, oldestSeconds, deadLetters } = queue;
  return [waiting, running, delayed, waiting + running > 0 ? age(oldestSeconds) : "-", deadLetters].map(String);
}

function topic(heading: string, findings: readonly Finding[], all: boolean): string[] {
  const rows = findings.map(({ object, progress, message }) => [object, ...(progress ? [bar(progress)] : []), message]);
  return section(heading, tableLines(rows), all);
}

export function statusText({ hub, stack, controllers, relay, pauses, notes, errors }: Status, all = false): string {
  const dead = [...controllers, ...relay].some(({ queue }) => queue?.deadLetters);
  const rows = [
    ["CONTROLLER", "PAUSED", "WAITING", "RUNNING", "DELAYED", "OLDEST", "DEAD LETTERS"],
    ...controllers.map(({ name, paused, queue }) => [name, hub ? (paused ? "yes" : "no") : "?", ...cells(queue)]),
    ...relay.map(({ name, queue }) => [`(${name.replace(".fifo", "")})`, "", ...cells(queue)]),
  ];
  return [
    ...tableLines([...(hub ? [["Hub:", hub]] : []), ...(stack ? [["Stack:", stack]] : [])]),
    "",
    ...tableLines(rows),
    ...section("Pauses", pauses.map(describePause), all),
    ...controllers.flatMap(({ name, findings }) =>
      [...Map.groupBy(findings, (each) => each.topic)].flatMap(([title, some]) =>
        topic(`${name}: ${title}`, some, all),
      ),
    ),
    ...section("Notes", [
      ...(dead ? ["hubstep redrive --dry-run lists the dead letters with their causes."] : []),
      ...notes,
    ]),
    ...section("Errors", errors, all),
  ].join("\n");
}
