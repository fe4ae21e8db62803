import { isRefusal, type Step } from "../../shared/index.ts";
import type { Findings } from "./findings.ts";
import type { Intent } from "./intent.ts";
import { withheld } from "./invalid.ts";
import type { Policy } from "./resources.ts";
import type { Settings } from "./settings.ts";

/** One evaluation of a valid policy. */
export interface Pass extends Intent {
  step: Step<Settings>;
  policy: Policy;
  findings: Findings;
  /** Whether this pass may change anything but the policy's status. */
  enforce: boolean;
  /** Asks for an early recheck, because what blocks the policy sends no event when it ends. */
  recheckSoon(): void;
}

/** Whether `complianceConfig` lets this situation pass. */
export function tolerates({ spec }: Pass, situation: keyof Intent["spec"]["complianceConfig"]): boolean {
  return spec.complianceConfig[situation] === "Compliant";
}

export type Attempt<T> = { result: T; refusal?: undefined } | { result?: undefined; refusal: string };

/** Makes a write. A refusal comes back as a clause for the condition's message. */
export async function attempt<T>(context: Pass, write: () => Promise<T>): Promise<Attempt<T>> {
  try {
    return { result: await write() };
  } catch (error) {
    // Validation and webhook messages quote what was sent, and they would reach the logs too.
    if (!isRefusal(error)) throw context.spec.sensitive ? withheld(error) : error;
    context.recheckSoon();
    return {
      refusal: `, and the cluster refused the change: ${context.spec.sensitive ? error.reason : error.message}`,
    };
  }
}
