import * as z from "zod";
import { ServiceAccounts } from "./builtin.ts";
import { errorFor, parseStatus } from "./errors.ts";
import { resourcePath } from "./paths.ts";
import { type ObjectName, qualifiedName } from "./resource.ts";
import type { Transport } from "./transport.ts";

const replySchema = z.object({ status: z.object({ token: z.string(), expirationTimestamp: z.string() }) });
export type Token = z.infer<typeof replySchema>["status"];

export interface TokenSpec {
  expirationSeconds: number;
  /** Deleting this object revokes the token. */
  boundObjectRef?: { apiVersion: string; kind: string; name: string; uid?: string };
}

/** Mints a service account's token through TokenRequest. */
export async function requestToken(transport: Transport, account: ObjectName, spec: TokenSpec): Promise<Token> {
  const { status, body, retryAfter } = await transport({
    method: "POST",
    path: `${resourcePath(ServiceAccounts, "v1", account.namespace, account.name)}/token`,
    body: JSON.stringify({ apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest", spec }),
  });
  if (status >= 300) throw errorFor(`get a token for ${qualifiedName(account)}`, status, parseStatus(body), retryAfter);
  return replySchema.parse(JSON.parse(body)).status;
}
