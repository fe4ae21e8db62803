import { renameSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import addons from "../../functions/addons/controller.ts";
import { locateAsset } from "../../local/assets.ts";
import { startStack } from "../../local/stack.ts";
import { configure } from "../../shared/controller.ts";
import { kubeconfigConnection } from "../../shared/hub/kubeconfig.ts";
import { Counts, jsonLog } from "../../shared/telemetry.ts";

/** The stack of `hubstep run`, with meters and optional delays at its seams. SIGUSR2 writes and resets the meters. */

const [kubeconfig = "", file = "", mode, tuning = "{}"] = process.argv.slice(2);
const delay = mode === "delayed" ? { sqs: 20, hub: 10, coldStart: 300 } : undefined;
const counts = new Counts();
const connection = kubeconfigConnection(kubeconfig);

const stack = await startStack({
  controllers: [await configure(addons, {}, locateAsset)],
  tuning: JSON.parse(tuning),
  connect: () => connection,
  telemetry: { log: jsonLog(), publish: (_component, values) => counts.add("steps", values.get("Steps") ?? 0) },
  intercept: {
    transport: (inner) => async (request) => {
      if (delay) await sleep(delay.hub);
      const response = await inner(request);
      if (request.method === "GET") counts.add("KiB read", response.body.length / 1024);
      return response;
    },
    handler(inner) {
      let cold = true;
      return async (event, context) => {
        if (delay && cold) await sleep(delay.coldStart);
        cold = false;
        counts.add("invocations");
        const started = performance.now();
        const result = await inner(event, context);
        counts.set("longest", Math.max(counts.get("longest") ?? 0, (performance.now() - started) / 1000));
        return result;
      };
    },
  },
});

stack.emulator.sqs.middlewareStack.add(
  (next) => async (input) => {
    counts.add("SQS calls");
    if (delay) await sleep(delay.sqs / 2);
    const output = await next(input);
    if (delay) await sleep(delay.sqs / 2);
    return output;
  },
  { step: "initialize" },
);

function dump(): void {
  writeFileSync(`${file}.new`, JSON.stringify(Object.fromEntries(counts)));
  renameSync(`${file}.new`, file);
  counts.clear();
}
process.on("SIGUSR2", dump);
dump();
