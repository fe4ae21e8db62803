import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { Agent } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { type Connection, type HubResponse, openRequest } from "../../shared/hub/transport.ts";
import type { LocalHub } from "../hub.ts";

/** An error as the API server words it. */
export function failure(code: number, reason: string): HubResponse {
  const status = { kind: "Status", apiVersion: "v1", status: "Failure", message: `injected ${reason}`, reason, code };
  return { status: code, body: JSON.stringify(status), retryAfter: code === 429 ? "2" : undefined };
}

/** Stands between a watcher and the hub, on a socket in the hub's private directory. */
export class Gateway {
  /** What the watcher connects to. */
  readonly connection: Connection;
  /** The hub and the credential behind the gateway. */
  upstream: Connection;
  /** Answers a request in the hub's place, or gives the path to ask the hub for. */
  intercept: (path: string) => HubResponse | string = (path) => path;
  readonly #server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    this.#forward(request, response).catch(() => response.destroy());
  });
  readonly #watches = new Map<ServerResponse, IncomingMessage>();

  constructor(hub: LocalHub, upstream: Connection) {
    const socket = join(hub.directory, randomUUID().slice(0, 8));
    const agent = Object.assign(new Agent({ keepAlive: true }), { createConnection: () => connect(socket) });
    this.#server.listen(socket);
    this.upstream = upstream;
    this.connection = { server: hub.server, options: async () => ({ agent }), invalidate: () => undefined };
  }

  /** The open watches pass nothing more on, and do not end. Call the result to drop them. */
  silence(): () => void {
    const silenced = [...this.#watches];
    this.#watches.clear();
    for (const [response, source] of silenced) source.unpipe(response).destroy();
    return () => {
      for (const [response] of silenced) response.destroy();
    };
  }

  /** Ends the open watches as the hub does when their position is too old. */
  expire(): void {
    const event = `{"type":"ERROR","object":${failure(410, "Expired").body}}\n`;
    const open = [...this.#watches.keys()];
    this.silence();
    for (const response of open) response.end(event);
  }

  async stop(): Promise<void> {
    this.#server.close().closeAllConnections();
    await once(this.#server, "close");
  }

  async #forward({ url = "", headers }: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = this.intercept(url);
    if (typeof path !== "string") return void response.writeHead(path.status).end(path.body);
    const source = await openRequest(this.upstream, { method: "GET", path, accept: headers.accept }, { silenceMs: 0 });
    if (response.destroyed) return void source.destroy();
    const isWatch = path.includes("watch=true");
    if (isWatch) this.#watches.set(response, source);
    response.writeHead(source.statusCode ?? 502).flushHeaders();
    response.on("close", () => {
      this.#watches.delete(response);
      if (!source.complete) source.destroy();
    });
    source.on("error", () => (!isWatch || this.#watches.has(response)) && response.destroy()).pipe(response);
  }
}
