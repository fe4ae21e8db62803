import { readEnvironment } from "../../shared/aws/environment.ts";
import { awsServices } from "../../shared/aws/services.ts";
import type { Handler } from "../../shared/runtime/handler.ts";
import { relayHandler } from "./relay.ts";

/** The relay's Lambda handler. It has no credential for the hub. */
export function relayLambda(controllers: readonly string[]): Handler {
  return relayHandler(controllers, awsServices(readEnvironment()));
}
