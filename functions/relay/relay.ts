import { type Envelope, toTimer, toWork } from "../../shared/queues/envelope.ts";
import { deduplicationId } from "../../shared/queues/message.ts";
import { BATCH_QUEUE, RELAY, TIMER_QUEUE } from "../../shared/queues/topology.ts";
import { createHandler, type Delivery, type Handler, type Services } from "../../shared/runtime/handler.ts";

function route({ message, record }: Delivery, now: number): Envelope {
  const { controller, key, due } = message;
  // The ID drops a redelivery of this message, and never a second message with the same body.
  if (due === undefined) return toWork(message, deduplicationId(record.messageId));
  if (due > now) return toTimer({ ...message, due }, now);
  return toWork(message, deduplicationId(controller, key, due));
}

/** Moves batched events, due timers and hand-written retries to their controller's queue, grouped by key. */
export function relayHandler(controllers: readonly string[], services: Services): Handler {
  return createHandler(
    {
      name: RELAY,
      source: (record) => (record.eventSourceARN.endsWith(".fifo") ? BATCH_QUEUE : TIMER_QUEUE),
      refuse: ({ controller }) =>
        controllers.includes(controller) ? undefined : `controller: expected one of ${controllers.join(", ")}`,
      begin: () => async (deliveries) => {
        await Promise.all(deliveries.map((delivery) => services.send(route(delivery, services.clock()))));
      },
    },
    services,
  );
}
