import { once } from "node:events";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import * as z from "zod";
import { arn, type Template } from "./template.ts";

/** The access key of a person, who may do anything. Every other key is the logical ID of a role. */
export const OPERATOR = "operator";

export interface Call {
  role: string;
  /** As IAM names it: a batch call needs the permission of a single one. */
  action: string;
  resource: string;
  allowed: boolean;
}

export interface Gateway {
  endpoint: string;
  calls: Call[];
  stop(): void;
}

const bodySchema = z.looseObject({ QueueUrl: z.string().default(""), SecretId: z.string().optional() });

/** One loopback endpoint in front of the emulators. It refuses whatever the template does not allow the caller's role. */
export async function startGateway(
  template: Template,
  backends: { sqs: string; secretsmanager: string },
): Promise<Gateway> {
  const calls: Call[] = [];
  const grants = new Map<string, ReturnType<Template["grants"]>>();

  function allows(role: string, action: string, resource: string): boolean {
    if (!grants.has(role)) grants.set(role, template.grants(role));
    return (
      role === OPERATOR ||
      Boolean(grants.get(role)?.some((grant) => grant.action === action && grant.resource === resource))
    );
  }

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const [, role = "", service = ""] =
      /Credential=(\w+)\/\d+\/[\w-]+\/(\w+)\//.exec(incoming.headers.authorization ?? "") ?? [];
    const action = `${service}:${String(incoming.headers["x-amz-target"]).replace(/^.*\.|Batch$/g, "")}`;
    const known = service === "sqs" || service === "secretsmanager";
    let body = await text(incoming);
    const input = bodySchema.parse(known ? JSON.parse(body) : {});
    const resource = input.SecretId ?? arn(service, input.QueueUrl.slice(input.QueueUrl.lastIndexOf("/") + 1));
    const allowed = known && allows(role, action, resource);
    calls.push({ role, action, resource, allowed });
    if (!known || !allowed) {
      response
        .writeHead(400)
        .end(JSON.stringify({ __type: "AccessDeniedException", message: `${role} may not ${action} on ${resource}` }));
      return;
    }
    // moto chooses its own ARNs, so it is asked by name.
    if (input.SecretId) body = JSON.stringify({ ...JSON.parse(body), SecretId: input.SecretId.split(":").at(-1) });
    const { host: _host, ...headers } = { ...incoming.headers, "content-length": Buffer.byteLength(body) };
    const outgoing = request(backends[service], { method: "POST", headers }, (reply) => {
      reply.pipe(response.writeHead(reply.statusCode ?? 500, reply.headers));
    });
    response.on("close", () => response.writableFinished || outgoing.destroy());
    outgoing.on("error", () => response.destroy()).end(body);
  }

  const server = createServer((incoming, response) => serve(incoming, response).catch(() => response.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { endpoint, calls, stop: () => server.close().closeAllConnections() };
}
