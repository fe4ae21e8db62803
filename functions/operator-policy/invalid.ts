/** The policy cannot be evaluated as it stands. The message goes into its status, so it must quote no Secret. */
export class InvalidPolicy extends Error {
  override name = "InvalidPolicy";
}

/** The one fault that does not stop the evaluation. */
export function missingNamespace(namespace: string): string {
  return `the operator namespace ${namespace} does not exist`;
}

/** The same error, fit for the logs although its request may have held part of a Secret. */
export function withheld(error: unknown): unknown {
  if (error instanceof Error) error.message = `a request failed with ${error.name} (withheld: a Secret was read)`;
  return error;
}
