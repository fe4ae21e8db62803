import type { Configured, FollowUp, Result, Step } from "../controller.ts";
import { Hub, type HubOptions } from "../hub/client.ts";
import { HubUnavailableError, isConflict } from "../hub/errors.ts";
import type { Transport } from "../hub/transport.ts";
import { ALL_KEYS, type Message } from "../queues/message.ts";
import { accountName } from "../rbac.ts";
import type { Clock } from "../time.ts";
import { listAllKeys } from "./all-keys.ts";
import { recordEvent } from "./events.ts";
import { PauseGate, type Pauses } from "./pause-gate.ts";
import { describePause, RESUME_KEY } from "./pauses.ts";

/** After this long a step should hand the rest of its work to a follow-up. */
const STEP_BUDGET_MS = 4000;
const CONFLICT_REPEATS = 3;

export interface StepOptions extends Omit<HubOptions, "manager"> {
  transport: Transport;
  clock: Clock;
  timeoutMs: number;
  /** Without them, the step runs as if nothing were paused. */
  pauses?: Pauses | undefined;
  /** Told why, when a pause has held the step or one of its writes. */
  onHold?(why: string): void;
  /** Without it, no follow-up goes ahead of the result. */
  send?(next: readonly FollowUp[]): Promise<unknown>;
  note?(sentence: string): void;
  metric?(name: string, value: number): void;
}

type Trigger = Pick<Message, "key" | "cause" | "hint" | "part">;

async function runOnce(configured: Configured, trigger: Trigger, options: StepOptions): Promise<Result> {
  const { controller, settings, assets } = configured;
  const { key, cause, hint, part } = trigger;
  const component = accountName(controller.name);
  const started = performance.now();
  // A step that failed or timed out may have requests still to come. They must not overlap the key's next step (G2).
  let ended = false;
  const transport: Transport = (request) =>
    ended ? Promise.reject(new HubUnavailableError("the step has ended")) : options.transport(request);
  const { pauses } = options;
  const gate = pauses && new PauseGate(pauses, key, transport, options.shared);
  const hub = new Hub(gate?.transport ?? transport, { ...options, manager: component });
  const step: Step = {
    key,
    cause,
    hint,
    part,
    settings,
    assets,
    hub,
    now: options.clock,
    outOfTime: () => performance.now() - started > STEP_BUDGET_MS,
    sendAhead: async (next) => void (await options.send?.(next)),
    note: (sentence) => options.note?.(sentence),
    event: (object, event) => recordEvent(hub, object, { ...event, component, time: options.clock() }),
    metric: (name, value = 1) => options.metric?.(name, value),
  };
  const deadline = Promise.withResolvers<never>();
  const timer = setTimeout(() => deadline.reject(new Error("the step timed out")), options.timeoutMs);
  const work = async (): Promise<Result | undefined> => {
    if (await gate?.holdsAtStart()) return undefined;
    if (pauses && key === RESUME_KEY) return pauses.resume();
    return key.startsWith(ALL_KEYS) ? listAllKeys(configured, hub, key) : controller.reconcile(step);
  };
  try {
    return (await Promise.race([work(), deadline.promise])) ?? {};
  } catch (error) {
    ended = true;
    // A held key leaves no retry and no timer: the end of the pause sends it again.
    if (await gate?.excuses(error)) return {};
    throw error;
  } finally {
    ended = true;
    clearTimeout(timer);
    if (gate?.held) options.onHold?.(describePause(gate.held));
  }
}

/** Runs a key's step. One that loses a race for an object starts again at once, sharing no earlier read. */
export async function runStep(configured: Configured, trigger: Trigger, options: StepOptions): Promise<Result> {
  const deadline = performance.now() + options.timeoutMs;
  for (let repeat = 0; ; repeat++) {
    try {
      const shared = repeat === 0 ? options.shared : undefined;
      return await runOnce(configured, trigger, { ...options, shared, timeoutMs: deadline - performance.now() });
    } catch (error) {
      if (!isConflict(error) || repeat === CONFLICT_REPEATS) throw error;
    }
  }
}
