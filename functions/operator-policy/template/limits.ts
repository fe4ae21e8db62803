import { isRecord } from "../../../shared/index.ts";

export const LIMITS = {
  /** Characters in one templated field. */
  source: 65_536,
  /** Levels of blocks, parentheses or data. */
  nesting: 64,
  /** Characters in one value or result. */
  value: 4_000_000,
  /** The rest count over all of a policy's templates. */
  steps: 100_000,
  characters: 32_000_000,
  lookups: 50,
} as const;

/** A fault in a template. The message quotes no data; `detail` may, and is withheld once a Secret was read. */
export class TemplateError extends Error {
  override name = "TemplateError";
  readonly detail: string | undefined;

  constructor(message: string, detail?: string) {
    super(message);
    this.detail = detail?.slice(0, 300);
  }
}

export function overLimit(limit: number, unit: string): TemplateError {
  return new TemplateError(`stopped at the limit of ${limit} ${unit}`);
}

/** Call it before building a value that can be much larger than its inputs. */
export function checkSize(size: number): void {
  if (size > LIMITS.value) throw overLimit(LIMITS.value, "characters in one value");
}

export function checkNesting(depth: number): void {
  if (depth > LIMITS.nesting) throw overLimit(LIMITS.nesting, "levels of nesting");
}

/** What a list item or map entry counts for, in characters. */
export const ITEM_SIZE = 16;

/** Roughly a value's printed size. Shared parts count each time, so it stops on cycles and on doubling. */
function sizeOf(root: unknown): number {
  let size = 0;
  const visit = (value: unknown, depth: number): void => {
    size += ITEM_SIZE + (typeof value === "string" ? value.length : 0);
    checkSize(size);
    checkNesting(depth);
    if (Array.isArray(value)) for (const item of value) visit(item, depth + 1);
    if (!isRecord(value)) return;
    for (const key in value) {
      size += key.length;
      visit(value[key], depth + 1);
    }
  };
  visit(root, 0);
  return size;
}

/** The work that one policy's templates have left. It counts rather than times, so verdicts do not depend on load. */
export class Budget {
  readonly #used = { steps: 0, characters: 0, lookups: 0 };

  spend(what: "steps" | "characters" | "lookups", amount = 1): void {
    this.#used[what] += amount;
    if (this.#used[what] > LIMITS[what]) throw overLimit(LIMITS[what], what);
  }

  weigh(value: unknown): void {
    this.spend("characters", sizeOf(value));
  }
}
