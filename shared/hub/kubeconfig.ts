import type { RequestOptions } from "node:https";
import { KubeConfig } from "@kubernetes/client-node";
import { InputError, messageOf } from "../errors.ts";
import { cachedConnection, poolingAgent } from "./connection.ts";
import type { Connection } from "./transport.ts";

function load(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file);
  } catch (error) {
    // The parser's further lines quote the file, credentials included.
    throw new InputError(`cannot read kubeconfig ${file}: ${messageOf(error).split("\n")[0]}`);
  }
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new InputError(`kubeconfig ${file} has no current context with a cluster`);
  if (cluster.skipTLSVerify || !cluster.server.startsWith("https://")) {
    throw new InputError(`kubeconfig ${file} does not verify TLS: use an https server and its certificate-authority`);
  }
  return config;
}

/** Connects as the current context of this file, and of no other. A refused credential rereads the file. */
export function kubeconfigConnection(file: string): Connection {
  const cluster = load(file).getCurrentCluster();
  return cachedConnection(cluster?.server ?? "", async () => {
    const options: RequestOptions = {};
    await load(file).applyToHTTPSOptions(options);
    if (cluster?.proxyUrl) return options;
    const { headers, auth } = options;
    return { headers, auth, agent: poolingAgent({ ...options, servername: cluster?.tlsServerName }) };
  });
}
