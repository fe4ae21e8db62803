import type { SQSClient } from "@aws-sdk/client-sqs";
import { messageOf } from "../errors.ts";
import { HubUnavailableError } from "../hub/errors.ts";
import { eksToken } from "./eks.ts";
import type { Environment, HubAddress } from "./environment.ts";
import { secretsManagerStore } from "./token-store.ts";

/** Loads a role's current bearer token. While there is none the hub counts as unavailable, so no work is lost. */
export function tokenSource(
  role: string,
  hub: HubAddress,
  environment: Environment,
  sqs: SQSClient,
): () => Promise<string> {
  const { eksCluster } = hub;
  if (eksCluster) return () => eksToken(eksCluster, sqs.config);
  const store = secretsManagerStore(hub.server, (name) => environment.HUBSTEP_SECRETS[name]);
  return async () => {
    const stored = await store.get(role).catch((error: unknown) => {
      throw new HubUnavailableError(`cannot read the token of ${role} from Secrets Manager: ${messageOf(error)}`);
    });
    if (!stored) throw new HubUnavailableError(`${role} has no token for ${hub.server}: run hubstep bootstrap`);
    return stored.token;
  };
}
