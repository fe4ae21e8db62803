import pRetry from "p-retry";
import { type Configured, configure } from "../../shared/controller.ts";
import { Hub } from "../../shared/hub/client.ts";
import { type Connection, httpTransport, type Transport } from "../../shared/hub/transport.ts";
import { sha256 } from "../../shared/json.ts";
import { DEFAULT_TUNING, type QueueDefinition, queueDefinitions } from "../../shared/queues/topology.ts";
import { accounts, rbacManifests } from "../../shared/rbac.ts";
import { locateAsset } from "../assets.ts";
import { type Emulator, startEmulator } from "../emulator.ts";
import type { LocalHub } from "../hub.ts";
import { waitFor } from "../wait.ts";
import { Gateway } from "./gateway.ts";
import { History } from "./history.ts";
import { destroy } from "./objects.ts";
import type { Story } from "./story.ts";
import { Watchers } from "./watchers.ts";

/** What all the runs of one story share. */
export interface Rig {
  story: Story;
  configured: Configured;
  definitions: QueueDefinition[];
  emulator: Emulator;
  history: History;
  gateway: Gateway;
  watchers: Watchers;
  /** For the story's own writes. It waits out a restart of the API server. */
  admin: Hub;
  /** Told of each of those writes. */
  onWrite: ((subject: string) => void) | undefined;
  /** As the controller's scoped account. */
  transport: Transport;
  watcherConnection: Connection;
  /** With a token that the hub refuses. */
  expiredConnection: Connection;
  expiredTransport: Transport;
  /** Deletes the story's objects, and leaves one healthy watcher. */
  reset(): Promise<void>;
  stop(): Promise<void>;
}

export async function buildRig(hub: LocalHub, story: Story): Promise<Rig> {
  const configured = await configure(story.controller, story.settings, locateAsset);
  const suffix = sha256(story.name).slice(0, 8);
  const scoped = accounts([configured]).map((account) => ({ ...account, name: `${account.name}-${suffix}` }));
  await hub.apply(...rbacManifests(scoped));
  const connections = await Promise.all(scoped.map(async ({ name }) => hub.connect(await hub.token(name))));
  const [watcherConnection, controllerConnection] = connections as [Connection, Connection];
  const expiredConnection = hub.connect("expired");
  const history = new History(hub, story);
  const tracked = history.track(httpTransport(hub.connection), false);
  const admin = new Hub((request) => pRetry(() => tracked(request), { retries: 200, factor: 1 }), {
    manager: "admin",
    onWrite: ({ verb, object }) => rig.onWrite?.(`${verb} ${object}`),
  });
  const definitions = queueDefinitions([story.controller.name], { ...DEFAULT_TUNING, batchSeconds: 0 });
  const emulator = await startEmulator(definitions);
  const gateway = new Gateway(hub, watcherConnection);
  const watchers = new Watchers(configured, gateway);

  async function cleared(): Promise<boolean> {
    if (!history.current) return false;
    const doomed = story.resources.flatMap((resource) =>
      history.list(resource).map(({ metadata }) => destroy(admin, resource, metadata)),
    );
    await Promise.all(doomed);
    return doomed.length === 0;
  }

  const rig: Rig = {
    ...{ story, configured, definitions, emulator, history, gateway, watchers, admin },
    ...{ watcherConnection, expiredConnection, expiredTransport: httpTransport(expiredConnection) },
    transport: history.track(httpTransport(controllerConnection), true),
    onWrite: undefined,
    async reset() {
      Object.assign(watchers, { send: undefined, cutOff: false });
      gateway.upstream = watcherConnection;
      watchers.kill(1);
      if (watchers.count === 0) watchers.start();
      await waitFor(`the objects of ${story.name} to go`, cleared, { intervalMs: 5 });
      await waitFor("the watcher", () => watchers.healthy, { intervalMs: 5 });
    },
    async stop() {
      watchers.kill();
      await waitFor(`the objects of ${story.name} to go`, cleared, { intervalMs: 5 }).finally(() => {
        history.stop();
        return Promise.all([gateway.stop(), emulator.stop()]);
      });
    },
  };
  await story.setUp?.(admin);
  return rig;
}
