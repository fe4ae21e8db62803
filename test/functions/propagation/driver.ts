import controller from "../../../functions/propagation/controller.ts";
import { configure } from "../../../shared/controller.ts";
import { httpTransport } from "../../../shared/hub/transport.ts";
import { accountName, accounts, rbacManifests } from "../../../shared/rbac.ts";
import { runStep } from "../../../shared/runtime/step.ts";

/** Gives the controller its scoped account, and a way to run keys by hand, so that a test chooses what happens when. */
export async function driver(hub, baseSettings) {
  await hub.apply(...rbacManifests(accounts([await configure(controller, baseSettings, undefined)])));
  const http = httpTransport(hub.connect(await hub.token(accountName("propagation"))));

  /** Runs keys and their follow-ups. `around` stands between the steps and the hub. */
  return async function run(keys, { settings = {}, around = (request, send) => send(request), clock = Date.now } = {}) {
    const configured = await configure(controller, { ...baseSettings, ...settings }, undefined);
    const done = { writes: [], notes: [], metrics: [], timers: [], errors: [] };
    const queue = [keys].flat();
    for (const key of queue) {
      const result = await runStep(
        configured,
        { key, cause: "test" },
        {
          transport: (request) => around(request, http),
          clock,
          timeoutMs: 60_000,
          note: (sentence) => done.notes.push(sentence),
          metric: (name) => done.metrics.push(name),
          onWrite: ({ verb, object }) =>
            object.startsWith("Event") || done.writes.push(`${verb} ${object.split(" ")[0]}`),
        },
      ).catch((error) => void done.errors.push(error.message));
      queue.push(...(result?.next ?? []));
      if (result?.requeueAt) done.timers.push(key);
    }
    return done;
  };
}
