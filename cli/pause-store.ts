import pRetry from "p-retry";
import { InputError } from "../shared/errors.ts";
import { ConfigMaps, Namespaces } from "../shared/hub/builtin.ts";
import type { Hub } from "../shared/hub/client.ts";
import { hasStatus, isConflict } from "../shared/hub/errors.ts";
import { sameJson } from "../shared/json.ts";
import {
  MAX_PAUSES,
  OBJECTS,
  PAUSES,
  PAUSES_FIELD,
  type Pause,
  type PauseState,
  parsePauses,
  UNREADABLE,
} from "../shared/runtime/pauses.ts";

/** What a pause is of. */
export type Subject = Pick<Pause, "controller" | "object">;

export function isOf({ controller, object }: Subject): (pause: Pause) => boolean {
  return (pause) => pause.controller === controller && sameJson(pause.object, object);
}

async function create(hub: Hub, data: Record<string, string>): Promise<void> {
  const draft = { metadata: { ...PAUSES }, data };
  await hub.create(ConfigMaps, draft).catch(async (error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
    // A hub that only `hubstep run` has worked on lacks our namespace.
    await hub.create(Namespaces, { metadata: { name: PAUSES.namespace } });
    await hub.create(ConfigMaps, draft);
  });
}

/** Stores a change of the pauses, on condition that nobody else has changed them meanwhile. */
function edit(hub: Hub, change: (state: PauseState) => PauseState): Promise<{ before: Pause[]; after: Pause[] }> {
  const attempt = async (): Promise<{ before: Pause[]; after: Pause[] }> => {
    const stored = await hub.get(ConfigMaps, PAUSES);
    const before = parsePauses(stored?.data);
    if (before === UNREADABLE) {
      throw new InputError(
        `this release cannot read the pauses, so it takes everything for paused. Use the release that wrote them, or end them all: kubectl -n ${PAUSES.namespace} delete configmap ${PAUSES.name}`,
      );
    }
    const after = change(before);
    const data = { [PAUSES_FIELD]: JSON.stringify(after) };
    if (after !== before) await (stored ? hub.patch(ConfigMaps, stored, { data }) : create(hub, data));
    return { before: before.pauses, after: after.pauses };
  };
  return pRetry(attempt, { minTimeout: 20, randomize: true, shouldRetry: ({ error }) => isConflict(error) });
}

export function addPause(hub: Hub, pause: Pause): ReturnType<typeof edit> {
  return edit(hub, (state) => {
    if (state.pauses.some(isOf(pause))) return state;
    // The emergency stop is never refused.
    if (pause.object && state.pauses.length >= MAX_PAUSES) {
      throw new InputError(`at most ${MAX_PAUSES} objects can be paused: pause what owns them, or their controller`);
    }
    return { ...state, pauses: [...state.pauses, pause] };
  });
}

export function endPauses(hub: Hub, chosen: (pause: Pause) => boolean): ReturnType<typeof edit> {
  return edit(hub, (state) => {
    const ended = state.pauses.filter(chosen);
    if (ended.length === 0) return state;
    const resumes = new Map(Object.entries(state.resumes));
    for (const { controller = OBJECTS } of ended) resumes.set(controller, (resumes.get(controller) ?? 0) + 1);
    const pauses = state.pauses.filter((pause) => !chosen(pause));
    return { ...state, pauses, resumes: Object.fromEntries(resumes), resumed: ended.at(-1)?.object };
  });
}
