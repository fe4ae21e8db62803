import { once } from "node:events";
import { readdirSync } from "node:fs";
import { loadController } from "../../functions/controllers.ts";
import { Watcher } from "../../functions/watcher/watcher.ts";
import { locateAsset } from "../../local/assets.ts";
import { loopbackSqs } from "../../local/emulator.ts";
import { configure } from "../../shared/controller.ts";
import { tokenConnection } from "../../shared/hub/connection.ts";
import { sqsSender } from "../../shared/queues/sender.ts";
import { DEFAULT_TUNING } from "../../shared/queues/topology.ts";
import { jsonLog } from "../../shared/telemetry.ts";

/** A watcher alone in a process, which answers each message from its parent with a `Sample`. */

export interface Orders {
  controllers: string[];
  server: string;
  ca: string;
  token: string;
  endpoint: string;
  /** A queue's name completes its URL. */
  queuePrefix: string;
}

export interface Sample {
  /** After a garbage collection. */
  heapMiB: number;
  residentMiB: number;
  /** Sockets, and a fixed number of others. */
  descriptors: number;
  sent: number;
  healthy: boolean;
}

const [{ controllers, server, ca, token, endpoint, queuePrefix }] = (await once(process, "message")) as [Orders];
const send = sqsSender(loopbackSqs(endpoint), (queue) => queuePrefix + queue);
let sent = 0;
const watcher = new Watcher({
  controllers: await Promise.all(
    controllers.map(async (name) => configure(await loadController(name), {}, locateAsset)),
  ),
  connection: tokenConnection(server, ca, async () => token),
  send: (envelope) => send(envelope).then(() => void sent++),
  log: jsonLog(),
  batchSeconds: DEFAULT_TUNING.batchSeconds,
});
await watcher.started;

function sample(): void {
  globalThis.gc?.();
  const { heapUsed, rss } = process.memoryUsage();
  const descriptors = readdirSync("/dev/fd").length;
  const { healthy } = watcher;
  process.send?.({
    heapMiB: heapUsed / 2 ** 20,
    residentMiB: rss / 2 ** 20,
    descriptors,
    sent,
    healthy,
  } satisfies Sample);
}

process.on("message", sample).on("disconnect", () => process.exit(0));
sample();
