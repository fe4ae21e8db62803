import { median } from "../../bench/harness.ts";
import addons from "../../functions/addons/controller.ts";
import { failure } from "../../local/faults/gateway.ts";
import { deploy, waitFor } from "../../local/index.ts";
import type { Transport } from "../../shared/hub/transport.ts";
import { type Context, startFleet } from "./scenario.ts";

const [HEALTHY, FAILING] = ["healthy", "failing"];
const ROUNDS = 5;
const MOST_SLOWDOWN = 0.2;

/**
 * Times an upgrade alone, and again just after another add-on has failed on every cluster. A machine's speed drifts, so
 * the two alternate. Each round has a new stack, which has no retries left over and remembers no failures.
 */
export default async function failingAddon(context: Context): Promise<void> {
  const { size = 500, report, defer } = context;
  let refused: Set<string> | undefined;
  const transport =
    (inner: Transport): Transport =>
    async (request) => {
      const isWork = request.method === "PUT" && request.path.includes(`/manifestworks/addon-${FAILING}-`);
      if (!refused || !isWork) return inner(request);
      refused.add(request.path);
      return failure(500, "InternalError");
    };
  const { hub, stack: installer, install, upgrade, reach } = await startFleet(context, size);
  for (const name of [HEALTHY, FAILING]) {
    await install(name);
    await reach(name, size);
  }
  await installer.stop();
  const timeUpgrade = (): Promise<number> => upgrade(HEALTHY).then(() => reach(HEALTHY, size));
  const slowdowns: number[] = [];
  while (slowdowns.length < ROUNDS) {
    refused = undefined;
    const stack = await deploy(hub, { controllers: [addons], intercept: { transport } });
    defer(() => stack.stop());
    await reach(FAILING, size);
    await stack.idle(300_000);
    const alone = await timeUpgrade();
    refused = new Set();
    await upgrade(FAILING);
    await waitFor("a failure on every cluster", () => refused?.size === size, { timeoutMs: 300_000 });
    const beside = await timeUpgrade();
    await stack.stop();
    const failures = stack.recorder.metrics.get("addons/StepFailures");
    report(
      `An upgrade of ${size} clusters took ${alone.toFixed(1)} s, and ${beside.toFixed(1)} s beside ${failures} failures.`,
    );
    slowdowns.push(beside / alone - 1);
  }
  report(`The median round is ${(median(slowdowns) * 100).toFixed(0)}% slower.`, median(slowdowns) <= MOST_SLOWDOWN);
}
