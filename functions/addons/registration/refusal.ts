import { hasStatus, InputError, isRefusal } from "../../../shared/index.ts";

/** The sentence for a status, when the hub or the template makes a grant impossible. Any other error is rethrown. */
export function explainRefusal(error: unknown, grant: string): string {
  if (hasStatus(error, 403))
    return `${grant} in the config file, then run "hubstep bootstrap". The hub said: ${error.message.split("\n")[0]}`;
  if (isRefusal(error) || hasStatus(error, 404) || error instanceof InputError) return error.message;
  throw error;
}
