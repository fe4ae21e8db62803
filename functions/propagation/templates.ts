import pMap from "p-map";
import {
  describeObject,
  HubUnavailableError,
  isRefusal,
  type KubeObject,
  nextTick,
  qualifiedName,
  type Result,
  type Step,
} from "../../shared/index.ts";
import { Blocked } from "./blocked.ts";
import { Inputs } from "./inputs.ts";
import { templateKey } from "./keys.ts";
import { listPairs, type Pair, type Run, readPair } from "./pairs.ts";
import type { Settings } from "./settings.ts";
import { TemplateStep } from "./template.ts";

/** Requests in flight per step. Up to forty steps run at once. */
const CONCURRENCY = 2;
const BLOCKED_POLL_MS = 60_000;

/** Reports why a template cannot be bound, and says whether to look again. Other errors are thrown. */
async function reportBlocked(step: Step<Settings>, template: KubeObject, error: unknown): Promise<boolean> {
  // A hub that polices owner references takes up to 30 s to learn of a new CRD. Ordinary retries see that through.
  const refused = isRefusal(error) && !error.message.includes("cannot find RESTMapping");
  const blocked = refused ? new Blocked("WriteRefused", error.message, { polled: true }) : error;
  if (!(blocked instanceof Blocked)) throw error;
  const message = `${describeObject(template)} cannot be propagated: ${blocked.message}.`;
  step.note(message);
  step.metric("BlockedTemplates");
  await step.event(template, { type: "Warning", reason: blocked.reason, message });
  return blocked.polled;
}

/**
 * The step of a run of templates. One that fails or must be looked at again continues under a key of its own, so it
 * holds up no other, and has one chain of retries however many runs it is part of.
 */
export async function reconcileTemplates(step: Step<Settings>, run: Run): Promise<Result> {
  const { kind, namespace, names } = run;
  const alone = names.length === 1;
  const inputs = new Inputs(step.hub, step.settings, alone);
  const again: string[] = [];
  const isolate = (name: string, error: unknown): undefined => {
    if (alone || error instanceof HubUnavailableError) throw error;
    again.push(name);
  };
  const options = { concurrency: CONCURRENCY };
  const listed = alone ? undefined : await listPairs(step.hub, run);
  const read = async (name: string): Promise<Pair | undefined> => {
    const pair = listed?.get(name) ?? (await readPair(step.hub, run, name));
    if (!pair) step.note(`${kind.kind} ${qualifiedName({ namespace, name })} does not exist.`);
    return pair;
  };
  const pairs = await pMap(names, (name) => read(name).catch((error) => isolate(name, error)), options);
  let progressed = false;
  let unfinished = false;
  const reconcile = async (pair: Pair): Promise<void> => {
    const { name } = pair.template.metadata;
    unfinished ||= progressed && step.outOfTime();
    if (unfinished) return;
    const templateStep = new TemplateStep(step, inputs, kind, pair);
    const polled = await templateStep
      .run()
      .catch((error) => reportBlocked(step, pair.template, error))
      .catch((error) => isolate(name, error));
    if (polled) again.push(name);
    progressed ||= templateStep.wrote;
  };
  await pMap(
    pairs.filter((pair) => pair !== undefined),
    reconcile,
    options,
  );
  if (alone) return { requeueAt: again.length > 0 ? nextTick(step.now(), BLOCKED_POLL_MS) : undefined };
  // The rest continues under the same key, so that it still takes turns with another sweep's step for this run.
  return { next: [...again.map((name) => templateKey(kind, namespace, name)), ...(unfinished ? [step.key] : [])] };
}
