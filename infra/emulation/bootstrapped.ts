import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import type { LocalHub } from "../../local/hub.ts";
import { ownModule } from "../own-module.ts";
import { Cloud } from "./cloud.ts";
import { synthesize } from "./synth.ts";

/** Synthesizes the default stack for a throwaway hub, deploys it on this machine, bootstraps it, and runs `use`. */
export async function withBootstrapped(hub: LocalHub, use: (cloud: Cloud) => Promise<void>): Promise<void> {
  const [file, outdir] = [join(hub.directory, "hubstep.yaml"), join(hub.directory, "cdk.out")];
  await writeFile(file, JSON.stringify({ hub: { server: hub.server, caData: btoa(hub.ca) } }));
  await synthesize(file, outdir);
  const cloud = new Cloud(outdir, "hubstep");
  try {
    await cloud.deploy();
    const args = [ownModule("cli/main"), "bootstrap", "--config", file, "--kubeconfig", hub.kubeconfig];
    await promisify(execFile)(process.execPath, args, { env: cloud.operator });
    await cloud.restartWatcher();
    await use(cloud);
  } finally {
    await cloud.stop();
  }
}
