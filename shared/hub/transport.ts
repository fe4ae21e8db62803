import type { IncomingMessage } from "node:http";
import { type RequestOptions, request } from "node:https";
import { urlToHttpOptions } from "node:url";
import { messageOf } from "../errors.ts";
import { HubUnavailableError } from "./errors.ts";

/** Where a hub is, and who we are to it. */
export interface Connection {
  server: string;
  /** TLS settings, a pooling agent and the credential. Called for every request, so it must cache. */
  options(): Promise<RequestOptions>;
  /** The hub refused the credential: load it afresh next time. */
  invalidate(): void;
}

export interface HubRequest {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** With the query string. */
  path: string;
  accept?: string;
  contentType?: string;
  body?: string;
}

export interface HubResponse {
  status: number;
  body: string;
  retryAfter?: string | undefined;
}

/** One exchange with the hub. Rehearsals and fault injection wrap it. Rejects only with `HubUnavailableError`. */
export type Transport = (request: HubRequest) => Promise<HubResponse>;

const REQUEST_SILENCE_MS = 20_000;

/** Sends a request and resolves once the headers arrive. The socket is dropped after `silenceMs` without a byte. */
export async function openRequest(
  connection: Connection,
  { method, path, accept = "application/json", contentType = "application/json", body }: HubRequest,
  { silenceMs, signal }: { silenceMs: number; signal?: AbortSignal },
): Promise<IncomingMessage> {
  const server = new URL(connection.server);
  const options = await connection.options();
  const headers = {
    ...options.headers,
    accept,
    "user-agent": "hubstep",
    ...(body !== undefined && { "content-type": contentType, "content-length": Buffer.byteLength(body) }),
  };
  const { hostname, port } = urlToHttpOptions(server);
  const fullPath = server.pathname.replace(/\/$/, "") + path;
  return new Promise((resolve, reject) => {
    const outgoing = request({ ...options, hostname, port, method, path: fullPath, headers, signal }, (response) => {
      if (response.statusCode === 401) connection.invalidate();
      resolve(response);
    });
    outgoing.setTimeout(silenceMs, () => outgoing.destroy(new Error(`no answer in ${silenceMs / 1000} s`)));
    outgoing.on("error", reject).end(body);
  });
}

export function readBody(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response
      .on("data", (chunk: Buffer) => chunks.push(chunk))
      .on("end", () => resolve(Buffer.concat(chunks).toString()))
      .on("error", reject);
  });
}

/** Raw JSON over the connection's pool. */
export function httpTransport(connection: Connection): Transport {
  return async (hubRequest) => {
    try {
      const response = await openRequest(connection, hubRequest, { silenceMs: REQUEST_SILENCE_MS });
      const body = await readBody(response);
      return { status: response.statusCode ?? 0, body, retryAfter: response.headers["retry-after"] };
    } catch (error) {
      if (error instanceof HubUnavailableError) throw error;
      throw new HubUnavailableError(`cannot reach the hub at ${connection.server}: ${messageOf(error)}`);
    }
  };
}
