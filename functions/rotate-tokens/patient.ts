import { setTimeout as sleep } from "node:timers/promises";
import type { Transport } from "../../shared/hub/transport.ts";

const MOST_REPEATS = 3;
const LONGEST_WAIT_SECONDS = 10;

/** Waits out a 429 as `Retry-After` asks. It is for work outside steps, which have timers for that. */
export function patient(transport: Transport): Transport {
  return async (request) => {
    for (let repeat = 0; ; repeat++) {
      const response = await transport(request);
      const seconds = Number(response.retryAfter) || 1;
      if (response.status !== 429 || repeat === MOST_REPEATS || seconds > LONGEST_WAIT_SECONDS) return response;
      await sleep(seconds * 1000);
    }
  };
}
