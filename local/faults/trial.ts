import { setTimeout as sleep } from "node:timers/promises";
import type { Configured, Controller } from "../../shared/controller.ts";
import { messageOf } from "../../shared/errors.ts";
import type { Hub } from "../../shared/hub/client.ts";
import type { Log } from "../../shared/telemetry.ts";
import { differenceBetween, firstViolation, stateOf } from "./checker.ts";
import { Functions } from "./functions.ts";
import { Injector, type Plan } from "./injector.ts";
import { Queues } from "./queues.ts";
import type { Rig } from "./rig.ts";
import { Schedule } from "./schedule.ts";
import type { Run } from "./story.ts";
import { Timeline } from "./timeline.ts";

/** Longer than a visibility timeout, and than the five minutes within which a periodic step wakes. */
const QUIET_SECONDS = 301;
/** No story needs this many, so a controller that makes them is in a loop. */
const MOST_WRITES = 1000;
const TICK_MS = 2;

export interface Outcome {
  /** Undefined if the run passed. */
  problem: string | undefined;
  /** Writes, faults and failed steps, with their virtual times. */
  trace: string[];
  /** The controller's writes after `begin`. */
  writes: string[];
  /** How often each fault struck. */
  faults: ReadonlyMap<string, number>;
  state: string[];
}

/** The schedule, and not the load on the machine, decides which steps run out of time. */
function hurrying({ controller, ...rest }: Configured, schedule: Schedule): Configured {
  const reconcile: Controller["reconcile"] = (step) => {
    const late = schedule.strikes("step out of time", step.key);
    return controller.reconcile({ ...step, outOfTime: () => late });
  };
  return { ...rest, controller: { ...controller, reconcile } };
}

/** One run of a story, and its verdict. */
export class Trial implements Run {
  readonly admin: Hub;
  readonly #rig: Rig;
  readonly #plan: Plan;
  readonly #patienceMs: number;
  readonly #timeline = new Timeline();
  readonly #trace: string[] = [];
  readonly #schedule: Schedule;
  readonly #queues: Queues;
  readonly #injector: Injector;
  readonly #functions: Functions;
  #problem: string | undefined;
  #reactedTo = -1;

