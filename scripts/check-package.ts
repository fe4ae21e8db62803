/** Installs the package in an empty folder and follows docs/library.md. `--git` installs from a git URL instead. */
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs, promisify } from "node:util";
import { awsEnvironment } from "../infra/emulation/synth.ts";
import { packageFaults, readManifest } from "./package-faults.ts";

const { git } = parseArgs({ options: { git: { type: "boolean" } } }).values;
const root = dirname(import.meta.dirname);
const scratch = mkdtempSync(join(tmpdir(), "hubstep-package-"));
const source = join(scratch, "source");
const project = join(scratch, "my project");

// `npm run` exports the checkout's prefix and puts its tools on the PATH. A user's folder has neither.
const inherited = Object.entries(process.env).filter(([name]) => !/^npm_(package|config_local)_/.test(name));
const path = (process.env.PATH ?? "").split(delimiter).filter((directory) => !directory.includes("node_modules"));
const base = { ...Object.fromEntries(inherited), ...awsEnvironment(), CDK_DISABLE_CLI_TELEMETRY: "true" };
const node24 = { ...base, PATH: path.join(delimiter) };
/** Without the Node that the launcher put first, so with the machine's own, however old. */
const ownNode = { ...base, PATH: path.slice(1).join(delimiter) };

async function run([program = "", ...args]: string[], { cwd = project, env = ownNode } = {}): Promise<string> {
  const started = performance.now();
  const { stdout } = await promisify(execFile)(program, args, { cwd, env, timeout: 600_000 }).catch((error) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
  console.log(`${((performance.now() - started) / 1000).toFixed(1).padStart(6)} s  ${program} ${args.join(" ")}`);
  return stdout;
}

/** Packs or commits a copy of the working tree, which leaves the checkout as it is, and gives what to install. */
async function publish(): Promise<string> {
  const listed = await run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: root });
  for (const file of listed.split("\0")) {
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(source, file));
  }
  const cwd = source;
  if (git) {
    await run(["git", "init", "--quiet"], { cwd });
    await run(["git", "add", "."], { cwd });
    await run(["git", "-c", "user.name=check", "-c", "user.email=", "commit", "--quiet", "-m", "Check"], { cwd });
    return `git+${pathToFileURL(source)}`;
  }
  symlinkSync(join(root, "node_modules"), join(source, "node_modules"));
  const tarball = await run(["npm", "pack", "--silent"], { cwd });
  return join(source, tarball.trim());
}

async function checkCommand(): Promise<void> {
  assert.deepEqual(packageFaults(join(project, "node_modules/hubstep"), [root, scratch]), []);
  assert.match(await run(["npx", "--no", "--", "hubstep", "--help"]), /^Usage: hubstep/);
  assert.match(await run(["npx", "--no", "hubstep", "demo"]), /\S/);
  // This one reads files of the package that are not code.
  assert.match(await run(["npx", "--no", "hubstep", "demo", "hub-installer"]), /\S/);
}

async function checkExample(): Promise<void> {
  const { devDependencies } = readManifest(root);
  const tools = ["typescript", "@types/node", "aws-cdk"].map((name) => `${name}@${devDependencies[name]}`);
  await run(["npm", "pkg", "set", "type=module"]);
  await run(["npm", "install", "--prefer-offline", "--save-dev", ...tools]);
  cpSync(join(root, "examples/banners"), project, { recursive: true });
  await run(["npx", "--no", "tsc"]);
  assert.match(await run(["npx", "--no", "hubstep", "rbac"]), /name: hubstep-banners/);
  assert.match(await run(["node", "--test", "--test-reporter=tap"], { env: node24 }), /^# pass 1$/m);
  await run(["npx", "--no", "--", "cdk", "synth", "--quiet", "--no-notices"], { env: node24 });
  const template = readFileSync(join(project, "cdk.out/banners.template.json"), "utf8");
  for (const part of ["Shows each Banner's text", "banners_banners.fifo", "AWS::CloudWatch::Alarm"]) {
    assert.ok(template.includes(part), `the example's stack lacks ${part}`);
  }
}

try {
  mkdirSync(project);
  console.log(`This machine's Node is ${(await run(["node", "--version"])).trim()}.`);
  const spec = await publish();
  await run(["npm", "install", "--prefer-offline", "--prefix", ".", spec]);
  await checkCommand();
  await checkExample();
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
