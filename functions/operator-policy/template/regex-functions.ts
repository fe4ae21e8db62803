import { type Matcher, RE2JS } from "re2js";
import { messageOf } from "../../../shared/index.ts";
import { type Budget, checkSize, overLimit, TemplateError } from "./limits.ts";
import { type Functions, integer, text } from "./values.ts";

const LONGEST_PATTERN = 1000;

function compile(pattern: string): RE2JS {
  if (pattern.length > LONGEST_PATTERN) throw overLimit(LONGEST_PATTERN, "characters in a regular expression");
  try {
    return RE2JS.compile(pattern);
  } catch (error) {
    throw new TemplateError("not a regular expression", messageOf(error));
  }
}

/** Each match in turn. One search costs at most the program's size for each character that is left. */
function* matches(budget: Budget, pattern: unknown, value: unknown): Generator<Matcher> {
  const regex = compile(text(pattern));
  const size = regex.programSize();
  budget.spend("steps", 10 + size);
  const matcher = regex.matcher(text(value));
  for (let end = -1; ; end = matcher.end()) {
    budget.spend("steps");
    budget.spend("characters", 4 * size * (text(value).length - end));
    if (!matcher.find()) return;
    // Go ignores an empty match that touches the previous one.
    if (matcher.end() !== end) yield matcher;
  }
}

function group(matcher: Matcher, name: string): string {
  try {
    return matcher.group(/^\d+$/.test(name) ? Number(name) : name) ?? "";
  } catch {
    return "";
  }
}

function replaceAll(found: Iterable<Matcher>, value: string, replacement: (matcher: Matcher) => string): string {
  let result = "";
  let end = 0;
  for (const matcher of found) {
    result += value.slice(end, matcher.start()) + replacement(matcher);
    checkSize(result.length);
    end = matcher.end();
  }
  return result + value.slice(end);
}

/** Go's regular expressions, on an engine that cannot backtrack without end. */
export const REGEX_FUNCTIONS: Functions = {
  regexMatch(pattern, value) {
    return !matches(this, pattern, value).next().done;
  },
  regexFind(pattern, value) {
    const [first] = matches(this, pattern, value);
    return first ? group(first, "0") : "";
  },
  regexFindAll(pattern, value, most) {
    const found = matches(this, pattern, value).map((matcher) => group(matcher, "0"));
    return (integer(most) < 0 ? found : found.take(integer(most))).toArray();
  },
  regexReplaceAll(pattern, value, replacement) {
    return replaceAll(matches(this, pattern, value), text(value), (matcher) => {
      this.weigh(replacement);
      return text(replacement).replace(/\$(?:\$|\{(\w+)\}|(\w+))/g, (all, braced, bare) => {
        const part = all === "$$" ? "$" : group(matcher, braced ?? bare);
        this.spend("steps");
        this.weigh(part);
        return part;
      });
    });
  },
  regexReplaceAllLiteral(pattern, value, replacement) {
    return replaceAll(matches(this, pattern, value), text(value), () => text(replacement));
  },
};
