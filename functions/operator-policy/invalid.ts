/** The policy cannot be evaluated as it stands. The message goes into its status, so it must quote no Secret. */
export class InvalidPolicy extends Error {
  override name = "InvalidPolicy";
}

/** The one fault that does not stop the evaluation. */
export function missingNamespace(namespace: string): string {
  return `the operator namespace ${namespace} does not exist`;
}
