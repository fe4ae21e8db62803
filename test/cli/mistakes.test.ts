import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { freePorts } from "../../local/process.ts";
import { useHub } from "../support/hub.ts";
import { CLI, hubstep } from "./hubstep.ts";

const context = useHub();

async function kubeconfig(edit) {
  const file = join(context.hub.directory, `${crypto.randomUUID()}.kubeconfig`);
  await writeFile(file, await edit(await readFile(context.hub.kubeconfig, "utf8")));
  return file;
}

test.for([
  ["a kubeconfig that is not YAML", (text) => `token: hunter2\n\t${text}`, /cannot read kubeconfig \S+: /],
  [
    "a kubeconfig without a context",
    (text) => text.replace('"current-context":"hub"', '"current-context":"x"'),
    /has no current context/,
  ],
  [
    "an unreachable hub",
    async (text) => text.replace(/127.0.0.1:\d+/, `127.0.0.1:${(await freePorts(1))[0]}`),
    /cannot reach the hub at \S+: connect ECONNREFUSED/,
  ],
  [
    "a refused credential",
    (text) => text.replace(/"token":"[^"]+"/, '"token":"hunter2"'),
    /refused the credential \(401\)/,
  ],
])("%s gives one clear line", async ([, edit, line]) => {
  const { code, stdout, stderr } = await hubstep([
    "run",
    "--kubeconfig",
    await kubeconfig(edit),
    "--controllers",
    "addons",
  ]);
  expect({ code, stdout, lines: stderr.split("\n") }).toEqual({
    code: 2,
    stdout: "",
    lines: [expect.stringMatching(line), ""],
  });
  expect(stderr).not.toContain("hunter2");
});

test("missing CRDs are named in one line, and waited for, with a kubeconfig as Windows saves it", async () => {
  const file = await kubeconfig((text) => `\uFEFF# a comment\r\n${text}\r\n`);
  const env = { ...process.env, HUBSTEP_CACHE: context.hub.directory };
  const run = spawn(process.execPath, [CLI, "run", "--kubeconfig", file, "--controllers", "addons"], { env });
  onTestFinished(() => run.kill("SIGKILL"));
  const chunks = [];
  for (const stream of [run.stdout, run.stderr]) stream.on("data", (chunk) => chunks.push(chunk));
  await expect.poll(() => chunks.join("")).toContain("running addons");
  run.kill("SIGINT");
  expect(await once(run, "exit")).toEqual([0, null]);
  expect(chunks.join("").split("\n")).toEqual([
    expect.stringMatching(
      /^hubstep: waiting for CRDs that the hub lacks: clustermanagementaddons\.addon\S+, placements\./,
    ),
    expect.stringMatching(/^hubstep: running addons/),
    "",
  ]);
});
