import { messageOf } from "../errors.ts";
import { Events } from "../hub/builtin.ts";
import { Hub } from "../hub/client.ts";
import type { ObjectName } from "../hub/resource.ts";
import type { Transport } from "../hub/transport.ts";
import { joinKey, splitKey } from "../keys.ts";
import { type Envelope, toTimer } from "../queues/envelope.ts";
import type { Message } from "../queues/message.ts";
import { accountName, NAMESPACE } from "../rbac.ts";
import type { Counts } from "../telemetry.ts";
import { timestamp } from "../time.ts";
import type { Services } from "./handler.ts";

/** Sent by the watcher through the batching queue. It passes the timers too, and ends as the metric `Heartbeat`. */
export const HEARTBEAT_KEY = "*heartbeat";
export const HEARTBEAT_PERIOD_MS = 5 * 60_000;

const PING = "*ping";

/** The key that `hubstep doctor` sends. The controller answers with the Event that `pingReply` names. */
export function pingKey(id: string): string {
  return joinKey(PING, id);
}

export function pingReply(id: string): ObjectName {
  return { name: `hubstep-ping-${id}`, namespace: "default" };
}

export function isProbe(key: string): boolean {
  return key === HEARTBEAT_KEY || key.startsWith(pingKey(""));
}

/** Shows that a message reaches the controller, and the controller the hub. A failed probe is not tried again. */
export async function runProbe(
  message: Message,
  { transport, clock, telemetry }: Services & { transport: Transport },
  counts: Counts,
): Promise<Envelope[]> {
  const { controller, key, due } = message;
  const now = clock();
  if (key === HEARTBEAT_KEY && due === undefined) return [toTimer({ ...message, due: Math.floor(now) }, now)];
  const component = accountName(controller);
  const hub = new Hub(transport, {
    manager: component,
    onWrite: (write) => telemetry.log.info("hub write", { controller, key, cause: message.cause, ...write }),
  });
  const reply = pingReply(splitKey(key)[1] ?? "heartbeat");
  try {
    const answered = await hub.get(Events, reply);
    if (key === HEARTBEAT_KEY) counts.add("Heartbeat");
    else if (!answered) {
      await hub.create(Events, {
        metadata: { ...reply },
        involvedObject: { apiVersion: "v1", kind: "Namespace", name: NAMESPACE },
        type: "Normal",
        reason: "Ping",
        message: `A message from hubstep doctor reached ${controller}.`,
        source: { component },
        lastTimestamp: timestamp(now),
      });
    }
  } catch (error) {
    telemetry.log.warn("probe failed", { controller, key, error: messageOf(error) });
  }
  return [];
}
