import { randomUUID } from "node:crypto";
import pMap from "p-map";
import { review } from "../functions/rotate-tokens/review.ts";
import { waitFor } from "../local/wait.ts";
import { LIFE_LEFT, lifeLeft } from "../shared/aws/token-store.ts";
import type { Configured, Permission } from "../shared/controller.ts";
import { messageOf } from "../shared/errors.ts";
import { Events } from "../shared/hub/builtin.ts";
import { Hub } from "../shared/hub/client.ts";
import { apiVersionOf } from "../shared/hub/discovery.ts";
import { type Resource, resourceName } from "../shared/hub/resource.ts";
import type { Transport } from "../shared/hub/transport.ts";
import { type Account, type Authentication, NAMESPACE } from "../shared/rbac.ts";
import { pingKey, pingReply } from "../shared/runtime/probes.ts";
import { type DeployedConfig, tokenStoreOf } from "./deployment.ts";
import type { FoundStack } from "./stack.ts";
import { deadLetterQueues, sendKey, visibleMessages } from "./stack-queues.ts";

export interface Check {
  check: string;
  ok: boolean;
  detail: string;
  /** What to do about a failure. */
  mend?: string;
}

/** Runs a probe, which says what it found or throws what is wrong. */
export function check(name: string, mend: string, probe: () => Promise<string>): Promise<Check> {
  return probe().then(
    (detail) => ({ check: name, ok: true, detail }),
    (error: unknown) => ({ check: name, ok: false, detail: messageOf(error), mend }),
  );
}

function some(items: readonly string[]): string {
  return items.slice(0, 5).join(", ") + (items.length > 5 ? ` and ${items.length - 5} more` : "");
}

export async function probeCrds(transport: Transport, { controller, settings }: Configured): Promise<string> {
  const hub = new Hub(transport);
  const required = controller.watches(settings).filter(({ optional, onDemand }) => !optional && !onDemand);
  const resources = new Map(required.map(({ resource }) => [resourceName(resource), resource]));
  const served = async ({ group, versions, kind }: Resource): Promise<boolean> =>
    (await Promise.all(versions.map((version) => hub.resolve(apiVersionOf(group, version), kind)))).some(Boolean);
  const missing = await pMap(resources, async ([name, resource]) => ((await served(resource)) ? [] : [name]), {
    concurrency: 4,
  });
  if (missing.flat().length > 0) throw new Error(`the hub does not serve ${some(missing.flat())}`);
  return `all ${resources.size} watched resources are served`;
}

/** Each request that the permissions stand for, by its description. */
function requestsOf(permissions: readonly Permission[]): Map<string, object> {
  const requests = new Map<string, object>();
  for (const { resource, subresource, verbs, names = [undefined], namespace } of permissions) {
    for (const verb of verbs) {
      for (const name of names) {
        const words = [
          verb,
          resourceName(resource) + (subresource ? `/${subresource}` : ""),
          name,
          namespace && `in ${namespace}`,
        ];
        requests.set(words.filter(Boolean).join(" "), {
          group: resource.group,
          resource: resource.plural,
          subresource,
          verb,
          name,
          namespace,
        });
      }
    }
  }
  return requests;
}

/** Without `authentication`, the transport's own identity does the account's work, as in `hubstep run`. */
export async function probePermissions(
  transport: Transport,
  { name, permissions }: Account,
  authentication?: Authentication,
): Promise<string> {
  const subject =
    authentication === "eks" ? { groups: [name] } : { user: `system:serviceaccount:${NAMESPACE}:${name}` };
  const allowed = (resourceAttributes: object): Promise<boolean> =>
    authentication
      ? review(transport, "SubjectAccessReview", { ...subject, resourceAttributes })
      : review(transport, "SelfSubjectAccessReview", { resourceAttributes });
  const requests = requestsOf(permissions);
  const refused = await pMap(requests, async ([words, request]) => ((await allowed(request)) ? [] : [words]), {
    concurrency: 4,
  });
  if (refused.flat().length > 0) throw new Error(`may not ${some(refused.flat())}`);
  return `has all ${requests.size}`;
}

export async function probeToken(transport: Transport, config: DeployedConfig, role: string): Promise<string> {
  const stored = await tokenStoreOf(config).get(role);
  if (!stored) throw new Error(`none is stored for ${config.hub.server}`);
  const now = Date.now();
  const minutes = (span: number): number => Math.max(0, Math.round(span / 60_000));
  const age = `${minutes(now - stored.issuedAt)} min old, with ${minutes(stored.expiresAt - now)} min left`;
  if (!(await review(transport, "TokenReview", { token: stored.token }))) throw new Error(`refused by the hub; ${age}`);
  if (lifeLeft(stored, now) < LIFE_LEFT.alarm) throw new Error(`overdue for renewal: ${age}`);
  return age;
}

export async function probeDeadLetters(stack: FoundStack): Promise<string> {
  const counts = await Promise.all(
    deadLetterQueues(stack).map(async (queue) => ({ queue, count: await visibleMessages(stack, queue) })),
  );
  const found = counts.filter(({ count }) => count > 0).map(({ queue, count }) => `${count} in ${queue}`);
  if (found.length > 0) throw new Error(some(found));
  return "none";
}

/** Through the timers, the relay, the controller's queue and function, and its credential, to the hub. */
export async function probeRoundTrip(
  transport: Transport,
  stack: FoundStack,
  controller: string,
  seconds: number,
): Promise<string> {
  const hub = new Hub(transport);
  const id = randomUUID();
  const started = performance.now();
  await sendKey(stack, controller, pingKey(id), "doctor");
  await waitFor("its answer on the hub", () => hub.get(Events, pingReply(id)), {
    timeoutMs: seconds * 1000,
    intervalMs: 200,
  });
  return `answered in ${((performance.now() - started) / 1000).toFixed(1)} s`;
}
