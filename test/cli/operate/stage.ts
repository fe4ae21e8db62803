import { expect, test } from "vitest";
import { Stage } from "../../../cli/rehearsal/stage.ts";
import { Hub } from "../../../shared/hub/client.ts";
import { ConfigMaps, Deployments } from "../../../shared/index.ts";
import { namespaceNamed, workload } from "./world.ts";

/** The same requests go to a stage and then to the API server, which must answer alike. */
export function stageCases(world) {
  const content = ({ metadata: { name, labels, finalizers, deletionTimestamp }, data }) => ({
    name,
    labels,
    finalizers,
    deleting: Boolean(deletionTimestamp),
    data,
  });
  const refusal = (work) =>
    work.then(
      () => "accepted",
      ({ reason }) => reason,
    );

  async function script(hub, namespace) {
    const id = (name) => ({ namespace, name });
    const first = await hub.get(ConfigMaps, id("b"));
    const said = [
      content(await hub.patch(ConfigMaps, first, { metadata: { labels: { tier: "gold" } }, data: { x: null } })),
      await refusal(hub.update(ConfigMaps, first)),
      await refusal(hub.create(ConfigMaps, { metadata: id("d") })),
      await refusal(hub.apply(ConfigMaps, { metadata: { ...id("d"), resourceVersion: "1" } })),
      content(
        await hub.apply(ConfigMaps, { metadata: { ...id("e"), resourceVersion: "1" }, data: { x: "1", y: "2" } }),
      ),
      content(await hub.apply(ConfigMaps, { metadata: id("e"), data: { y: "3" } })),
    ];
    const held = await hub.create(ConfigMaps, { metadata: { ...id("a"), finalizers: ["test.hubstep.io/hold"] } });
    for (const object of [held, await hub.get(ConfigMaps, id("f"))]) await hub.delete(ConfigMaps, object);
    for (const labelSelector of [undefined, "tier", "!tier", "tier in (gold, tin),tier!=tin", "tier notin (gold)"]) {
      const pages = await Array.fromAsync(hub.pages(ConfigMaps, { namespace, labelSelector, limit: 2 }));
      said.push(pages.flatMap(({ items }) => items.map(content)));
    }
    const { metadata, spec } = workload("web", namespace);
    spec.template.spec.containers[0] = { name: "web", image: "shop:2" };
    const applied = await hub.apply(Deployments, { metadata, spec }, { manager: "admin" });
    return [...said, applied.metadata.generation, applied.spec];
  }

  test.each(["live", "listed"])("a stage answers as the API server does, with %s reads", async (namespace) => {
    const { hub, admin, reader } = world;
    const web = workload("web", namespace);
    web.spec.template.spec.containers[0].env = [{ name: "DROPPED", value: "1" }];
    await hub.apply(namespaceNamed(namespace), web);
    for (const name of "bdfh") {
      await admin.create(ConfigMaps, {
        metadata: { namespace, name, labels: { tier: "tin" } },
        data: { x: "1", y: "1" },
      });
    }
    const stage = new Stage(reader.transport, Date.now);
    if (namespace === "listed") await stage.preload(ConfigMaps, "v1");
    const rehearsed = await script(new Hub(stage.transport("test")), namespace);
    expect(rehearsed).toEqual(await script(admin, namespace));
  });
}
