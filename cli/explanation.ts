import type { Configured, FollowUp } from "../shared/controller.ts";
import { InputError } from "../shared/errors.ts";
import { MissingApiError } from "../shared/hub/errors.ts";
import { HubReader } from "../shared/hub/reader.ts";
import { describeObject, type KubeObject, objectSchema, type Resource } from "../shared/hub/resource.ts";
import { SharedReader } from "../shared/hub/shared-reader.ts";
import type { Transport } from "../shared/hub/transport.ts";
import { Pauses } from "../shared/runtime/pause-gate.ts";
import { coveringPause } from "../shared/runtime/pause-reach.ts";
import { describePause, pauseOf, type Target } from "../shared/runtime/pauses.ts";
import { ask, readWatched, watchesOf, withoutFanIn } from "../shared/runtime/watched.ts";
import { timestamp } from "../shared/time.ts";
import { Actor } from "./rehearsal/actor.ts";
import { type Change, changesOf, type PlannedEvent } from "./rehearsal/changes.ts";
import { Stage } from "./rehearsal/stage.ts";
import { findTarget } from "./targets.ts";

/** Past this many steps of one controller, follow-ups are only named. `plan` runs them all. */
const MOST_STEPS = 8;

export interface ExplainedStep {
  controller: string;
  key: string;
  notes: string[];
  /** When it asks to run again. */
  wakeAt: string | undefined;
  error: string | undefined;
}

export interface Explanation {
  object: string;
  exists: boolean;
  /** The pauses that hold it. The steps are shown as they will run once those end. */
  paused: string[];
  steps: ExplainedStep[];
  /** Keys that would run too, and were not rehearsed. */
  unrehearsed: string[];
  /** Keys whose steps read every object of its kind. They run only when asked for. */
  skipped: string[];
  changes: Change[];
  events: PlannedEvent[];
  forbidden: string[];
}

/** The keys that a change of the object would send: its own, or else those of the objects that follow its signals. */
async function keysOf({ watches, transport, discovery }: Actor, object: KubeObject): Promise<readonly string[]> {
  const own = ask(watches, object, "keys");
  const signals = ask(watches, object, "signals");
  if (own.length > 0 || signals.length === 0) return own;
  const reader = new SharedReader(transport, discovery);
  for (const watch of watches.filter(({ follows }) => follows)) {
    const { resource, namespace, name, labels, labelSelector } = watch;
    const all = await reader
      .list({ ...resource, schema: objectSchema }, { namespace, name, labels, labelSelector })
      .catch((error: unknown) => (error instanceof MissingApiError ? [] : Promise.reject(error)));
    const followers = all.filter((each) => ask([watch], each, "follows").some((signal) => signals.includes(signal)));
    // Roots come first, and their steps speak for the rest.
    if (followers.length > 0) return followers.flatMap((each) => ask([watch], each, "keys"));
  }
  return [];
}

/** The keys that all objects of a kind report to, unless this one has no other. */
function fanInKeys({ watches }: Actor, object: KubeObject): string[] {
  const own = ask(withoutFanIn(watches), object, "keys");
  return own.length > 0 ? ask(watches, object, "keys").filter((key) => !own.includes(key)) : [];
}

async function pausesOn(configured: Configured, hub: Transport, object: KubeObject): Promise<string[]> {
  const pauses = new Pauses(configured, hub);
  const { state } = await pauses.read(0);
  const surroundings = { watches: pauses.watches, reader: new HubReader(hub, pauses.discovery), seen: () => [] };
  const reaches = await pauses.reaches(state);
  const covering = reaches.length > 0 ? await coveringPause(reaches, [object], surroundings) : undefined;
  return [pauseOf(state, pauses.controller), covering].flatMap((pause) => (pause ? describePause(pause) : []));
}

/** Rehearses the steps that one object's change would cause, and gathers what they say. */
export async function explain(
  hub: Transport,
  controllers: readonly Configured[],
  argument: string,
  { namespace, all }: { namespace?: string | undefined; all?: boolean | undefined },
): Promise<Explanation> {
  const stage = new Stage(hub, Date.now);
  const cast = controllers.map((configured) => ({ configured, actor: new Actor(configured, stage, Date.now) }));
  const following = (kind: Resource | Target): typeof cast =>
    cast.filter(({ actor }) => watchesOf(actor.watches, kind).length > 0);
  const { target } = await findTarget(hub, argument, { namespace, prefer: (each) => following(each).length > 0 });
  if (following(target).length === 0) {
    const names = cast.map(({ actor }) => actor.name).join(", ");
    throw new InputError(`${target.kind} is not a kind that ${names} watches: choose controllers with --controllers`);
  }
  const paused = new Set<string>();
  const steps: ExplainedStep[] = [];
  const unrehearsed: string[] = [];
  const skipped: string[] = [];
  let exists = false;
  for (const { configured, actor } of following(target)) {
    const object = await readWatched(new HubReader(actor.transport, actor.discovery), actor.watches, target);
    exists ||= Boolean(object.metadata.creationTimestamp);
    for (const sentence of await pausesOn(configured, hub, object)) paused.add(sentence);
    const queue = new Map<string, FollowUp>((await keysOf(actor, object)).map((key) => [key, { key }]));
    for (const key of all ? [] : fanInKeys(actor, object)) if (queue.delete(key)) skipped.push(key);
    const run = new Set<string>();
    for (const each of queue.values()) {
      if (run.size === MOST_STEPS) break;
      run.add(each.key);
      for (const { key, notes, wakeAt, error, next } of await actor.play([each])) {
        steps.push({
          controller: actor.name,
          key,
          notes: notes.map((note) => stage.mask.text(note)),
          wakeAt: wakeAt === undefined ? undefined : timestamp(wakeAt),
          error: error && stage.mask.text(error),
        });
        for (const followUp of next) queue.set(followUp.key, followUp);
      }
    }
    for (const key of queue.keys()) if (!run.has(key)) unrehearsed.push(key);
  }
  const object = describeObject({ kind: target.kind, metadata: target });
  return {
    object,
    exists,
    paused: [...paused],
    steps,
    unrehearsed,
    skipped,
    ...changesOf(stage),
    forbidden: [...stage.forbidden],
  };
}
