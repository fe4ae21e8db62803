import { expect, test } from "vitest";
import { configure } from "../../shared/controller.ts";
import { httpTransport } from "../../shared/hub/transport.ts";
import { ConfigMaps } from "../../shared/index.ts";
import { groupId } from "../../shared/queues/message.ts";
import { controllerHandler } from "../../shared/runtime/controller-handler.ts";
import { useHub } from "../support/hub.ts";
import painter from "./painter.ts";

const context = useHub([]);
const NOW = 1_000_000;
const check = async () => ({ requeueAt: NOW + 30_000 });

async function write({ hub }) {
  await hub.create(ConfigMaps, { metadata: { namespace: "default", name: "written" } });
  return check();
}

test.each([
  ["a periodic check", "timer", check, undefined],
  ["an event's step", "watch", check, 1],
  ["a timer's step that writes", "timer", write, 1],
  ["a timer that spins", "timer", async () => ({ requeueAt: NOW }), 1],
])("the runaway alarm's metric for %s", async (_, cause, reconcile, busy) => {
  const published = {};
  const ignore = () => {};
  const handler = controllerHandler(await configure({ ...painter, reconcile }, {}, async () => ""), {
    transport: httpTransport(context.hub.connection),
    send: async () => {},
    clock: () => NOW,
    telemetry: {
      log: { info: ignore, warn: ignore, error: ignore },
      publish: (_component, values) => Object.assign(published, Object.fromEntries(values)),
    },
  });
  const body = JSON.stringify({ v: 1, controller: "painter", key: "a", cause, due: NOW });
  const attributes = { MessageGroupId: groupId("a"), SentTimestamp: String(NOW) };
  await handler({ Records: [{ messageId: "1", body, attributes }] }, { getRemainingTimeInMillis: () => 60_000 });
  expect(published).toEqual({ Steps: 1, BusySteps: busy });
});
