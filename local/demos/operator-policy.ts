import controller from "../../functions/operator-policy/controller.ts";
import { GRACE_MS } from "../../functions/operator-policy/intervention.ts";
import { Policies, type Policy, Subscriptions } from "../../functions/operator-policy/resources.ts";
import { Namespaces } from "../../shared/hub/builtin.ts";
import { deploy } from "../deploy.ts";
import { Olm } from "../olm/olm.ts";
import { withProgress } from "../progress.ts";
import { waitFor } from "../wait.ts";
import type { Demo, DemoContext } from "./demo.ts";

const POLICY = { name: "log-operator", namespace: "policies" };
const SUBSCRIPTION = { name: "log-operator", namespace: "logging" };
const [PINNED, NEWER] = ["log-operator.v1.0.0", "log-operator.v1.1.0"];

function hasReason(policy: Policy | undefined, reason: string): boolean {
  return !!policy?.status?.conditions?.some((condition) => condition.reason === reason);
}

async function run({ hub, say, defer }: DemoContext): Promise<void> {
  const { admin } = hub;
  const olm = new Olm(admin);
  await olm.publish({
    name: SUBSCRIPTION.name,
    channels: { stable: [PINNED, NEWER] },
    suggestedNamespace: SUBSCRIPTION.namespace,
  });
  await admin.apply(Namespaces, { metadata: { name: POLICY.namespace } });
  defer(olm.start(SUBSCRIPTION.namespace));
  const stack = await deploy(hub, { controllers: [controller] });
  defer(() => stack.stop());

  const apply = (remediationAction: string): Promise<Policy> => {
    const subscription = { name: SUBSCRIPTION.name, startingCSV: PINNED };
    const spec = {
      remediationAction,
      complianceType: "musthave",
      upgradeApproval: "Automatic",
      subscription,
      versions: [PINNED],
    };
    return admin.apply(Policies, { metadata: POLICY, spec });
  };
  const verdict = (...reasons: string[]): Promise<string> =>
    waitFor(`the policy to report ${reasons.join(" and ")}`, async () => {
      const policy = await admin.get(Policies, POLICY);
      return reasons.every((reason) => hasReason(policy, reason)) && policy?.status?.compliant;
    });
  const writes = (kind: string): number =>
    stack.recorder.writes.filter(
      ({ object }) => String(object).startsWith(`${kind} `) && String(object).endsWith(`/${POLICY.name}`),
    ).length;

  say(`A policy wants ${PINNED} and no other version. A stand-in plays OLM.\n`);
  await apply("inform");
  say(`inform    ${await verdict("SubscriptionMissing")}: the operator is missing, and nothing was changed.`);
  await apply("enforce");
  const installed = await verdict("InstallSucceeded", "InstallPlanRequiresApproval");
  say(`enforce   ${installed}: ${PINNED} is installed, and the upgrade to ${NEWER} is held.`);

  const stuckAt = Date.now();
  await olm.forget(SUBSCRIPTION, PINNED);
  say(`stuck     ${await verdict("ConstraintsNotSatisfiable")}: OLM has forgotten that it installed the operator.`);
  const before = writes(Policies.kind);
  for (let count = 0; count < 100; count++) await olm.forget(SUBSCRIPTION, PINNED);
  say(`reworded  OLM changed its message 100 times. Writes to the policy's status: ${writes(Policies.kind) - before}.`);

  await withProgress(`Giving OLM ${GRACE_MS / 1000} s to recover by itself`, () =>
    waitFor("the repair", async () => (await admin.get(Subscriptions, SUBSCRIPTION))?.status?.currentCSV, {
      intervalMs: 250,
      timeoutMs: 120_000,
    }),
  );
  const waited = Date.now() - stuckAt;
  if (waited < GRACE_MS) throw new Error(`the repair came after only ${waited} ms`);
  const repaired = await verdict("InstallSucceeded", "SubscriptionMatches");
  say(`repaired  ${repaired}: after ${Math.round(waited / 1000)} s, hubstep pointed the Subscription at ${PINNED}.`);
}

export default {
  controller,
  inspect: `get operatorpolicy ${POLICY.name} -n ${POLICY.namespace} -o yaml`,
  run,
} satisfies Demo;
