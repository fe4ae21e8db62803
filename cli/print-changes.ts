import { styleText } from "node:util";
import { stringify } from "yaml";
import type { Change, FieldChange, PlannedEvent } from "./rehearsal/changes.ts";
import { Hidden, MASKED } from "./rehearsal/mask.ts";
import { plain } from "./terminal.ts";

/** A longer plan shows only a few examples of each sort of change. */
const SHOWN_IN_FULL = 20;
const EXAMPLES = 2;

const SIGNS = { create: "+", change: "~", replace: "!", delete: "-" } as const;
const COLOURS = { "+": "green", "~": "yellow", "!": "red", "-": "red" } as const;

function line(sign: keyof typeof COLOURS, text: string, indent = ""): string {
  return indent + styleText(COLOURS[sign], `${sign} ${plain(text)}`);
}

function yamlLines(value: unknown): string[] {
  const exact = (_key: unknown, each: unknown): unknown => (JSON.isRawJSON(each) ? BigInt(each.rawJSON) : each);
  return stringify(value, exact, { lineWidth: 0, aliasDuplicateObjects: false }).trimEnd().split("\n");
}

function fieldLines({ path, before, after }: FieldChange): string[] {
  const bothHidden = before instanceof Hidden && after instanceof Hidden;
  const side = (sign: "+" | "-", value: unknown, when: string): string[] => {
    if (value === undefined) return [];
    if (value instanceof Hidden) return [line(sign, `${path}: ${MASKED}${bothHidden ? ` (${when})` : ""}`, "    ")];
    const lines = yamlLines(value);
    const inline = typeof value !== "object" || !value || Object.keys(value).length === 0 || JSON.isRawJSON(value);
    const [first, ...rest] = inline ? [`${path}: ${lines[0]}`, ...lines.slice(1)] : [`${path}:`, ...lines];
    return [first ?? "", ...rest.map((each) => `  ${each}`)].map((each) => line(sign, each, "    "));
  };
  return [...side("-", before, "before"), ...side("+", after, "after")];
}

function changeLines({ action, object, manifest, fields = [] }: Change): string[] {
  // A condition's time changes along with its status, which says it all.
  const telling = fields.filter(({ path }) => !/^status\..*\.lastTransitionTime$/.test(path));
  const shown = telling.length > 0 ? telling : fields;
  const body = manifest ? yamlLines(manifest).map((each) => line("+", each, "    ")) : shown.flatMap(fieldLines);
  return [line(SIGNS[action], `${action} ${object}`), ...body];
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** The diff. Every deletion is listed, however long the plan. */
export function printChanges(changes: readonly Change[], all = false): void {
  const sorts = Map.groupBy(changes, ({ controller, action, kind, fields }) =>
    JSON.stringify([controller, action, kind, fields?.map(({ path }) => path)]),
  );
  for (const sort of sorts.values()) {
    const { action, kind } = sort[0] as Change;
    const whole = all || changes.length <= SHOWN_IN_FULL || action === "delete" || action === "replace";
    const shown = whole ? sort : sort.slice(0, EXAMPLES);
    console.log(shown.flatMap(changeLines).join("\n"));
    if (shown.length === sort.length) continue;
    const rest = `${(sort.length - shown.length).toLocaleString("en")} more of kind ${kind}`;
    console.log(
      line(SIGNS[action], `${action} ${action === "change" ? "the same fields of " : ""}${rest} (--all shows them)`),
    );
  }
}

export function eventLine({ object, reason, message }: PlannedEvent): string {
  return `${reason} on ${object}: ${message}`;
}
