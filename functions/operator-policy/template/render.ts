import { parseYaml } from "./data-functions.ts";
import { Evaluation } from "./evaluate.ts";
import { PURE_FUNCTIONS } from "./functions.ts";
import type { Delimiters } from "./lexer.ts";
import { Budget } from "./limits.ts";
import { parseTemplate } from "./parser.ts";
import type { Functions } from "./values.ts";

export const PLAIN: Delimiters = { open: "{{", close: "}}" };
export const HUB: Delimiters = { open: "{{hub", close: "hub}}" };

export interface RenderOptions {
  delimiters?: Delimiters;
  context?: unknown;
  lookups?: Functions;
  budget?: Budget;
}

/**
 * The value of one templated field. It is a string, whatever characters the data holds, unless the template fills
 * the whole field and asks for a typed value, as `toLiteral` does.
 */
export async function render(source: string, options: RenderOptions = {}): Promise<unknown> {
  const { delimiters = PLAIN, context, lookups, budget = new Budget() } = options;
  const functions = { ...PURE_FUNCTIONS, ...lookups };
  budget.spend("steps", 20);
  const nodes = parseTemplate(source, delimiters, (name) => Object.hasOwn(functions, name));
  const evaluation = new Evaluation(functions, budget);
  await evaluation.run(nodes, context);
  const { output, typed } = evaluation;
  const whole = nodes.every((node) => node.type !== "text" || node.text.trim() === "");
  return typed && whole ? parseYaml(budget, output) : output;
}
