import { randomUUID } from "node:crypto";
import pRetry from "p-retry";
import { tokenSource } from "../../shared/aws/credentials.ts";
import { type HubAddress, readEnvironment } from "../../shared/aws/environment.ts";
import { awsServices } from "../../shared/aws/services.ts";
import type { Configured } from "../../shared/controller.ts";
import { messageOf } from "../../shared/errors.ts";
import { checkHub } from "../../shared/hub/check.ts";
import { tokenConnection } from "../../shared/hub/connection.ts";
import { toBatch } from "../../shared/queues/envelope.ts";
import { WATCHER } from "../../shared/rbac.ts";
import type { Services } from "../../shared/runtime/handler.ts";
import { HEARTBEAT_KEY, HEARTBEAT_PERIOD_MS } from "../../shared/runtime/probes.ts";
import { Watcher } from "./watcher.ts";

const REPORT_PERIOD_MS = 60_000;

/** Publishes `WatcherHealthy` every minute and when it changes, and starts heartbeats while it holds. */
function monitor(healthy: () => boolean, controllers: readonly string[], { send, telemetry }: Services): void {
  let reported = { healthy: false, at: Number.NEGATIVE_INFINITY };
  let beatAt = Number.NEGATIVE_INFINITY;
  setInterval(() => {
    const now = { healthy: healthy(), at: performance.now() };
    if (now.healthy !== reported.healthy || now.at - reported.at >= REPORT_PERIOD_MS) {
      telemetry.publish(WATCHER, new Map([["WatcherHealthy", Number(now.healthy)]]));
      reported = now;
    }
    if (!now.healthy || now.at - beatAt < HEARTBEAT_PERIOD_MS) return;
    beatAt = now.at;
    for (const controller of controllers) {
      send(toBatch({ v: 1, controller, key: HEARTBEAT_KEY, cause: "heartbeat" }, randomUUID())).catch(
        (error: unknown) => telemetry.log.warn("cannot send a heartbeat", { controller, error: messageOf(error) }),
      );
    }
  }, 250);
}

/** The watcher's task. It idles until the hub accepts its credential, and then runs until it is stopped. */
export async function watcherMain(
  controllers: readonly Configured[],
  hub: HubAddress,
  batchSeconds: number,
): Promise<void> {
  // As process 1 of a container it has no default handlers. Unsent keys may be dropped: the next watcher sends all.
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(0));
  const environment = readEnvironment();
  const services = awsServices(environment);
  const { log } = services.telemetry;
  const connection = tokenConnection(hub.server, hub.ca, tokenSource(WATCHER, hub, environment, services.sqs));
  const names = controllers.map(({ controller }) => controller.name);
  let watcher: Watcher | undefined;
  monitor(() => watcher?.healthy ?? false, names, services);
  await pRetry(() => checkHub(connection), {
    retries: Number.POSITIVE_INFINITY,
    factor: 1.2,
    maxTimeout: 30_000,
    onFailedAttempt: ({ error }) => log.warn("waiting for the hub", { error: error.message }),
  });
  watcher = new Watcher({ controllers, connection, send: services.send, log, batchSeconds });
  await watcher.started;
  log.info("watching", { server: hub.server, controllers: names });
}
