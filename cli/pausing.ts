import { setTimeout as sleep } from "node:timers/promises";
import { BUILT_IN } from "../functions/controllers.ts";
import { patient } from "../functions/rotate-tokens/patient.ts";
import { InputError } from "../shared/errors.ts";
import { ConfigMaps } from "../shared/hub/builtin.ts";
import { Hub } from "../shared/hub/client.ts";
import { hasStatus } from "../shared/hub/errors.ts";
import { kubeconfigConnection } from "../shared/hub/kubeconfig.ts";
import { metadataOf } from "../shared/hub/reader.ts";
import { httpTransport } from "../shared/hub/transport.ts";
import { PAUSE_CACHE_MS, PAUSES, type Pause, pausedThing } from "../shared/runtime/pauses.ts";
import { timestamp } from "../shared/time.ts";
import { configFor, type FoundHub, findHub, type HubFlags } from "./hub.ts";
import { addPause, endPauses, isOf, type Subject } from "./pause-store.ts";
import { findTarget } from "./targets.ts";

const MAX_REASON_LENGTH = 200;

export interface PauseFlags extends HubFlags {
  namespace?: string;
  reason?: string;
  all?: boolean;
}

export interface PauseOutcome {
  server: string;
  subject: string;
  /** False if it was so already. */
  changed: boolean;
  /** Those in force now. */
  pauses: Pause[];
}

function client({ transport }: Pick<FoundHub, "transport">): Hub {
  return new Hub(patient(transport));
}

/** A misspelt name would pause nothing. The config file is read only if need be, so a broken one blocks no pause. */
async function checkController(name: string, flags: PauseFlags, { run }: FoundHub): Promise<void> {
  if (flags.namespace !== undefined) throw new InputError("-n is for KIND/NAME: a controller is paused everywhere");
  if (Object.hasOwn(BUILT_IN, name) || run?.controllers.includes(name)) return;
  const own = (await configFor(flags, run)).controllers.map(({ controller }) => controller.name);
  if (own.includes(name)) return;
  const known = [...new Set([...Object.keys(BUILT_IN), ...own])];
  throw new InputError(`unknown controller "${name}": choose from ${known.join(", ")}, or give KIND/NAME`);
}

/** A run whose identity may not read the pauses goes on writing. */
async function checkObeyed({ run }: FoundHub): Promise<void> {
  const hub = run && client({ transport: httpTransport(kubeconfigConnection(run.kubeconfig)) });
  await hub?.get(ConfigMaps, PAUSES).catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    throw new InputError(`the pause is stored, but the local run will not obey it: ${error.message}`);
  });
}

export async function pause(argument: string, flags: PauseFlags): Promise<PauseOutcome> {
  const { reason } = flags;
  if (reason && reason.length > MAX_REASON_LENGTH) {
    throw new InputError(`a reason has at most ${MAX_REASON_LENGTH} characters`);
  }
  const found = await findHub(flags);
  const hub = client(found);
  let subject: Subject = { controller: argument };
  if (argument.includes("/")) {
    const { target, resource } = await findTarget(found.transport, argument, flags);
    subject = { object: target };
    if (!(await hub.get(metadataOf(resource), target))) throw new InputError(`${pausedThing(subject)} does not exist`);
  } else await checkController(argument, flags, found);
  const { before, after } = await addPause(hub, { ...subject, since: timestamp(Date.now()), reason });
  // By then, no step goes by a reading from before the pause.
  await Promise.all([sleep(PAUSE_CACHE_MS), checkObeyed(found)]);
  return { server: found.server, subject: pausedThing(subject), changed: before !== after, pauses: after };
}

export async function resume(argument: string | undefined, flags: PauseFlags): Promise<PauseOutcome> {
  if ((argument === undefined) !== Boolean(flags.all)) throw new InputError("give a controller, KIND/NAME or --all");
  const found = await findHub(flags);
  const subject: Subject = argument?.includes("/")
    ? { object: (await findTarget(found.transport, argument, flags)).target }
    : { controller: argument };
  const { before, after } = await endPauses(client(found), flags.all ? () => true : isOf(subject));
  if (before === after && subject.controller !== undefined) await checkController(subject.controller, flags, found);
  return { server: found.server, subject: pausedThing(subject), changed: before !== after, pauses: after };
}
