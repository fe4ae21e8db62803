import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { SendMessageCommand } from "@aws-sdk/client-sqs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { loopbackSqs } from "../../local/emulator.ts";
import { waitFor } from "../../local/index.ts";
import { useHub } from "../support/hub.ts";
import { Widgets } from "../support/widgets.ts";
import { CLI, hubstep } from "./hubstep.ts";

const context = useHub([Widgets]);
const options = () => ({ cwd: context.hub.directory, env: { HUBSTEP_CACHE: context.hub.directory } });
const cli = (...args) => hubstep(args, options());
const put = (name, spec = {}) => context.hub.admin.apply(Widgets, { metadata: { name }, spec: { size: 1, ...spec } });
let run: ChildProcess;
let output = "";
let inject: (queue: string, body: string, more?: object) => Promise<unknown>;
const deaths = () => output.match(/"step failed and was dead-lettered"/g)?.length ?? 0;

beforeAll(async () => {
  const { directory, kubeconfig } = context.hub;
  const painter = JSON.stringify(join(import.meta.dirname, "../infra/painter.ts"));
  await writeFile(
    join(directory, "mine.yaml"),
    `modules: [${painter}]\ncontrollers:\n  painter: { palette: . }\ntuning: { batchSeconds: 0 }\n`,
  );
  await writeFile(join(directory, "colour"), "teal");
  const args = [CLI, "run", "--kubeconfig", kubeconfig, "--config", join(directory, "mine.yaml")];
  run = spawn(process.execPath, args, { env: { ...process.env, ...options().env } });
  for (const stream of [run.stdout, run.stderr]) {
    stream.on("data", (chunk) => {
      output += chunk;
    });
  }
  await waitFor("hubstep run", () => output.includes("hubstep: running painter"));
  const [, endpoint] = /queues at (\S+)/.exec(output);
  inject = (queue, MessageBody, more = {}) =>
    loopbackSqs(endpoint).send(
      new SendMessageCommand({ QueueUrl: `${endpoint}/000000000000/${queue}`, MessageBody, ...more }),
    );
});
afterAll(() => run?.kill("SIGKILL"));

test("run takes its controllers and settings from the config file, with paths relative to it", async () => {
  await put("plain");
  await expect.poll(async () => (await context.hub.admin.get(Widgets, { name: "plain" })).spec.colour).toBe("teal");
});

test("doctor finds the run, and checks it with no flags", async () => {
  const { code, stdout } = await cli("doctor");
  expect(code, stdout).toBe(0);
  expect(stdout).toMatch(/ok +round trip of painter +answered in/);
});

test("redrive lists causes as plain text, resets attempts, and loses no key that fails again", async () => {
  await put("doomed", { mood: "hopeless" });
  await expect.poll(deaths).toBe(1);
  await inject("timers", "\u009b[31m{oops");
  await put("tired", { mood: "failing" });
  // As SQS leaves them after five crashes: without a reason, and in their key's group.
  for (const id of ["1", "2"]) {
    await inject("dead-painter.fifo", '{"controller":"painter","key":"tired","attempt":12}', {
      MessageGroupId: "tired",
      MessageDeduplicationId: id,
    });
  }
  await expect.poll(() => output).toContain("malformed message dead-lettered");
  const listed = await cli("redrive", "--dry-run");
  expect(listed.code).toBe(1);
  expect(listed.stdout).toMatch(/painter +doomed +kept +this widget is hopeless/);
  expect(listed.stdout).toMatch(/painter +tired +kept +its function crashed/);
  expect(listed.stdout).toMatch(/- +\\u009b\[31m\{oops +kept +malformed message: the body is not JSON/);

  const first = await cli("redrive", "-o", "json");
  const actions = ({ stdout }) => JSON.parse(stdout).map(({ key, action }) => `${key} ${action}`);
  expect(first.code).toBe(1);
  expect(new Set(actions(first))).toEqual(new Set(["doomed resent", "tired resent", "undefined kept"]));
  expect(actions(first).filter((action) => action === "tired resent")).toHaveLength(2);
  await expect.poll(() => output).toMatch(/"key":"tired","cause":"hubstep redrive[^\n]*"attempt":1\b/);
  await expect.poll(deaths).toBe(1 + actions(first).filter((action) => action === "doomed resent").length);
  expect((await cli("doctor")).stdout).toMatch(/FAILED +dead letters +1 in dead-painter.fifo, 1 in dead-timers/);

  await Promise.all([put("doomed"), put("tired")]);
  const second = await cli("redrive", "--discard-malformed", "-o", "json");
  expect([second.code, actions(second)]).toEqual([0, ["doomed resent", "undefined discarded"]]);
});

test("retry runs a key each time that it is sent, and refuses a controller that is not there", async () => {
  const before = deaths();
  await put("again", { mood: "hopeless" });
  await expect.poll(deaths).toBe(before + 1);
  expect((await cli("retry", "painter", "again", "--local")).code).toBe(0);
  await expect.poll(deaths).toBe(before + 2);
  expect((await cli("retry", "painter")).stdout).toMatch(/^Sent every key of painter to the local run/);
  await expect.poll(deaths).toBe(before + 3);
  expect(await cli("retry", "addons")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no controller "addons": choose from painter'),
  });
});

test("rbac prints manifests that the hub accepts", async () => {
  const { stdout } = await cli("rbac", "--controllers", "addons,propagation");
  const applied = await context.hub.apply(...parseAllDocuments(stdout).map((document) => document.toJS()));
  const names = applied
    .filter(({ kind }) => /^(Namespace|ServiceAccount)$/.test(kind))
    .map(({ metadata }) => metadata.name);
  expect(names).toEqual(["hubstep", "hubstep-watcher", "hubstep-addons", "hubstep-propagation", "hubstep-rotator"]);
});

test("a mistake in the config file or the flags is one line", async () => {
  await writeFile(join(context.hub.directory, "bad.yaml"), "controllers:\n  addons:\n    graceSecs: 5\n");
  expect(await cli("run", "--kubeconfig", "none", "--config", "bad.yaml")).toEqual({
    code: 2,
    stdout: "",
    stderr: "hubstep: bad.yaml:3: controllers.addons.graceSecs: unknown field\n",
  });
  expect((await cli("run", "--kubeconfig", "none", "--catalog", ".")).stderr).toMatch(
    /^hubstep: --catalog is for hub-installer.*\n$/,
  );
});

test("a run that has stopped is not found", async () => {
  run.kill("SIGTERM");
  expect(await once(run, "exit")).toEqual([0, null]);
  expect(await cli("retry", "painter")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no hubstep run is active"),
  });
});
