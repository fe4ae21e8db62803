import { patient } from "../functions/rotate-tokens/patient.ts";
import { InputError } from "../shared/errors.ts";
import { checkHub } from "../shared/hub/check.ts";
import { kubeconfigConnection } from "../shared/hub/kubeconfig.ts";
import { httpTransport } from "../shared/hub/transport.ts";
import { accountName, accounts, deployedAccounts, tokenRoles } from "../shared/rbac.ts";
import {
  type Check,
  check,
  probeCrds,
  probeDeadLetters,
  probePermissions,
  probeRoundTrip,
  probeToken,
} from "./checks.ts";
import { configFrom } from "./config.ts";
import { driftOf, requireHub } from "./deployment.ts";
import { findStack, type StackFlags } from "./stack.ts";

export interface DoctorFlags extends StackFlags {
  kubeconfig?: string;
  timeout: number;
}

const BOOTSTRAP = "Run hubstep bootstrap.";

/** Checks side by side. Those that need the hub are left out when it cannot be reached. */
export async function diagnose(flags: DoctorFlags): Promise<Check[]> {
  const stack = await findStack(flags);
  const { local } = stack;
  const kubeconfig = flags.kubeconfig ?? local?.kubeconfig;
  if (!kubeconfig) throw new InputError(`to check ${stack.description}, give the hub's --kubeconfig`);
  const config = await configFrom(local ? { ...local, controllers: local.controllers.join(",") } : flags);
  const deployed = local ? undefined : requireHub(config);
  if (flags.stack && flags.stack !== config.name)
    throw new InputError(`${config.file} is for the stack ${config.name}: give the --config of ${flags.stack}`);
  const authentication = deployed?.hub.authentication;
  const connection = kubeconfigConnection(kubeconfig);
  const transport = patient(httpTransport(connection));

  const checks = [
    check("stack", "Run cdk deploy, then hubstep bootstrap.", async () => {
      const drift = driftOf(config, stack);
      if (drift) throw new Error(drift);
      return `${stack.description} runs ${stack.controllers.join(", ")}`;
    }),
    check(
      "dead letters",
      "Read their causes with hubstep redrive --dry-run, mend those, then run hubstep redrive.",
      () => probeDeadLetters(stack),
    ),
  ];
  const hub = check("hub", `Check the server and credential in ${kubeconfig}, and your route to the hub.`, async () => {
    await checkHub(connection);
    return connection.server;
  });
  if (!(await hub).ok) return Promise.all([...checks, hub]);

  const all = authentication ? deployedAccounts(config.controllers, authentication) : accounts(config.controllers);
  const roles = authentication === "tokens" ? tokenRoles(stack.controllers) : [];
  const mendPermissions = local ? "Grant the kubeconfig's identity the rules that hubstep rbac prints." : BOOTSTRAP;
  const mendTrip = local
    ? "Read the output of hubstep run."
    : "Mend the failures above. If there are none, the function cannot reach the hub or SQS: its log says why.";
  return Promise.all([
    ...checks,
    hub,
    ...config.controllers.map((each) =>
      check(`CRDs of ${each.controller.name}`, "Install them on the hub. The watcher picks them up by itself.", () =>
        probeCrds(transport, each),
      ),
    ),
    ...all.map((account) =>
      check(`permissions of ${account.name}`, mendPermissions, () =>
        probePermissions(transport, account, authentication),
      ),
    ),
    ...roles.map((role) =>
      check(`token of ${accountName(role)}`, `${BOOTSTRAP} If this recurs, read the log of rotate-tokens.`, () =>
        probeToken(transport, requireHub(config), role),
      ),
    ),
    ...stack.controllers.map((name) =>
      check(`round trip of ${name}`, mendTrip, () => probeRoundTrip(transport, stack, name, flags.timeout)),
    ),
  ]);
}
