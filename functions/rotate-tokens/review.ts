import * as z from "zod";
import { errorFor, parseStatus } from "../../shared/hub/errors.ts";
import type { Transport } from "../../shared/hub/transport.ts";

const replySchema = z.object({ status: z.object({ authenticated: z.boolean(), allowed: z.boolean() }).partial() });

const GROUPS = {
  TokenReview: "authentication.k8s.io",
  SubjectAccessReview: "authorization.k8s.io",
  SelfSubjectAccessReview: "authorization.k8s.io",
};

/** Asks the hub whether it accepts a token, or would allow a request. Nothing is stored. */
export async function review(transport: Transport, kind: keyof typeof GROUPS, spec: object): Promise<boolean> {
  const apiVersion = `${GROUPS[kind]}/v1`;
  const path = `/apis/${apiVersion}/${kind.toLowerCase()}s`;
  const { status, body, retryAfter } = await transport({
    method: "POST",
    path,
    body: JSON.stringify({ apiVersion, kind, spec }),
  });
  if (status >= 300) throw errorFor(`create a ${kind}`, status, parseStatus(body), retryAfter);
  const { authenticated, allowed } = replySchema.parse(JSON.parse(body)).status;
  return authenticated ?? allowed ?? false;
}
