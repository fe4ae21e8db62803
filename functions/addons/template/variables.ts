import { InputError, isRecord } from "../../../shared/index.ts";

/** The most text that variables may add to one template. */
export const MAX_EXPANSION = 4 * 1024 * 1024;
export const MAX_DEPTH = 100;

/**
 * A function that copies JSON, replacing `{{NAME}}` in every string and key. Values go in as text, never as JSON, and
 * are not expanded again. Unknown names become empty; an unclosed `{{` stays as it is.
 */
export function substituter(variables: ReadonlyMap<string, string>): (value: unknown) => unknown {
  let added = 0;

  function expand(text: string): string {
    let result = "";
    let position = 0;
    for (;;) {
      const open = text.indexOf("{{", position);
      const close = open < 0 ? -1 : text.indexOf("}}", open + 2);
      if (close < 0) return result + text.slice(position);
      const value = variables.get(text.slice(open + 2, close)) ?? "";
      added += value.length;
      if (added > MAX_EXPANSION) throw new InputError("its variables expand to more than 4 MiB");
      result += text.slice(position, open) + value;
      position = close + 2;
    }
  }

  function copy(value: unknown, depth: number): unknown {
    if (depth > MAX_DEPTH) throw new InputError(`it is nested more than ${MAX_DEPTH} levels deep`);
    if (typeof value === "string") return expand(value);
    if (Array.isArray(value)) return value.map((item) => copy(item, depth + 1));
    if (!isRecord(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [expand(key), copy(field, depth + 1)]));
  }

  return (value) => copy(value, 0);
}
