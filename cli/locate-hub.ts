import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { findConfigFile, readConfigFile } from "../infra/config.ts";
import { kubeconfigConnection } from "../shared/hub/kubeconfig.ts";
import type { Connection } from "../shared/hub/transport.ts";
import { type HubFlags, NoHubError } from "./hub.ts";
import { chooseRun, type LocalRun, localRuns } from "./local-runs.ts";
import { sameServer } from "./servers.ts";

function connectionTo(server: string, kubeconfig: string): Connection | undefined {
  try {
    const connection = kubeconfigConnection(kubeconfig);
    return sameServer(connection.server, server) ? connection : undefined;
  } catch {
    // Nobody asked for this file, so its faults are not ours to report.
    return undefined;
  }
}

export async function locateHub(flags: HubFlags): Promise<{ connection: Connection; run: LocalRun | undefined }> {
  const { kubeconfig, local } = flags;
  const named = local ? chooseRun(local === true ? undefined : local) : undefined;
  if (kubeconfig !== undefined) {
    const connection = kubeconfigConnection(kubeconfig);
    return { connection, run: named ?? localRuns().find((run) => connectionTo(connection.server, run.kubeconfig)) };
  }
  const file = findConfigFile(flags.config);
  const server = !named && file !== undefined ? (await readConfigFile(file)).hub?.server : undefined;
  if (server !== undefined) {
    const files = (process.env.KUBECONFIG || join(homedir(), ".kube/config")).split(delimiter);
    const connection = files.map((each) => connectionTo(server, each)).find(Boolean);
    if (connection) return { connection, run: undefined };
    throw new NoHubError(`kubectl's current context is not the hub of ${file}, ${server}: give --kubeconfig`);
  }
  if (flags.stack || localRuns().length === 0)
    throw new NoHubError("nothing says which hub is meant: give --kubeconfig");
  const run = named ?? chooseRun();
  return { connection: kubeconfigConnection(run.kubeconfig), run };
}
