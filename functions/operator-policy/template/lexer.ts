import { LIMITS, overLimit, TemplateError } from "./limits.ts";

export interface Delimiters {
  open: string;
  close: string;
}

export interface Token {
  type: "text" | "open" | "close" | "string" | "number" | "field" | "variable" | "word" | "symbol";
  text: string;
  /** Whether it touches the token before it: `$a.b` is one operand, and `$a .b` two. */
  joined?: boolean;
}

const SPACE = " \t\r\n";
const PATTERNS: readonly [Token["type"], RegExp][] = [
  ["string", /"(?:[^"\\\n]|\\.)*"|`[^`]*`/y],
  ["number", /[+-]?\.?\d(?:[eE][+-]|[\w.])*/y],
  ["field", /\.[\p{L}_][\p{L}\p{N}_]*/uy],
  ["variable", /\$[\p{L}\p{N}_]*/uy],
  ["word", /[\p{L}_][\p{L}\p{N}_]*/uy],
  ["symbol", /:=|[=|(),.]/y],
];

/** Splits a Go template into text and the tokens of its actions. Comments and trim markers are applied here. */
export function tokenize(source: string, { open, close }: Delimiters): Token[] {
  if (source.length > LIMITS.source) throw overLimit(LIMITS.source, "characters in one template");
  const tokens: Token[] = [];
  let at = 0;
  const isSpace = (index: number): boolean => SPACE.includes(source[index] ?? "end");

  function skipSpace(): boolean {
    const from = at;
    while (isSpace(at)) at++;
    return at > from;
  }

  function takeClose(): boolean {
    const trim = isSpace(at - 1) && source.startsWith(`-${close}`, at);
    if (!trim && !source.startsWith(close, at)) return false;
    at += close.length + Number(trim);
    if (trim) skipSpace();
    return true;
  }

  function takeToken(joined: boolean): Token {
    if (at >= source.length) throw new TemplateError(`an action is not closed with ${close}`);
    for (const [type, pattern] of PATTERNS) {
      pattern.lastIndex = at;
      const text = pattern.exec(source)?.[0];
      if (!text) continue;
      at += text.length;
      return { type, text, joined };
    }
    throw new TemplateError(`unexpected or unclosed text at character ${at + 1}`, source.slice(at, at + 20));
  }

  function takeAction(): void {
    skipSpace();
    if (source.startsWith("/*", at)) {
      const end = source.indexOf("*/", at + 2);
      at = end + 2;
      skipSpace();
      if (end < 0 || !takeClose()) throw new TemplateError(`a comment does not end with */${close}`);
      return;
    }
    tokens.push({ type: "open", text: open });
    for (let spaced = true; !takeClose(); spaced = skipSpace()) tokens.push(takeToken(!spaced));
    tokens.push({ type: "close", text: close });
  }

  while (at < source.length) {
    const found = source.indexOf(open, at);
    let end = found < 0 ? source.length : found;
    const inside = end + open.length;
    const trim = source[inside] === "-" && isSpace(inside + 1);
    while (trim && end > at && isSpace(end - 1)) end--;
    if (end > at) tokens.push({ type: "text", text: source.slice(at, end) });
    at = inside + Number(trim);
    if (found >= 0) takeAction();
  }
  return tokens;
}

const ESCAPES: Readonly<Record<string, string>> = {
  a: "\x07",
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
  "\\": "\\",
  '"': '"',
};

/** The value of a string token. */
export function unquote(text: string): string {
  const body = text.slice(1, -1);
  if (text.startsWith("`")) return body.replaceAll("\r", "");
  return body.replace(
    /\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}|[0-3][0-7]{2}|.)/g,
    (all, code) => {
      if (code.length > 1) {
        return String.fromCodePoint(/^\d/.test(code) ? Number.parseInt(code, 8) : Number.parseInt(code.slice(1), 16));
      }
      const character = ESCAPES[code];
      if (!character) throw new TemplateError("a string has an unknown escape", all);
      return character;
    },
  );
}