  constructor(rig: Rig, plan: Plan, patienceMs: number) {
    const { story } = rig;
    const timeline = this.#timeline;
    const note = (line: string): void => this.#note(line);
    const fail = (problem: string): void => {
      this.#problem ??= problem;
    };
    const schedule = new Schedule(plan.seed, note);
    const queues = new Queues({
      ...{ ...rig, schedule, timeline, fail },
      ownsKey: story.ownsKey ?? ((key) => key.includes(story.scope)),
      // Only the hourly resync makes up for a lost message. The seed chooses how much of the hour is left.
      lost: () => timeline.after(schedule.seconds(120), () => rig.watchers.resync()),
    });
    const injector = new Injector({ rig, plan, schedule, timeline, queues, note });
    const complain: Log["warn"] = (message, { key = "", error = "" }) => note(`${message}: ${key} ${error}`);
    this.#functions = new Functions({
      ...{ configured: hurrying(rig.configured, schedule), send: queues.send, clock: timeline.clock, fail },
      transport: (request, invocation) => injector.send(request, invocation),
      telemetry: { log: { info: () => undefined, warn: complain, error: complain }, publish: () => undefined },
    });
    this.admin = rig.admin;
    this.#rig = rig;
    this.#plan = plan;
    this.#patienceMs = patienceMs;
    this.#schedule = schedule;
    this.#queues = queues;
    this.#injector = injector;
  }

  readonly list: Run["list"] = (resource) => this.#rig.history.list(resource);

  readonly begin: Run["begin"] = () => {
    this.#note("the story begins");
    this.#schedule.armed = true;
    if (this.#plan.interruption) this.#injector.races.push(this.#plan.interruption);
  };

  readonly race: Run["race"] = (write, act) => void this.#injector.races.push({ write, act });

  readonly pass: Run["pass"] = async (seconds) => {
    const timeline = this.#timeline;
    const end = timeline.clock() + seconds * 1000;
    for (await this.#settle(); timeline.next <= end; await this.#settle()) timeline.advance(timeline.next);
    timeline.advance(end);
  };

  readonly until: Run["until"] = (what, reached) =>
    this.#outlast(() => (reached() ? undefined : `it never came about that ${what}`));

  /** Plays the story, and judges it against the state of a clean run, if there is one yet. */
  async judge(clean: readonly string[] | undefined): Promise<Outcome> {
    const rig = this.#rig;
    const { story, history } = rig;
    await rig.reset();
    history.restart(this.#timeline.clock);
    rig.watchers.send = this.#queues.send;
    rig.onWrite = (subject) => {
      this.#note(`(${subject})`);
      this.#injector.upset(story.mask?.(subject) ?? subject);
    };
    try {
      await story.play(this);
      await this.#plan.aftermath?.(this);
      await this.#converge(clean);
    } catch (error) {
      this.#problem ??= messageOf(error);
      this.#note("the run ends");
    }
    const problem = firstViolation(history.changes, story.invariants) ?? this.#problem;
    const { writes } = this.#injector;
    const state = stateOf(history.objects, story);
    const outcome = { problem, trace: [...this.#trace], writes, faults: this.#schedule.struck, state };
    await this.#end();
    return outcome;
  }

  async #converge(clean: readonly string[] | undefined): Promise<void> {
    const { story, history, watchers } = this.#rig;
    await this.pass(QUIET_SECONDS);
    this.#schedule.armed = false;
    if (!clean) {
      const [race] = this.#injector.races;
      if (race) throw new Error(`the controller made no write that matches ${race.write}`);
      // With no state to wait for, only a pause can tell that the last events have arrived.
      await sleep(500);
      await this.pass(QUIET_SECONDS);
    }
    await this.#outlast(() => {
      if (this.#queues.depth + this.#functions.running.size > 0) return "the queues never drained";
      if (watchers.count === 0 || watchers.cutOff) return "the watcher never came back";
      const difference = clean && differenceBetween(stateOf(history.objects, story), clean);
      return difference && `the hub never reached the state of the clean run: ${difference}`;
    });
    this.#note("the hub has settled");
    const { attempts } = this.#injector;
    watchers.resync();
    await this.pass(QUIET_SECONDS);
    if (this.#injector.attempts > attempts) throw new Error("the controller went on writing after the hub had settled");
    // One that a fault has made late is no second chain: its step will ask for the time that the others have.
    const coming = this.#queues.timers.filter(({ due = 0 }) => due > this.#timeline.clock());
    for (const [key, timers] of Map.groupBy(coming, ({ key }) => key)) {
      // The relay merges those that are due at the same time.
      const { size } = new Set(timers.map(({ due }) => due));
      if (size > 1) throw new Error(`timers have multiplied: ${key} has ${size}`);
    }
  }

  /** Moves time until nothing is `amiss`. Events and garbage collection take real time, so giving up does too. */
  async #outlast(amiss: () => string | undefined): Promise<void> {
    const timeline = this.#timeline;
    let progress = { revision: -1, at: 0, time: 0 };
    for (;;) {
      await this.#settle();
      const problem = amiss();
      if (!problem) return;
      const { revision } = this.#rig.history;
      if (revision !== progress.revision) progress = { revision, at: performance.now(), time: timeline.clock() };
      const waited = performance.now() - progress.at;
      // On a loaded machine, real time can run out while a message is still waiting for virtual time.
      const overdue = timeline.next - progress.time > QUIET_SECONDS * 1000;
      if (overdue && waited > this.#patienceMs) throw new Error(problem);
      await sleep(Math.min(100, TICK_MS + waited / 10));
      if (Number.isFinite(timeline.next) && !this.#busy() && revision === this.#rig.history.revision) {
        timeline.advance(timeline.next);
      }
    }
  }

  /** Starts each batch that can start, and says whether anything is under way. */
  #busy(): boolean {
    const { history, watchers } = this.#rig;
    for (let lease = this.#queues.receive(); lease; lease = this.#queues.receive()) void this.#functions.invoke(lease);
    return (
      this.#functions.busy || this.#queues.busy || this.#injector.inFlight > 0 || !watchers.idle || !history.current
    );
  }

  /** Resolves when nothing more can happen until time moves. */
  async #settle(): Promise<void> {
    const { story, history } = this.#rig;
    const deadline = performance.now() + 60_000 + this.#patienceMs;
    for (let calm = 0; calm < 3; await sleep(TICK_MS)) {
      if (this.#problem) throw new Error(this.#problem);
      if (this.#injector.attempts > MOST_WRITES) throw new Error("the controller never stops writing");
      if (performance.now() > deadline) throw new Error("the steps never pause");
      calm = this.#busy() ? 0 : calm + 1;
      if (calm < 3 || this.#reactedTo === history.revision) continue;
      this.#reactedTo = history.revision;
      await story.react?.(this);
      if (!history.current || this.#reactedTo !== history.revision) calm = 0;
    }
  }

  /** Leaves nothing running that could reach into the next run. */
  async #end(): Promise<void> {
    const { running } = this.#functions;
    this.#schedule.armed = false;
    this.#injector.races.length = 0;
    this.#rig.onWrite = undefined;
    this.#rig.watchers.send = undefined;
    for (const invocation of running) invocation.crashed = true;
    this.#queues.purge();
    this.#timeline.advance(this.#timeline.clock() + QUIET_SECONDS * 1000);
    while (running.size > 0 || this.#queues.busy) await sleep(TICK_MS);
  }

  #note(line: string): void {
    const seconds = (this.#timeline.clock() - this.#timeline.start) / 1000;
    this.#trace.push(`${seconds.toFixed(0).padStart(5)} s  ${line}`);
  }
}
