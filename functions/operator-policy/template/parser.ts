import { type Delimiters, type Token, tokenize, unquote } from "./lexer.ts";
import { checkNesting, TemplateError } from "./limits.ts";
import { parseNumber } from "./values.ts";

export type Call = { type: "call"; name: string; args: Expression[] };

export type Expression =
  | Call
  | { type: "literal"; value: unknown }
  | { type: "dot" }
  | { type: "variable"; name: string }
  | { type: "fields"; of: Expression; names: string[] }
  | { type: "group"; pipeline: Pipeline };

export interface Pipeline {
  variables: string[];
  /** `:=` rather than `=`. */
  declares: boolean;
  first: Expression;
  /** Each gets the value so far as its last argument. */
  rest: Call[];
}

export type Block = { type: "if" | "with" | "range"; pipeline: Pipeline; body: Node[]; otherwise: Node[] };

export type Node =
  Block | { type: "text"; text: string } | { type: "action"; pipeline: Pipeline } | { type: "break" | "continue" };

const CONSTANTS = new Map<string, unknown>([
  ["true", true],
  ["false", false],
  ["nil", null],
]);

class Parser {
  readonly #tokens: Token[];
  readonly #isFunction: (name: string) => boolean;
  #at = 0;
  #loops = 0;

  constructor(tokens: Token[], isFunction: (name: string) => boolean) {
    this.#tokens = tokens;
    this.#isFunction = isFunction;
  }

  template(): Node[] {
    const nodes = this.#nodes(0);
    if (this.#peek()) throw this.#unexpected();
    return nodes;
  }

  #peek(ahead = 0): Token | undefined {
    return this.#tokens[this.#at + ahead];
  }

  #is(text: string, ahead = 0): boolean {
    const token = this.#peek(ahead);
    return token?.text === text && token.type !== "text";
  }

  #take(text: string): boolean {
    const found = this.#is(text);
    if (found) this.#at++;
    return found;
  }

  #unexpected(): TemplateError {
    const token = this.#peek();
    return token ? new TemplateError("unexpected token", token.text) : new TemplateError("a block has no end");
  }

  #close(): void {
    if (this.#peek()?.type !== "close") throw this.#unexpected();
    this.#at++;
  }

  /** Reads up to the template's end, or into an `end` or `else` action. */
  #nodes(depth: number): Node[] {
    checkNesting(depth);
    const nodes: Node[] = [];
    for (let token = this.#peek(); token; token = this.#peek()) {
      this.#at++;
      if (token.type === "text") nodes.push({ type: "text", text: token.text });
      else if (this.#is("end") || this.#is("else")) break;
      else nodes.push(this.#action(depth));
    }
    return nodes;
  }

  #action(depth: number): Node {
    for (const type of ["if", "with", "range"] as const) if (this.#take(type)) return this.#block(type, depth + 1);
    for (const type of ["break", "continue"] as const) {
      if (!this.#take(type)) continue;
      if (this.#loops === 0) throw new TemplateError(`${type} is outside a range`);
      this.#close();
      return { type };
    }
    for (const keyword of ["define", "template", "block"]) {
      if (this.#is(keyword)) throw new TemplateError(`the ${keyword} action is not supported`);
    }
    const pipeline = this.#pipeline(depth);
    this.#close();
    return { type: "action", pipeline };
  }

  #block(type: Block["type"], depth: number): Block {
    const loop = Number(type === "range");
    const pipeline = this.#pipeline(depth, 1 + loop);
    this.#close();
    this.#loops += loop;
    const body = this.#nodes(depth);
    this.#loops -= loop;
    let otherwise: Node[] = [];
    if (this.#take("else")) {
      if (!loop && this.#take(type)) return { type, pipeline, body, otherwise: [this.#block(type, depth + 1)] };
      this.#close();
      otherwise = this.#nodes(depth);
    }
    if (!this.#take("end")) throw this.#unexpected();
    this.#close();
    return { type, pipeline, body, otherwise };
  }

  #pipeline(depth: number, mostVariables = 1): Pipeline {
    checkNesting(depth);
    const variables: string[] = [];
    let declares = false;
    if (this.#peek()?.type === "variable" && [":=", "=", ","].some((symbol) => this.#is(symbol, 1))) {
      do {
        const token = this.#peek();
        if (token?.type !== "variable" || variables.length === mostVariables) throw this.#unexpected();
        variables.push(token.text);
        this.#at++;
      } while (this.#take(","));
      declares = this.#take(":=");
      if (!declares && !this.#take("=")) throw this.#unexpected();
    }
    const first = this.#command(depth);
    const rest: Call[] = [];
    while (this.#take("|")) {
      const command = this.#command(depth);
      if (command.type !== "call") throw new TemplateError("only a function can follow |");
      rest.push(command);
    }
    return { variables, declares, first, rest };
  }

  #command(depth: number): Expression {
    const head = this.#operand(depth);
    while (this.#peek()?.type !== "close" && !this.#is("|") && !this.#is(")")) {
      if (head.type !== "call" || this.#peek()?.joined) throw this.#unexpected();
      head.args.push(this.#operand(depth));
    }
    return head;
  }

  #operand(depth: number): Expression {
    const bare = this.#peek()?.type === "field";
    const of: Expression = bare ? { type: "dot" } : this.#term(depth);
    const names: string[] = [];
    for (let token = this.#peek(); token?.type === "field"; token = this.#peek()) {
      if (!token.joined && (!bare || names.length > 0)) break;
      names.push(token.text.slice(1));
      this.#at++;
    }
    return names.length > 0 ? { type: "fields", of, names } : of;
  }

  #term(depth: number): Expression {
    if (this.#take(".")) return { type: "dot" };
    if (this.#take("(")) {
      const pipeline = this.#pipeline(depth + 1);
      if (!this.#take(")")) throw this.#unexpected();
      return { type: "group", pipeline };
    }
    const token = this.#peek();
    if (!token || token.type === "symbol" || token.type === "close") throw this.#unexpected();
    this.#at++;
    const { type, text } = token;
    if (type === "string") return { type: "literal", value: unquote(text) };
    if (type === "variable") return { type: "variable", name: text };
    if (type === "number") {
      const value = parseNumber(text);
      if (value === undefined) throw new TemplateError("a number is malformed or too large", text);
      return { type: "literal", value };
    }
    if (CONSTANTS.has(text)) return { type: "literal", value: CONSTANTS.get(text) };
    if (!this.#isFunction(text)) throw new TemplateError("unsupported function", text);
    return { type: "call", name: text, args: [] };
  }
}

/** Parses Go's text/template syntax. An unknown function is refused even where it would never run. */
export function parseTemplate(source: string, delimiters: Delimiters, isFunction: (name: string) => boolean): Node[] {
  return new Parser(tokenize(source, delimiters), isFunction).template();
}
