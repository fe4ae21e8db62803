import { setTimeout as sleep } from "node:timers/promises";
import { DEFAULT_TUNING, queueDefinitions } from "../../shared/queues/topology.ts";
import { type Context, startFleet } from "./scenario.ts";

const OUTAGE_SECONDS = 300;
const RESUME_SECONDS = 30;
const ADDON = "agent";

/** Kills the API server for five minutes, a third of the way through a progressive rollout. */
export default async function outage(context: Context): Promise<void> {
  const { size = 1000, report } = context;
  const { hub, stack, install, ready, reach } = await startFleet(context, size);
  const atOnce = Math.ceil(size / 10);
  await install(ADDON, { type: "Progressive", progressive: { maxConcurrency: atOnce } });
  await reach(ADDON, size / 3);
  await hub.stopApiServer();
  await sleep(OUTAGE_SECONDS * 1000);
  const before = ready(ADDON);
  const waits = stack.recorder.metrics.get("addons/HubUnavailable") ?? 0;
  report(
    `The hub was down for ${OUTAGE_SECONDS} s, with ${before} of ${size} clusters done. Steps waited ${waits} times.`,
  );
  await hub.startApiServer();
  // More than had a slot already, so the rollout must have admitted others.
  const resumed = await reach(ADDON, before + atOnce + 1);
  report(`A newly admitted cluster finished ${resumed.toFixed(1)} s after its return.`, resumed <= RESUME_SECONDS);
  report(`The rollout ended ${(resumed + (await reach(ADDON, size))).toFixed(1)} s after its return.`);
  await stack.idle();
  const dead = queueDefinitions(["addons"], DEFAULT_TUNING).filter(({ consumer }) => !consumer);
  const depths = await Promise.all(dead.map(({ name }) => stack.emulator.depth(name)));
  const letters = depths.reduce((sum, { visible }) => sum + visible, 0);
  report(`Dead letters: ${letters}.`, letters === 0);
}
