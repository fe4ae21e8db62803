import type { Configured, FollowUp } from "../../shared/controller.ts";
import { messageOf } from "../../shared/errors.ts";
import { Discovery } from "../../shared/hub/discovery.ts";
import { HubUnavailableError } from "../../shared/hub/errors.ts";
import { SharedReader } from "../../shared/hub/shared-reader.ts";
import type { Transport } from "../../shared/hub/transport.ts";
import type { Pauses } from "../../shared/runtime/pause-gate.ts";
import { runStep } from "../../shared/runtime/step.ts";
import type { Clock } from "../../shared/time.ts";
import type { Watch } from "../../shared/watch.ts";
import type { Stage } from "./stage.ts";

/** Longer than a function's, since a step here may wait for a list that serves all the others. */
const TIMEOUT_MS = 300_000;

/** What one step said and left to do. */
export interface Played {
  key: string;
  notes: string[];
  next: FollowUp[];
  wakeAt: number | undefined;
  /** Whether it attempted a write. */
  wrote: boolean;
  /** The pause that held it. */
  held: string | undefined;
  error: string | undefined;
}

/** Runs one controller's real steps on a stage. */
export class Actor {
  readonly name: string;
  readonly watches: readonly Watch[];
  readonly transport: Transport;
  readonly discovery: Discovery;
  readonly #configured: Configured;
  readonly #clock: Clock;

  constructor(configured: Configured, stage: Stage, clock: Clock) {
    this.name = configured.controller.name;
    this.watches = configured.controller.watches(configured.settings);
    this.transport = stage.transport(this.name);
    this.discovery = new Discovery(this.transport);
    this.#configured = configured;
    this.#clock = clock;
  }

  /** Runs keys side by side, as one invocation does. An outage ends the rehearsal; other failures are results. */
  play(batch: readonly FollowUp[], pauses?: Pauses): Promise<Played[]> {
    const { transport, discovery } = this;
    const shared = new SharedReader(transport, discovery);
    const common = { transport, discovery, shared, pauses, clock: this.#clock, timeoutMs: TIMEOUT_MS };
    const one = async ({ key, hint }: FollowUp): Promise<Played> => {
      const played: Played = {
        key,
        notes: [],
        next: [],
        wakeAt: undefined,
        wrote: false,
        held: undefined,
        error: undefined,
      };
      try {
        const { next = [], requeueAt } = await runStep(
          this.#configured,
          { key, hint, cause: "rehearsal" },
          {
            ...common,
            note: (sentence) => void (played.notes.includes(sentence) || played.notes.push(sentence)),
            onWrite: () => Object.assign(played, { wrote: true }),
            onHold: (held) => Object.assign(played, { held }),
          },
        );
        played.next = next.map((each) => (typeof each === "string" ? { key: each } : each));
        played.wakeAt = Number.isFinite(requeueAt) ? requeueAt : undefined;
      } catch (error) {
        if (error instanceof HubUnavailableError) throw error;
        played.error = messageOf(error);
      }
      return played;
    };
    return Promise.all(batch.map(one));
  }
}
