import { expect, test } from "vitest";
import { Policies } from "../../../functions/operator-policy/resources.ts";
import { applyManagement, applyTemplate, listAddons, schedule } from "../../../local/fleet.ts";
import { TIMER_QUEUE } from "../../../shared/queues/topology.ts";
import { propagationPolicy, workload } from "./world.ts";

export function pauseCases(world) {
  const upgrade = (name, version) => applyTemplate(world.admin, name, { image: `example.com/agent:${version}` });
  const work = (cluster, name = "agent") => `ManifestWork ${cluster}/addon-${name}-deploy-0`;
  const works = (written) => written.filter((object) => object.startsWith("ManifestWork"));

  test("a paused controller writes nothing, sets no timer and dead-letters nothing, then catches up", async () => {
    const { clusters, hub, sent, stack } = world;
    const paused = await world.hubstep("pause", "addons", "--reason", "bad edit", "--kubeconfig", hub.kubeconfig);
    expect(paused).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Paused addons on https/) });
    sent.length = 0;
    expect(await world.writtenDuring(() => upgrade("agent", 3).then(() => stack.retry("addons")))).toEqual([]);
    const ours = sent.filter(({ body }) => JSON.parse(body).controller === "addons");
    expect(ours.length).toBeGreaterThan(0);
    expect(ours.filter(({ queue }) => queue === TIMER_QUEUE || queue.startsWith("dead-"))).toEqual([]);
    const written = await world.writtenDuring(() => world.hubstep("resume", "addons", "--kubeconfig", hub.kubeconfig));
    expect(works(written)).toEqual(clusters.map((cluster) => work(cluster)));
  });

  test("pausing a ClusterManagementAddOn stops that add-on everywhere, and no other", async () => {
    const { admin, clusters } = world;
    await world.pause("clustermanagementaddon/agent");
    const written = await world.writtenDuring(async () => {
      await upgrade("agent", 4);
      await upgrade("other", 1);
      await applyManagement(admin, "other", { placements: [{ name: "all" }] });
      await world.stack.retry("addons");
    });
    expect(written.filter((object) => object.includes("agent"))).toEqual([]);
    expect(works(written)).toEqual(clusters.map((cluster) => work(cluster, "other")));
    const resumed = await world.writtenDuring(() => world.resume("ClusterManagementAddOns/agent"));
    expect(works(resumed)).toEqual(clusters.map((cluster) => work(cluster)));
  });

  test("pausing a ManagedClusterAddOn or a cluster spares it and its Works, and holds up no other", async () => {
    const { admin } = world;
    const [first, second, third] = world.clusters;
    await Promise.all([
      world.pause("managedclusteraddon/agent", { namespace: first }),
      world.pause(`managedcluster/${second}`),
    ]);
    const written = await world.writtenDuring(() => Promise.all([upgrade("agent", 5), upgrade("other", 5)]));
    expect(works(written)).toEqual([work(first, "other"), work(third), work(third, "other")]);
    expect(written).not.toContain(`ManagedClusterAddOn ${first}/agent`);

    await schedule(admin, "all", []);
    const installed = async () => (await listAddons(admin, "agent")).map(({ metadata }) => metadata.namespace);
    await expect.poll(installed).toEqual([first, second]);
    await world.stack.idle();
    expect(await installed()).toEqual([first, second]);
    await world.resume(undefined, { all: true });
    await expect.poll(installed).toEqual([]);
    await schedule(admin, "all", world.clusters);
  });

  test("pausing a policy or one template stops what it drives, though steps serve many templates", async () => {
    const { hub, admin } = world;
    const binding = (name) => `ResourceBinding shops/${name}-deployment`;
    await Promise.all([
      world.pause("deployment/b", { namespace: "shops" }),
      world.pause("operatorpolicy/logs", { namespace: "default" }),
    ]);
    const moved = await world.writtenDuring(async () => {
      await hub.apply(propagationPolicy("p", "shops", "north"));
      const policy = await admin.get(Policies, { name: "logs", namespace: "default" });
      await admin.patch(Policies, policy, { spec: { subscription: { channel: "fast" } } });
    });
    expect(moved).toEqual([binding("a"), binding("c")]);

    await world.pause("propagationpolicy/p", { namespace: "shops" });
    const held = await world.writtenDuring(async () => {
      await world.resume("deployment/b", { namespace: "shops" });
      await hub.apply(workload("d", "shops"), propagationPolicy("p", "shops", "south"));
    });
    expect(held).toEqual([]);
    const resumed = await world.writtenDuring(() => world.resume(undefined, { all: true }));
    expect(resumed).toEqual(expect.arrayContaining([..."abcd"].map(binding).concat("Subscription logging/logs")));
    expect(world.stack.recorder.problems.filter(({ level }) => level === "error")).toEqual([]);
  });

  test.each([
    ["adons", {}, 'unknown controller "adons": choose from addons,'],
    ["gadget/x", {}, 'the hub has no kind "gadget"'],
    ["deploy/x", {}, "each Deployment is in a namespace: give it with -n"],
    ["deploy/x", { namespace: "shops" }, "Deployment shops/x does not exist"],
    ["deploy/shops/x", {}, "is not KIND/NAME"],
    ["addons", { namespace: "shops" }, "a controller is paused everywhere"],
  ])("refuses to pause %s %j", async (what, flags, message) => {
    await expect(world.pause(what, flags)).rejects.toThrow(message);
  });
}
