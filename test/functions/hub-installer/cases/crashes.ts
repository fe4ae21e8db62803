import { expect, test } from "vitest";
import { finishRollouts } from "../../../../local/demos/hub-installer.ts";
import { HubUnavailableError } from "../../../../shared/index.ts";
import { catalogOf, configMap, deployment, object, POLICY, siteOn, stepperOn } from "../support.ts";

const KINDS = [
  "v1 ConfigMap",
  "v1 ServiceAccount",
  "apps/v1 Deployment",
  "operator.open-cluster-management.io/v1 InternalHubComponent",
];

/** Lets `count` writes reach the hub, loses the reply to the last, and refuses every request after it. */
function crashAfter(count) {
  const crash = { happened: false, requests: [] };
  let writes = 0;
  crash.wrap = (transport) => async (request) => {
    if (crash.happened) throw new HubUnavailableError("crashed");
    const last = request.method !== "GET" && ++writes === count;
    crash.happened = last;
    const reply = transport(request);
    crash.requests.push(reply);
    if (last) throw new HubUnavailableError("crashed");
    return reply;
  };
  return crash;
}

export default function crashes(context) {
  async function snapshot(site) {
    const { admin } = context.hub;
    const objects = [];
    for (const name of KINDS) {
      objects.push(...(await admin.list(await admin.resolve(...name.split(" ")), { namespace: site.namespace })));
    }
    const hub = await site.get("MultiClusterHub", "hub");
    // The garbage collector takes the image maps, which the hub owns, in its own time.
    const state = [...objects.filter(({ metadata }) => hub || !metadata.ownerReferences), ...(hub ? [hub] : [])];
    const volatile =
      /^(uid|resourceVersion|generation|observedGeneration|creationTimestamp|lastTransitionTime|time|f:ownerReferences)$/;
    return JSON.parse(JSON.stringify(state, (key, value) => (volatile.test(key) ? undefined : value)));
  }

  async function stories() {
    const site = await siteOn(context.hub);
    const web = (container) => [object("v1", "ServiceAccount", "web"), deployment("web", container)];
    const v1 = await stepperOn(
      context.hub,
      catalogOf({ app: [...web(), configMap("adopted")], old: [configMap("old")] }),
    );
    const v2 = await stepperOn(
      context.hub,
      catalogOf({ app: [...web({ name: "renamed" }), configMap("new")] }, { version: "2.0.0" }),
    );
    // Releases the inventories of earlier tests, which would count as writes.
    await v1.settle();
    const install = {
      ...v1,
      async begin() {
        await site.remove("ConfigMap", "mch-image-manifest-1.0.0");
        await site.remove("ConfigMap", "mch-image-manifest-2.0.0");
        await site.put(configMap("adopted", { from: "hand" }));
        await site.create({}, { [POLICY]: "Adopt" });
      },
    };
    const uninstall = { ...v2, begin: () => site.remove("MultiClusterHub", "hub") };
    return { site, install, upgrade: { ...v2, begin: () => undefined }, uninstall };
  }

  /** Plays a story up to its crash. False if it has fewer writes than that. */
  async function playUntil(story, count) {
    const crash = crashAfter(count);
    await story.begin();
    await story.settle(crash).catch((error) => expect(error.message).toBe("crashed"));
    await Promise.all(crash.requests);
    await finishRollouts(context.hub.admin);
    return crash.happened;
  }

  test("a crash after any write of an install, upgrade or uninstall ends in the state of a clean run", async () => {
    const { site, install, upgrade, uninstall } = await stories();
    const clean = new Map();
    for (const story of [install, upgrade, uninstall]) {
      await story.begin();
      clean.set(story, { writes: (await story.settle()).writes.length, state: await snapshot(site) });
    }
    expect(clean.get(uninstall).state).toEqual([]);
    const longest = Math.max(...[...clean.values()].map(({ writes }) => writes));
    expect(longest).toBeGreaterThan(10);
    for (let count = 1; count <= longest; count++) {
      for (const [story, { writes, state }] of clean) {
        expect(await playUntil(story, count)).toBe(count <= writes);
        await story.settle();
        expect(await snapshot(site), `after write ${count}`).toEqual(state);
      }
    }
  }, 240_000);

  test("a step that stalls before its first creation, while another uninstalls, takes back what it creates", async () => {
    const { site, install, uninstall } = await stories();
    await install.begin();
    const overtaken = Promise.withResolvers();
    const stalled = Promise.withResolvers();
    const wrap = (transport) => async (request) => {
      if (request.method !== "GET" && request.path.includes("/internalhubcomponents/")) {
        stalled.resolve();
        await overtaken.promise;
      }
      return transport(request);
    };
    const stale = install.settle({ wrap });
    await stalled.promise;
    await uninstall.begin();
    await uninstall.settle();
    overtaken.resolve();
    await stale;
    expect((await snapshot(site)).filter(({ metadata }) => metadata.name !== "adopted")).toEqual([]);
  });

  test("an install that crashed after any write leaks nothing if the hub is then deleted", async () => {
    const { site, install, uninstall } = await stories();
    for (let count = 1, crashed = true; crashed; count++) {
      crashed = await playUntil(install, count);
      await uninstall.begin();
      await uninstall.settle();
      const left = (await snapshot(site)).filter(({ data }) => data?.from !== "hand");
      expect(left, `after write ${count}`).toEqual([]);
    }
  });
}
