import { failure } from "../../local/faults/gateway.ts";
import { waitFor } from "../../local/index.ts";
import type { Transport } from "../../shared/hub/transport.ts";
import { type Context, startFleet } from "./scenario.ts";

const FAILING = "failing";
const ROUNDS = 3;
const MOST_SLOWDOWN = 0.2;

function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}

/** Times healthy rollouts, alone and then while each step of another add-on fails and is retried. */
export default async function failingAddon(context: Context): Promise<void> {
  const { size = 500, report } = context;
  const refused = new Set<string>();
  const transport =
    (inner: Transport): Transport =>
    async (request) => {
      const isWork = request.method === "POST" && request.path.includes("/manifestworks");
      if (!isWork || !request.body?.includes(`addon-${FAILING}-`)) return inner(request);
      refused.add(request.path);
      return failure(500, "InternalError");
    };
  const { stack, install, reach } = await startFleet(context, size, { transport });
  const failures = (): number => stack.recorder.metrics.get("addons/StepFailures") ?? 0;
  let rollouts = 0;
  async function timeRollouts(count: number): Promise<number[]> {
    const times: number[] = [];
    while (times.length < count) {
      const name = `healthy-${++rollouts}`;
      await install(name);
      times.push(await reach(name, size));
    }
    return times;
  }

  const [, ...alone] = await timeRollouts(1 + ROUNDS);
  await install(FAILING);
  await waitFor("a failure on every cluster", () => refused.size >= size, { timeoutMs: 300_000 });
  const beside = await timeRollouts(ROUNDS);
  const list = (times: number[]): string => times.map((time) => time.toFixed(1)).join(", ");
  report(`Rollouts to ${size} clusters took ${list(alone)} s alone.`);
  report(
    `They took ${list(beside)} s from the other add-on's first failure on every cluster, with ${failures()} in all.`,
  );
  const slowdown = median(beside) / median(alone) - 1;
  report(`The median is ${(slowdown * 100).toFixed(0)}% slower.`, slowdown <= MOST_SLOWDOWN);
}
