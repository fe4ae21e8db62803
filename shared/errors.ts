import type * as z from "zod";

/** A mistake in what the user gave us. Commands print its message as one line, with no stack trace. */
export class InputError extends Error {
  override name = "InputError";
}

/** Retrying cannot help: the key is dead-lettered at once. Its next event still gets a step. */
export class PermanentError extends Error {
  override name = "PermanentError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A zod failure as one line that names fields and causes, and quotes no values. */
export function describeIssues(error: z.ZodError): string {
  return error.issues
    .slice(0, 5)
    .map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message))
    .join("; ");
}
