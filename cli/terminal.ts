import { styleText } from "node:util";
import { type Command, InvalidArgumentError, Option } from "commander";
import { escapeAll } from "../shared/json.ts";

const SECTION_LINES = 10;

/** Text from the hub or a file, made safe to print: control and direction characters become visible escapes. */
export function plain(text: string): string {
  return escapeAll(text, /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu);
}

/** One line on standard error. */
export function tell(message: string): void {
  console.error(`hubstep: ${plain(message.trim().replace(/\s*\n\s*/g, " "))}`);
}

/** Ends the command with one line and exit code 2. `HUBSTEP_DEBUG` adds the stack trace. */
export function fail(error: unknown): never {
  tell(error instanceof Error ? error.message : String(error));
  if (process.env.HUBSTEP_DEBUG) console.error(error);
  process.exit(2);
}

/** Resolves when the user or the system asks this process to stop. */
export function interrupted(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => resolve());
  });
}

/** Rows in aligned columns, as plain text. */
export function tableLines(rows: readonly (readonly string[])[]): string[] {
  const cells = rows.map((row) => row.map(plain));
  const widths: number[] = [];
  for (const row of cells)
    for (const [i, cell] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, Math.min(60, cell.length));
  return cells.map((row) =>
    row
      .map((cell, i) => cell.padEnd(widths[i] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

export function table(rows: readonly (readonly string[])[]): void {
  for (const line of tableLines(rows)) console.log(line);
}

/** A heading and its lines after a blank one, or nothing if there are none. Unless `all` is set, it is cut short. */
export function section(heading: string, lines: readonly string[], all = false): string[] {
  if (lines.length === 0) return [];
  const shown = all ? lines : lines.slice(0, SECTION_LINES);
  const rest = shown.length < lines.length ? [`and ${lines.length - shown.length} more (--all shows them)`] : [];
  return ["", styleText("bold", plain(heading)), ...[...shown, ...rest].map((line) => `  ${plain(line)}`)];
}

export function printSection(...parts: Parameters<typeof section>): void {
  for (const line of section(...parts)) console.log(line);
}

/** Prints JSON on standard output. The escapes of `plain` are JSON's own, so the data stays the same. */
export function printJson(value: unknown): void {
  console.log(JSON.stringify(value, null, 2).split("\n").map(plain).join("\n"));
}

export function withOutput(command: Command): Command {
  return command.addOption(
    new Option("-o, --output <format>", "how to print").choices(["table", "json"]).default("table"),
  );
}

export interface OutputFlags {
  output: "table" | "json";
}

/** Parses a flag's value. */
export function seconds(text: string): number {
  if (!(Number(text) > 0 && Number(text) <= 86_400))
    throw new InvalidArgumentError("Expected a number above zero, and at most 86400.");
  return Number(text);
}
