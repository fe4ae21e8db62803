import * as z from "zod";
import { type HubAddress, readEnvironment } from "../../shared/aws/environment.ts";
import { secretsManagerStore } from "../../shared/aws/token-store.ts";
import { tokenConnection } from "../../shared/hub/connection.ts";
import { httpTransport } from "../../shared/hub/transport.ts";
import { ROTATOR } from "../../shared/rbac.ts";
import { cloudWatchTelemetry } from "../../shared/telemetry.ts";
import { patient } from "./patient.ts";
import { type Rotation, rotateTokens } from "./rotate.ts";

/** A schedule's event, or `{"revoke": true}` from a person. */
const eventSchema = z.object({ revoke: z.boolean().optional() }).nullish();

/** The handler of `rotate-tokens`. It does nothing until `hubstep bootstrap` has stored its own first token. */
export function rotatorLambda(
  roles: readonly string[],
  hub: HubAddress,
  hours: number,
): (event: unknown) => Promise<Rotation[]> {
  const { HUBSTEP_STACK, HUBSTEP_SECRETS } = readEnvironment();
  const { log, publish } = cloudWatchTelemetry(HUBSTEP_STACK);
  const store = secretsManagerStore(hub.server, (role) => HUBSTEP_SECRETS[role]);
  return async (event) => {
    const revoke = eventSchema.parse(event)?.revoke;
    const own = await store.get(ROTATOR);
    if (!own) {
      log.warn("no token yet: run hubstep bootstrap", { server: hub.server });
      return [];
    }
    const transport = patient(httpTransport(tokenConnection(hub.server, hub.ca, async () => own.token)));
    const outcomes = await rotateTokens({ transport, store, roles, hours, revoke, clock: Date.now });
    for (const outcome of outcomes) {
      if (outcome.error) log.error("token not renewed", { ...outcome });
      else if (outcome.renewed || outcome.revoked > 0) log.info("token rotated", { ...outcome });
    }
    publish(ROTATOR, new Map([["TokenLifeLeft", Math.min(...outcomes.map(({ lifeLeft }) => lifeLeft))]]));
    return outcomes;
  };
}
