import { Events, hasStatus, isNamespaceEnding, metadataOf, type Step, sha256, timestamp } from "../../shared/index.ts";
import type { Policy } from "./resources.ts";

/** Clusters drop Events after an hour by default. An older history entry without one is not a lost write. */
const RESEND_MS = 45 * 60_000;
/** The parent Policy's status is built from Events of this source. */
const COMPONENT = "configuration-policy-controller";

/** `<owner>.<hex nanoseconds>`. The digits below a millisecond come from the policy, to tell its siblings apart. */
function eventName({ metadata }: Policy, time: number, repeat = false): string {
  const nanoseconds = BigInt(time) * 1_000_000n + (BigInt(`0x${sha256(metadata.uid).slice(0, 8)}`) % 1_000_000n);
  const owner = metadata.ownerReferences?.[0]?.name.slice(0, 236).replace(/[.-]+$/, "");
  // A repeat must not take the name of a new verdict in the same millisecond.
  return `${owner}.${(nanoseconds - BigInt(repeat)).toString(16)}`;
}

/** Tells the parent Policy, if there is one, the verdict as of `time`. */
export async function emitEvent(
  { hub }: Step,
  policy: Policy,
  message: string,
  time: number,
  repeat = false,
): Promise<void> {
  const { name, namespace, uid, ownerReferences: [owner] = [] } = policy.metadata;
  if (!owner) return;
  try {
    await hub.create(Events, {
      metadata: { name: eventName(policy, time, repeat), namespace },
      involvedObject: { apiVersion: owner.apiVersion, kind: owner.kind, name: owner.name, uid: owner.uid, namespace },
      related: { apiVersion: policy.apiVersion, kind: policy.kind, name, namespace, uid },
      type: message.startsWith("Compliant") ? "Normal" : "Warning",
      reason: `policy: ${namespace}/${name}`,
      action: "ComplianceStateUpdate",
      message,
      source: { component: COMPONENT },
      reportingComponent: COMPONENT,
      reportingInstance: "hubstep",
      firstTimestamp: timestamp(time),
      lastTimestamp: timestamp(time),
      count: 1,
    });
  } catch (error) {
    // It was sent already, or the namespace is on its way out.
    if (!hasStatus(error, 404, 409) && !isNamespaceEnding(error)) throw error;
  }
}

/** Sends the Events of recent history entries that lack one, oldest first. So a crash neither loses nor repeats any. */
export async function emitHistory(step: Step, policy: Policy): Promise<void> {
  const { namespace, ownerReferences } = policy.metadata;
  if (!ownerReferences?.length) return;
  const unsent: { message: string; time: number }[] = [];
  for (const { lastTimestamp, message = "" } of policy.status?.history ?? []) {
    const time = Date.parse(lastTimestamp ?? "");
    if (!(step.now() - time < RESEND_MS)) break;
    if (await step.hub.get(metadataOf(Events), { name: eventName(policy, time), namespace })) break;
    unsent.unshift({ message, time });
  }
  for (const { message, time } of unsent) await emitEvent(step, policy, message, time);
}
