/** One Lambda instance: loads the bundle that its argument names, then answers invocations from its parent. */
import { pathToFileURL } from "node:url";

const realNow = Date.now;
const aheadMs = Number(process.env.CLOCK_AHEAD_MS);
if (aheadMs) Date.now = (): number => realNow() + aheadMs;

const started = performance.now();
const { handler } = await import(pathToFileURL(process.argv[2] ?? "").href);
process.send?.({ initMs: performance.now() - started });

process.on("disconnect", () => process.exit(0));
process.on("message", async ({ event, deadline }: { event: unknown; deadline: number }) => {
  try {
    process.send?.({ result: await handler(event, { getRemainingTimeInMillis: () => deadline - realNow() }) });
  } catch (error) {
    process.send?.({ error: String(error) });
  }
});
