/** Runs `work` behind a spinner on standard error, or plain lines where that is no terminal. */
export async function withProgress<T>(
  text: string,
  work: (update: (detail: string) => void) => Promise<T>,
): Promise<T> {
  const { oraPromise } = await import("ora");
  return oraPromise(
    (spinner) =>
      work((detail) => {
        spinner.suffixText = detail;
      }),
    { text, discardStdin: false },
  );
}
