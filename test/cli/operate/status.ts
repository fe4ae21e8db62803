import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { explain } from "../../../cli/explanation.ts";
import { applyManagement, applyTemplate, schedule } from "../../../local/fleet.ts";
import { toDeadLetters } from "../../../shared/queues/envelope.ts";
import { sqsSender } from "../../../shared/queues/sender.ts";
import { CLI } from "../hubstep.ts";

export function statusCases(world) {
  const ask = (what, namespace = undefined) =>
    explain(world.reader.transport, world.stack.controllers, what, { namespace });
  const notes = ({ steps }) => steps.flatMap((step) => step.notes).join("\n");

  test("explain says what an object waits for, what holds it, and what the next step would do", async () => {
    const { admin, clusters } = world;
    await world.writtenDuring(async () => {
      await schedule(admin, "slow", clusters);
      await applyTemplate(admin, "slow");
      const rolloutStrategy = { type: "Progressive", progressive: { maxConcurrency: 1 } };
      await applyManagement(admin, "slow", { placements: [{ name: "slow", rolloutStrategy }] });
    });
    await world.pause("clustermanagementaddon/agent", { reason: "look \u001b[31mout" });
    await applyTemplate(admin, "agent", { image: "example.com/agent:9" });
    const [waiting, paused, absent] = await Promise.all([
      world.cli("explain", "managedclusteraddon/slow", "-n", clusters[2], "--all"),
      world.cli("explain", "ManagedClusterAddOn/agent", "-n", clusters[0]),
      world.cli("explain", "managedclusteraddon/slow", "-n", "elsewhere"),
    ]);
    expect([waiting.code, paused.code, absent.code], waiting.stderr).toEqual([0, 0, 1]);
    expect(waiting.stdout).toMatch(
      /Waiting for its turn in the rollout of placement default\/slow[\s\S]*change nothing/,
    );
    expect(paused.stdout).toMatch(/ClusterManagementAddOn agent is paused since \S+ \(look \\u001b\[31mout\)/);
    expect(paused.stdout).toMatch(/~ change ManifestWork [\s\S]*\+ \S+image: example.com\/agent:9/);
    expect(waiting.stdout).toContain("0 of 3 clusters completed");
    expect(paused.stdout).toContain("--all also runs rollout/agent");
    expect(absent.stdout).toMatch(/does not exist[\s\S]*Cluster elsewhere is in no decision/);
  });

  test("explain serves every controller, and objects that only signal", async () => {
    expect(notes(await ask("deployments.apps/a", "shops"))).toContain("belongs to PropagationPolicy shops/p");
    expect(notes(await ask("multiclusterhub/hub", "open-cluster-management"))).toContain("is in phase");
    const policy = await ask("operatorpolicy/logs", "default");
    expect(policy.steps).toMatchObject([{ key: "policy/default/logs", wakeAt: expect.any(String) }]);
    expect((await ask("widget/plain")).steps).toMatchObject([{ controller: "painter", key: "plain" }]);
    expect((await ask("addontemplate/slow")).steps[0].key).toBe("addon/slow");
    await expect(ask("node/n")).rejects.toThrow("Node is not a kind that addons,");
  });

  test("status shows the hub alone when there is no stack, and queues and dead letters beside it when there is", async () => {
    const { hub, stack } = world;
    const alone = await world.cli("status");
    expect(alone.code, alone.stderr).toBe(0);
    expect(alone.stdout).toMatch(/ClusterManagementAddOn slow +\[\.{20}\] 0\/3 /);
    expect(alone.stdout).toMatch(/ClusterManagementAddOn agent is paused[\s\S]*no queues are shown/);

    const { endpoint, sqs, queueUrl } = stack.emulator;
    const runs = join(hub.directory, "runs");
    const run = { v: 1, pid: process.pid, endpoint, controllers: ["addons"], kubeconfig: hub.kubeconfig };
    await mkdir(runs);
    await writeFile(join(runs, "1.json"), JSON.stringify(run));
    const { cwd, env } = world.options;
    const args = [CLI, "status", "--watch", "--interval", "0.1", "-o", "json"];
    const watch = spawn(process.execPath, args, { cwd, env: { ...process.env, ...env } });
    try {
      let output = "";
      watch.stdout.on("data", (chunk) => {
        output += chunk;
      });
      const latest = () => JSON.parse(output.split("\n").at(-2) ?? "{}").controllers?.[0];
      await expect.poll(latest).toMatchObject({ name: "addons", paused: false, queue: { deadLetters: 0 } });
      await sqsSender(sqs, queueUrl)(toDeadLetters("addons.fifo", "{}", "a test"));
      await expect.poll(latest).toMatchObject({ queue: { deadLetters: 1 } });
    } finally {
      watch.kill("SIGINT");
    }
    expect(await once(watch, "exit")).toEqual([0, null]);
    const both = await world.hubstep("status");
    expect(both).toMatchObject({ code: 1, stdout: expect.stringMatching(/addons +no +\d+ +\d+ +0 +\S+ +1\n/) });
    await rm(runs, { recursive: true });
    expect(await world.hubstep("status")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("give --kubeconfig"),
    });
  });
}
