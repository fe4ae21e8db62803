import type { Configured } from "../controller.ts";
import { tokenConnection } from "../hub/connection.ts";
import { httpTransport } from "../hub/transport.ts";
import { controllerHandler } from "../runtime/controller-handler.ts";
import type { Handler } from "../runtime/handler.ts";
import { tokenSource } from "./credentials.ts";
import { type HubAddress, readEnvironment } from "./environment.ts";
import { awsServices } from "./services.ts";

/** The Lambda handler of one controller. */
export function controllerLambda(configured: Configured, hub: HubAddress): Handler {
  const environment = readEnvironment();
  const services = awsServices(environment);
  const token = tokenSource(configured.controller.name, hub, environment, services.sqs);
  const transport = httpTransport(tokenConnection(hub.server, hub.ca, token));
  return controllerHandler(configured, { ...services, transport });
}
