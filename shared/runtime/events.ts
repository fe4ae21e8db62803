import type { EventDraft } from "../controller.ts";
import { Events } from "../hub/builtin.ts";
import type { Hub } from "../hub/client.ts";
import { hasStatus, isNamespaceEnding } from "../hub/errors.ts";
import type { KubeObject } from "../hub/resource.ts";
import { sha256 } from "../json.ts";
import { timestamp } from "../time.ts";

/** Records an Event once: its name is a hash of what it says, so repeating a step writes nothing (G6). */
export async function recordEvent(
  hub: Hub,
  { apiVersion, kind, metadata: { name, namespace, uid } }: KubeObject,
  event: EventDraft & { component: string; time: number },
): Promise<void> {
  const { type, reason, message, component, time } = event;
  const digest = sha256(JSON.stringify([uid, reason, message])).slice(0, 16);
  const metadata = {
    name: `${name.slice(0, 200).replace(/[^a-z0-9]+/g, "-")}-${digest}`.replace(/^-+/, ""),
    namespace: namespace ?? "default",
  };
  if (await hub.get(Events, metadata)) return;
  try {
    await hub.create(Events, {
      metadata,
      involvedObject: { apiVersion, kind, name, namespace, uid },
      type,
      reason,
      message: message.slice(0, 1024),
      source: { component },
      firstTimestamp: timestamp(time),
      lastTimestamp: timestamp(time),
      count: 1,
    });
  } catch (error) {
    // Another step recorded it first, or the namespace is on its way out.
    if (!hasStatus(error, 404, 409) && !isNamespaceEnding(error)) throw error;
  }
}
