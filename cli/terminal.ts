/** Text from the hub or a file, made safe to print: control and direction characters become visible escapes. */
export function plain(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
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
