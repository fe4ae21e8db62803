import {
  describeObject,
  type HubReader,
  isRefusal,
  type KubeObject,
  metadataOf,
  nextTick,
  type ObjectName,
  type Result,
  type Step,
} from "../../shared/index.ts";
import { ifServed } from "./absent.ts";
import { claimsOn, idLabel, sameClaim } from "./claims.ts";
import { runKeys } from "./keys.ts";
import type { Kind } from "./kinds.ts";
import { type Policy, toPolicy } from "./policy.ts";
import { type Problem, problemsOf } from "./policy-problems.ts";
import { policiesIn } from "./resources.ts";
import { Scope, type Settings } from "./settings.ts";

const STUCK_AFTER_MS = 5 * 60_000;
/** A deletion looks again at the first of these periods that is at least a tenth of its age. */
const POLL_PERIODS_MS = [1000, 4000, 16_000];
const SLOWEST_POLL_MS = 64_000;

function finalizerOf({ namespace }: Policy): string {
  return `karmada.io/${namespace ? "" : "cluster-"}propagation-policy-controller`;
}

/** Some of the templates that carry a policy's claim, and none only if there are none. */
async function someClaimed(hub: HubReader, kind: Kind, policy: Policy): Promise<KubeObject[]> {
  const selection = { namespace: policy.namespace, labels: { [idLabel(policy.namespace)]: policy.id }, limit: 100 };
  for await (const { items } of hub.pages(metadataOf(kind), selection)) {
    const claimed = items.filter(({ metadata }) => claimsOn(metadata).some((claim) => sameClaim(claim, policy)));
    if (claimed.length > 0) return claimed;
  }
  return [];
}

async function finalize(step: Step<Settings>, policy: Policy): Promise<Result | undefined> {
  const { hub, settings } = step;
  const { object, title } = policy;
  const { finalizers = [], deletionTimestamp = "" } = object.metadata;
  if (!finalizers.includes(finalizerOf(policy))) return void step.note(`${title} waits for other finalizers.`);
  for (const kind of Scope.of(settings).kinds.values()) {
    const claimed = (await ifServed(someClaimed(hub, kind, policy))) ?? [];
    if (!claimed[0]) continue;
    step.note(`${title} is deleted once its templates, such as ${describeObject(claimed[0])}, are released.`);
    const age = step.now() - Date.parse(deletionTimestamp);
    if (age > STUCK_AFTER_MS) step.metric("StuckPolicyDeletions");
    const period = POLL_PERIODS_MS.find((each) => each >= age / 10) ?? SLOWEST_POLL_MS;
    const names = claimed.map(({ metadata }) => metadata);
    return { next: runKeys(kind, names), requeueAt: nextTick(step.now(), period) };
  }
  step.note(`${title} holds no template any more, so its finalizer is removed.`);
  const metadata = { finalizers: finalizers.filter((each) => each !== finalizerOf(policy)) };
  await hub.patch(policiesIn(policy.namespace), object, { metadata });
  return undefined;
}

/** Does what Karmada's webhook does to a new policy's metadata, where no webhook did. */
async function admit({ hub }: Step<Settings>, policy: Policy): Promise<Problem[]> {
  const { labels = {}, finalizers = [] } = policy.object.metadata;
  const label = idLabel(policy.namespace);
  if (labels[label] && finalizers.includes(finalizerOf(policy))) return [];
  const metadata = { labels: { [label]: policy.id }, finalizers: [...new Set([...finalizers, finalizerOf(policy)])] };
  try {
    await hub.patch(policiesIn(policy.namespace), policy.object, { metadata });
    return [];
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return [{ reason: "WriteRefused", message: `Its ID and finalizer are missing: ${error.message}.` }];
  }
}

/** A policy's own upkeep. The watches send the keys of its templates separately. */
export async function reconcilePolicy(step: Step<Settings>, id: ObjectName): Promise<Result | undefined> {
  const { hub, settings } = step;
  const object = await hub.get(policiesIn(id.namespace), id);
  if (!object) return void step.note(`${policiesIn(id.namespace).kind} ${id.name} does not exist.`);
  const policy = toPolicy(object, settings);
  if (policy.terminating) return finalize(step, policy);
  const effect = policy.lazy ? "is lazy: a change waits for each template's next edit" : "applies its changes at once";
  step.note(`${policy.title} ${effect}.`);
  for (const problem of [...(await admit(step, policy)), ...(await problemsOf(hub.shared, settings, policy))]) {
    step.note(`${policy.title}: ${problem.message}`);
    await step.event(object, { type: "Warning", ...problem });
  }
  return undefined;
}
