import { patient } from "../functions/rotate-tokens/patient.ts";
import { findConfigFile, readConfigFile } from "../infra/config.ts";
import type { Configured, Finding } from "../shared/controller.ts";
import { InputError, messageOf } from "../shared/errors.ts";
import { Hub } from "../shared/hub/client.ts";
import type { Transport } from "../shared/hub/transport.ts";
import { BATCH_QUEUE, TIMER_QUEUE, workQueue } from "../shared/queues/topology.ts";
import { type Pause, PauseReader, pauseOf } from "../shared/runtime/pauses.ts";
import { timestamp } from "../shared/time.ts";
import { configFor, findHub, type HubFlags, NoHubError } from "./hub.ts";
import type { QueueFigures } from "./queue-figures.ts";
import { type FoundStack, findStack } from "./stack.ts";

export interface Status {
  time: string;
  hub: string | null;
  stack: string | null;
  controllers: { name: string; paused: boolean; queue: QueueFigures | null; findings: Finding[] }[];
  /** The queues that all controllers share. */
  relay: { name: string; queue: QueueFigures | null }[];
  pauses: Pause[];
  /** What was not asked for or cannot be known. */
  notes: string[];
  /** What could not be read. */
  errors: string[];
}

/** Where a status comes from. It is found once, however often it is read. */
export interface Sources {
  hub: { server: string; transport: Transport } | undefined;
  stack: FoundStack | undefined;
  controllers: readonly Configured[];
  names: readonly string[];
  notes: readonly string[];
  errors: readonly string[];
}

/** Either the hub or the stack is enough. Whichever of them was named and cannot be reached is an error. */
export async function findSources(flags: HubFlags): Promise<Sources> {
  const notes: string[] = [];
  const errors: string[] = [];
  const file = findConfigFile(flags.config);
  const deployed = Boolean(flags.stack ?? (file !== undefined && !flags.local && (await readConfigFile(file)).hub));
  const hub = await findHub(flags).catch((error: unknown) => {
    if (error instanceof NoHubError) notes.push(`The hub is not read: ${error.message}`);
    else errors.push(messageOf(error));
    return undefined;
  });
  const local = deployed ? undefined : (hub?.run?.endpoint ?? flags.local);
  const named = deployed || local || (errors.length > 0 && flags.kubeconfig === undefined);
  if (!named) notes.push("No local run works on this hub and no deployment was named, so no queues are shown.");
  const finding = named ? findStack({ ...flags, local }) : undefined;
  const [stack, config] = await Promise.all([
    finding?.catch((error: unknown) => void errors.push(messageOf(error))),
    hub && configFor(flags, hub.run),
  ]);
  if (!hub && !stack) {
    const unnamed = "no hubstep run is active and no deployment is named: give --kubeconfig, --config or --stack";
    throw new InputError([...new Set(errors)].join("; ") || unnamed);
  }
  const controllers = config?.controllers ?? [];
  const configured = controllers.map(({ controller }) => controller.name);
  const asked = flags.controllers?.split(",").map((name) => name.trim());
  const others =
    stack?.controllers.filter((name) => !configured.includes(name) && (asked?.includes(name) ?? true)) ?? [];
  if (hub && others.length > 0) notes.push(`For the findings of ${others.join(", ")}, give the stack's --config.`);
  return { hub, stack, controllers, names: [...configured, ...others], notes, errors };
}

export async function survey({ hub, stack, controllers, names, ...known }: Sources): Promise<Status> {
  const [notes, errors] = [new Set(known.notes), new Set(known.errors)];
  const attempt = <T>(what: string, work: Promise<T> | undefined): Promise<T | undefined> | undefined =>
    work?.catch((error: unknown) => void errors.add(`${what}: ${messageOf(error)}`));
  const figures = async (queue: string): Promise<QueueFigures | null> => {
    if (!stack?.queues.includes(queue)) return null;
    const { queueFigures } = await import("./queue-figures.ts");
    return (
      (await attempt(
        queue,
        queueFigures(stack, queue, (text) => notes.add(text)),
      )) ?? null
    );
  };
  const now = Date.now();
  const transport = hub && patient(hub.transport);
  const readOnly: Transport | undefined =
    transport &&
    ((request) =>
      request.method === "GET" ? transport(request) : Promise.reject(new Error("a report may not write")));
  const reading = attempt("pauses", readOnly && new PauseReader(readOnly).read(0));
  const one = async (name: string): Promise<Status["controllers"][number]> => {
    const { controller, settings } = controllers.find((each) => each.controller.name === name) ?? {};
    const [queue, findings = [], pauses] = await Promise.all([
      figures(workQueue(name)),
      attempt(name, readOnly && controller?.report?.({ hub: new Hub(readOnly), settings, now })),
      reading,
    ]);
    return { name, paused: Boolean(pauses && pauseOf(pauses.state, name)), queue, findings };
  };
  const shared = stack ? [BATCH_QUEUE, TIMER_QUEUE] : [];
  const [each, relay] = await Promise.all([
    Promise.all(names.map(one)),
    Promise.all(shared.map(async (name) => ({ name, queue: await figures(name) }))),
  ]);
  return {
    time: timestamp(now),
    hub: hub?.server ?? null,
    stack: stack?.description ?? null,
    controllers: each,
    relay,
    pauses: (await reading)?.state.pauses ?? [],
    notes: [...notes],
    errors: [...errors],
  };
}
