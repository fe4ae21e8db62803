import { stringify } from "yaml";
import { patient } from "../functions/rotate-tokens/patient.ts";
import { rotateTokens } from "../functions/rotate-tokens/rotate.ts";
import type { Config } from "../infra/config.ts";
import { InputError, messageOf } from "../shared/errors.ts";
import { checkHub } from "../shared/hub/check.ts";
import { Hub } from "../shared/hub/client.ts";
import { tokenConnection } from "../shared/hub/connection.ts";
import { kubeconfigConnection } from "../shared/hub/kubeconfig.ts";
import { httpTransport, type Transport } from "../shared/hub/transport.ts";
import { isRecord, sameJson } from "../shared/json.ts";
import { ALL_KEYS } from "../shared/queues/message.ts";
import { accountName, deployedAccounts, rbacManifests, tokenRoles } from "../shared/rbac.ts";
import { applyAccounts } from "./accounts.ts";
import { configFrom } from "./config.ts";
import { type DeployedConfig, driftOf, requireHub, tokenStoreOf } from "./deployment.ts";
import { sameServer } from "./servers.ts";
import { deployedStack, sendKey } from "./stack-queues.ts";
import { plain, table, tell } from "./terminal.ts";

export interface BootstrapFlags {
  kubeconfig: string;
  config?: string;
  propose?: boolean;
  revoke?: boolean;
  tunnel?: boolean;
}

/** Prints the settings that differ from the file's, and grants none of them: that is for a person to decide. */
async function printProposals({ controllers, file = "the config file" }: Config, hub: Hub): Promise<void> {
  const proposals: Record<string, object> = {};
  for (const { controller, settings } of controllers) {
    const proposed = await controller.propose?.({ hub, settings }).catch((error: unknown) => {
      tell(`no proposal for ${controller.name}: ${messageOf(error)}`);
    });
    const changed = Object.entries(proposed ?? {}).filter(
      ([name, value]) => !(isRecord(settings) && sameJson(settings[name], value)),
    );
    if (changed.length > 0) proposals[controller.name] = Object.fromEntries(changed);
  }
  if (Object.keys(proposals).length === 0) {
    tell("the hub calls for no other settings");
    return;
  }
  console.log(
    plain(`# The hub calls for these settings. Put those that you trust in ${file}, then deploy and bootstrap.`),
  );
  console.log(
    stringify({ controllers: proposals }, { aliasDuplicateObjects: false }).trimEnd().split("\n").map(plain).join("\n"),
  );
}

/** Tokens from one cluster must never be stored for another, and a wrong CA is best found before any change. */
async function checkAddress({ hub, file }: DeployedConfig, server: string): Promise<void> {
  if (!sameServer(server, hub.server)) {
    throw new InputError(
      `the kubeconfig is for ${server}, but ${file} is for ${hub.server}: if these are one hub, add --tunnel`,
    );
  }
  await httpTransport(tokenConnection(hub.server, hub.ca, async () => ""))({ method: "GET", path: "/version" }).catch(
    (error: unknown) => {
      throw new InputError(`${messageOf(error)}: check hub.caFile in ${file}`);
    },
  );
}

async function storeTokens(config: DeployedConfig, transport: Transport, revoke: boolean | undefined): Promise<void> {
  const roles = tokenRoles(config.controllers.map(({ controller }) => controller.name));
  const outcomes = await rotateTokens({
    transport,
    store: tokenStoreOf(config),
    roles,
    hours: config.hub.tokenHours,
    clock: Date.now,
    revoke,
  });
  table(
    outcomes.map(({ role, error, renewed, revoked }) => [
      error ? "failed" : renewed ? "stored" : "kept",
      `token of ${accountName(role)}${revoked > 0 ? ` (${revoked} revoked)` : ""}`,
    ]),
  );
  const failed = outcomes.find(({ error }) => error);
  if (failed) throw new Error(`token of ${accountName(failed.role)}: ${failed.error}`);
}

export async function bootstrap(flags: BootstrapFlags): Promise<void> {
  const loaded = await configFrom(flags);
  const connection = kubeconfigConnection(flags.kubeconfig);
  await checkHub(connection);
  const transport = patient(httpTransport(connection));
  const hub = new Hub(transport, { manager: "hubstep-bootstrap" });
  if (flags.propose) return printProposals(loaded, hub);

  const config = requireHub(loaded);
  const { authentication } = config.hub;
  if (flags.revoke && authentication === "eks")
    throw new InputError("with EKS authentication there are no tokens to revoke");
  if (!flags.tunnel) await checkAddress(config, connection.server);
  const stack = await deployedStack(config.name, config.aws.region);
  const drift = driftOf(config, stack);
  if (drift) throw new InputError(`${drift}: run cdk deploy first`);

  const manifests = rbacManifests(deployedAccounts(config.controllers, authentication), authentication);
  const { repeated, changes, missingNamespaces } = await applyAccounts(hub, config.name, manifests);
  table(changes.length > 0 ? changes : [["The accounts and roles are up to date."]]);
  if (authentication === "tokens") await storeTokens(config, transport, flags.revoke);
  // Work that was refused for want of a permission gets no event when the permission arrives.
  if (repeated && changes.length > 0)
    await Promise.all(stack.controllers.map((name) => sendKey(stack, name, ALL_KEYS, "bootstrap")));
  await printProposals(config, hub);
  if (missingNamespaces.length > 0) {
    tell(
      `some roles belong in namespaces that the hub lacks: create ${missingNamespaces.join(", ")}, and bootstrap again`,
    );
    process.exitCode = 1;
  } else tell(`${stack.description} is bootstrapped: check it with hubstep doctor`);
}
