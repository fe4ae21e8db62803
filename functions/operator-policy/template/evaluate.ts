import { isRecord } from "../../../shared/index.ts";
import { type Budget, checkSize, TemplateError } from "./limits.ts";
import type { Block, Call, Expression, Node, Pipeline } from "./parser.ts";
import { dictionary, entry, type Functions, integer, isNil, isTruthy, show, sortedKeys, wrongType } from "./values.ts";

/** A last command that makes its field's result a YAML value instead of a string. */
const TYPED = new Set(["toInt", "toBool", "toLiteral", "copyConfigMapData", "copySecretData"]);
/** These take constant time and build nothing, so large arguments cost nothing. */
const ACCESSORS = new Set(["index", "get", "dig", "hasKey", "first", "last"]);

interface Scope {
  variables: Map<string, unknown>;
  outer?: Scope;
}

function scopeOf(name: string, scope: Scope | undefined): Scope {
  if (!scope) throw new TemplateError("undefined variable", name);
  return scope.variables.has(name) ? scope : scopeOf(name, scope.outer);
}

function* iterate(value: unknown): Iterable<[unknown, unknown]> {
  if (Array.isArray(value)) yield* value.entries();
  else if (isRecord(value)) for (const key of sortedKeys(value)) yield [key, value[key]];
  else if (typeof value === "number") for (let index = 0; index < integer(value); index++) yield [index, index];
  else if (!isNil(value)) throw wrongType("a list, map or integer to range over", value);
}

type Jump = "break" | "continue" | undefined;

/** One run of a parsed template. */
export class Evaluation {
  output = "";
  /** Whether something was printed through one of the functions that give typed values. */
  typed = false;
  readonly #functions: Functions;
  readonly #budget: Budget;

  constructor(functions: Functions, budget: Budget) {
    this.#functions = functions;
    this.#budget = budget;
  }

  async run(nodes: readonly Node[], context: unknown): Promise<void> {
    await this.#nodes(nodes, context, { variables: new Map([["$", context]]) });
  }

  async #nodes(nodes: readonly Node[], dot: unknown, outer: Scope): Promise<Jump> {
    const scope = { variables: new Map(), outer };
    this.#budget.spend("steps");
    for (const node of nodes) {
      if (node.type === "text") this.#print(node.text);
      else if (node.type === "action") await this.#action(node.pipeline, dot, scope);
      else {
        const jump = "body" in node ? await this.#block(node, dot, scope) : node.type;
        if (jump) return jump;
      }
    }
    return undefined;
  }

  #print(value: unknown): void {
    // Go prints "<no value>" here, which would end up in a Subscription.
    if (isNil(value)) throw new TemplateError("an action gives no value: check its keys, or pipe it to default");
    this.#budget.weigh(value);
    this.output += show(value);
    checkSize(this.output.length);
  }

  async #action(pipeline: Pipeline, dot: unknown, scope: Scope): Promise<void> {
    const value = await this.#bound(pipeline, dot, scope);
    if (pipeline.variables.length > 0) return;
    const last = pipeline.rest.at(-1) ?? pipeline.first;
    this.typed ||= last.type === "call" && TYPED.has(last.name);
    this.#print(value);
  }

  async #block({ type, pipeline, body, otherwise }: Block, dot: unknown, outer: Scope): Promise<Jump> {
    const scope = { variables: new Map(), outer };
    const value = await this.#bound(pipeline, dot, scope);
    if (type !== "range") {
      return this.#test(value)
        ? this.#nodes(body, type === "with" ? value : dot, scope)
        : this.#nodes(otherwise, dot, scope);
    }
    if (!this.#test(value) && typeof value !== "string") return this.#nodes(otherwise, dot, scope);
    for (const pair of iterate(value)) {
      this.#bind(pipeline, pair.slice(-pipeline.variables.length), scope);
      if ((await this.#nodes(body, pair[1], scope)) === "break") break;
    }
    return undefined;
  }

  /** Testing a map lists its keys, which a loop could repeat on a large one. */
  #test(value: unknown): boolean {
    if (isRecord(value)) this.#budget.spend("characters", 16 * Object.keys(value).length);
    return isTruthy(value);
  }

  #bind({ variables, declares }: Pipeline, values: readonly unknown[], scope: Scope): void {
    for (const [index, name] of variables.entries()) {
      (declares ? scope : scopeOf(name, scope)).variables.set(name, values[index]);
    }
  }

  async #bound(pipeline: Pipeline, dot: unknown, scope: Scope): Promise<unknown> {
    let value = await this.#expression(pipeline.first, dot, scope);
    for (const call of pipeline.rest) {
      value = await this.#expression({ ...call, args: [...call.args, { type: "literal", value }] }, dot, scope);
    }
    this.#bind(pipeline, [value], scope);
    return value;
  }

  async #expression(expression: Expression, dot: unknown, scope: Scope): Promise<unknown> {
    this.#budget.spend("steps");
    switch (expression.type) {
      case "literal":
        return expression.value;
      case "dot":
        return dot;
      case "variable":
        return scopeOf(expression.name, scope).variables.get(expression.name);
      case "group":
        return this.#bound(expression.pipeline, dot, scope);
      case "call":
        return this.#call(expression, dot, scope);
      case "fields":
        this.#budget.spend("steps", expression.names.length);
        return expression.names.reduce(
          (value, name) => entry(dictionary(value), name),
          await this.#expression(expression.of, dot, scope),
        );
    }
  }

  async #call({ name, args }: Call, dot: unknown, scope: Scope): Promise<unknown> {
    const run = this.#functions[name];
    if (!run) throw new TemplateError("unsupported function", name);
    if (args.length < run.length || (args.length > run.length && !run.variadic)) {
      throw new TemplateError(
        `${name} takes ${run.variadic ? "at least " : ""}${run.length} arguments, not ${args.length}`,
      );
    }
    const values: unknown[] = [];
    for (const arg of args) {
      const value = await this.#expression(arg, dot, scope);
      if ((name === "and" || name === "or") && this.#test(value) === (name === "or")) return value;
      values.push(value);
    }
    try {
      if (ACCESSORS.has(name)) return run.apply(this.#budget, values);
      this.#budget.weigh(values);
      const result = await run.apply(this.#budget, values);
      this.#budget.weigh(result);
      return result;
    } catch (error) {
      throw error instanceof TemplateError ? new TemplateError(`${name}: ${error.message}`, error.detail) : error;
    }
  }
}
