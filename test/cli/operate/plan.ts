import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ManifestWorks } from "../../../functions/addons/api/work.ts";
import { MultiClusterHubs } from "../../../functions/hub-installer/resources.ts";
import { Policies } from "../../../functions/operator-policy/resources.ts";
import { applyManagement, applyTemplate, schedule } from "../../../local/fleet.ts";
import { Olm } from "../../../local/olm/olm.ts";
import { ConfigMaps } from "../../../shared/index.ts";
import { Widgets } from "../../support/widgets.ts";
import { account, namespaceNamed, propagationPolicy, workload } from "./world.ts";

const ALL = ["addons", "propagation", "operator-policy", "hub-installer", "painter"];
const PAINTER = join(import.meta.dirname, "../../infra/painter.ts");
const secret = (password) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "login", namespace: "agents" },
  stringData: { password },
});

export function planCases(world) {
  const config = () => join(world.hub.directory, "painter.yaml");

  /** Makes a change while everything is paused. The plan must name exactly the objects that are then written. */
  async function predict(change, meanwhile = undefined) {
    await world.stack.idle();
    await Promise.all(ALL.map((name) => world.pause(name, { config: config() })));
    await change();
    const plan = await world.plan(ALL);
    expect(plan.errors).toEqual([]);
    await meanwhile?.();
    const written = await world.writtenDuring(() => world.resume(undefined, { all: true }));
    expect(plan.changes.map(({ object }) => object).sort()).toEqual(written);
    expect(await world.plan(ALL)).toMatchObject({ changes: [], errors: [] });
    return (object) => plan.changes.find((each) => each.object === object);
  }

  test("predicts what all four controllers and a user's own then create, and is silent afterwards", async () => {
    const { admin, hub, clusters } = world;
    await writeFile(config(), `modules: [${JSON.stringify(PAINTER)}]\n`);
    const planned = await predict(async () => {
      await hub.apply(...["open-cluster-management", "shops", "logging"].map(namespaceNamed));
      await schedule(admin, "all", clusters);
      await applyTemplate(admin, "agent", { extra: [secret("first-password")] });
      await applyManagement(admin, "agent", { placements: [{ name: "all" }] });
      await hub.apply(
        ...["a", "b", "c"].map((name) => workload(name, "shops")),
        propagationPolicy("p", "shops", "east"),
      );
      await new Olm(admin).publish({ name: "logs", channels: { stable: ["logs.v1"] } });
      await admin.apply(Policies, {
        metadata: { name: "logs", namespace: "default" },
        spec: {
          remediationAction: "enforce",
          complianceType: "musthave",
          upgradeApproval: "None",
          subscription: { name: "logs", namespace: "logging" },
        },
      });
      await admin.apply(MultiClusterHubs, {
        metadata: { name: "hub", namespace: "open-cluster-management" },
        spec: {},
      });
      await admin.apply(Widgets, { metadata: { name: "plain" }, spec: { size: 1 } });
    });
    const [work] = await admin.list(ManifestWorks, { namespace: clusters[0] });
    const { manifest } = planned(`ManifestWork ${clusters[0]}/${work.metadata.name}`);
    expect(JSON.stringify(manifest.spec)).toHaveLength(
      JSON.stringify(work.spec).replace("first-password", "***").length,
    );
    expect(planned("ResourceBinding shops/b-deployment").action).toBe("create");
    expect(planned("Subscription logging/logs").action).toBe("create");
    expect(planned("Deployment open-cluster-management/console").action).toBe("create");
    expect(planned("Widget plain").fields).toEqual([{ path: "spec.colour", after: expect.any(String) }]);
  });

  test("predicts an upgrade, a moved policy and the repair of drift, and prints no Secret's value", async () => {
    const { admin, hub } = world;
    const planned = await predict(
      async () => {
        await applyTemplate(admin, "agent", { image: "example.com/agent:2", extra: [secret("second-password")] });
        await hub.apply(propagationPolicy("p", "shops", "west"));
        const metadata = { name: "console", namespace: "open-cluster-management" };
        await admin.apply(ConfigMaps, { metadata, data: { TITLE: "Edited" } });
      },
      async () => {
        const [text, json] = await Promise.all([world.cli("plan"), world.cli("plan", "-o", "json")]);
        expect([text.code, json.code], text.stderr).toEqual([1, 1]);
        expect(text.stdout).toMatch(/- \S+\.image: example.com\/agent:1\n +\+ \S+\.image: example.com\/agent:2\n/);
        expect(text.stdout).toMatch(/password: \*\*\* \(before\)\n.*password: \*\*\* \(after\)/);
        expect(text.stdout).toMatch(/addons +ManifestWork +0 +3 +0/);
        expect(JSON.parse(json.stdout).changes.filter(({ kind }) => kind === "ManifestWork")).toHaveLength(3);
        expect(text.stdout + json.stdout).not.toMatch(/(first|second)-password/);
      },
    );
    expect(planned("ConfigMap open-cluster-management/console").fields).toEqual([
      { path: "data.TITLE", before: "Edited", after: "Fleet console" },
    ]);
    expect(planned("ResourceBinding shops/a-deployment").fields).toEqual([
      { path: "spec.placement.clusterAffinity.clusterNames[0]", before: "east", after: "west" },
    ]);
  });

  test("exits 0 on a converged hub, and 2 for a step that fails or never settles, or a forbidden read", async () => {
    const { admin, hub } = world;
    await world.pause("painter", { config: config() });
    await admin.apply(Widgets, { metadata: { name: "sad" }, spec: { mood: "failing" } });
    await admin.apply(Widgets, { metadata: { name: "busy" }, spec: { mood: "restless" } });
    const blind = await account(hub, "blind", []);
    const [converged, failing, forbidden] = await Promise.all([
      world.cli("plan"),
      world.cli("plan", "--config", config()),
      world.hubstep("plan", "--kubeconfig", blind.kubeconfig),
    ]);
    expect(converged).toMatchObject({ code: 0, stdout: expect.stringContaining("No changes.") });
    expect(failing.code).toBe(2);
    expect(failing.stdout).toContain("painter: sad: this widget is failing");
    expect(failing.stdout).toContain("painter: busy: it has not settled");
    expect(forbidden).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringMatching(/hubstep: cannot list .* forbidden/),
    });
    for (const name of ["sad", "busy"]) await admin.delete(Widgets, await admin.get(Widgets, { name }));
    await world.resume("painter");
  });

  test("has sent nothing but reads", async () => {
    const requests = (await world.hub.audit()).filter(({ user }) => user.endsWith(":reader"));
    expect(requests.length).toBeGreaterThan(100);
    expect(requests.filter(({ write }) => write)).toEqual([]);
  });
}
