import { Agent, type AgentOptions, type RequestOptions } from "node:https";
import { createSecureContext } from "node:tls";
import type { Connection } from "./transport.ts";

const CREDENTIAL_CACHE_MS = 5 * 60_000;
const RELOAD_PAUSE_MS = 1000;

/** Keeps connections for reuse, and drops idle ones before a load balancer would do so unannounced. */
export function poolingAgent({
  ca,
  cert,
  key,
  servername,
}: Pick<AgentOptions, "ca" | "cert" | "key" | "servername">): Agent {
  // Given as a context, the certificates are not copied into the pool's key on every request.
  const secureContext = createSecureContext({ ca, cert, key });
  return new Agent({ secureContext, servername, rejectUnauthorized: true, keepAlive: true, timeout: 30_000 });
}

/** A connection that calls `load` at most every five minutes, or once a second while the hub refuses the result. */
export function cachedConnection(server: string, load: () => Promise<RequestOptions>): Connection {
  let cached: { options: Promise<RequestOptions>; loadedAt: number; lifetime: number } | undefined;
  const invalidate = (): void => {
    if (cached) cached.lifetime = RELOAD_PAUSE_MS;
  };
  return {
    server,
    invalidate,
    options() {
      if (!cached || Date.now() - cached.loadedAt > cached.lifetime) {
        cached = { options: load(), loadedAt: Date.now(), lifetime: CREDENTIAL_CACHE_MS };
        cached.options.catch(invalidate);
      }
      return cached.options;
    },
  };
}

/** A bearer-token connection. `ca` is PEM; without it the system's authorities apply. TLS is always verified. */
export function tokenConnection(server: string, ca: string | undefined, token: () => Promise<string>): Connection {
  const agent = poolingAgent({ ca });
  return cachedConnection(server, async () => ({ agent, headers: { authorization: `Bearer ${await token()}` } }));
}
