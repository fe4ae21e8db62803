import { HubUnavailableError } from "../../shared/hub/errors.ts";
import type { HubRequest, HubResponse } from "../../shared/hub/transport.ts";
import { Counts } from "../../shared/telemetry.ts";
import type { Invocation } from "./functions.ts";
import { failure } from "./gateway.ts";
import { destroy, restore } from "./objects.ts";
import type { Queues } from "./queues.ts";
import type { Rig } from "./rig.ts";
import type { Schedule } from "./schedule.ts";
import type { Run } from "./story.ts";
import type { Timeline } from "./timeline.ts";

export interface CrashPoint {
  /** One of the clean run's `writes`. */
  write: string;
  /** `after` loses the reply. */
  when: "before" | "after";
}

/** What goes wrong in a run. Nothing does in a clean one. */
export interface Plan {
  crash?: CrashPoint;
  seed?: number;
  /** Done to the hub just before the controller's first write that matches. */
  interruption?: { write: RegExp; act(): Promise<unknown> };
  /** Done to the hub once the story is told. The state must return to that of the clean run. */
  aftermath?(run: Run): Promise<void>;
}

export interface InjectorOptions {
  rig: Rig;
  plan: Plan;
  schedule: Schedule;
  timeline: Timeline;
  queues: Queues;
  note(line: string): void;
}

/** How long the watcher takes to give up on a silent connection. */
const SILENCE_SECONDS = 50;

/** Carries a controller's requests to the hub, and strikes on the way as the plan and the schedule say. */
export class Injector {
  /** Each write since the story began, such as `PATCH team/configmaps/app #2`. */
  readonly writes: string[] = [];
  /** Each write of the run, whatever its outcome. */
  attempts = 0;
  inFlight = 0;
  readonly races: { write: RegExp; act(): Promise<unknown> }[] = [];
  readonly #options: InjectorOptions;
  readonly #occurrences = new Counts();
  #expired = false;

  constructor(options: InjectorOptions) {
    this.#options = options;
    options.rig.gateway.intercept = (path) => this.#paged(path);
  }

  async send(request: HubRequest, invocation: Invocation): Promise<HubResponse> {
    const { rig, schedule } = this.#options;
    const path = request.path.replace(/\?.*/, "").replace(/^\/(api|apis\/[^/]+)\/[^/]+\/(namespaces\/)?/, "");
    const subject = `${request.method} ${rig.story.mask?.(path) ?? path}`;
    if (request.method !== "GET") this.attempts++;
    if (this.#expired) return rig.expiredTransport(request);
    if (schedule.strikes("429", subject)) return failure(429, "TooManyRequests");
    if (schedule.strikes("500", subject)) return failure(500, "InternalError");
    const paged = this.#paged(request.path);
    if (typeof paged !== "string") return paged;
    const response = await (request.method === "GET"
      ? this.#counted(rig.transport({ ...request, path: paged }))
      : this.#write(request, subject, invocation));
    if (schedule.strikes("slow reply", subject)) await this.#stall(invocation, schedule.seconds(15));
    return response;
  }

  /** Faults that are not one request's. They get their chance at each write, the story's own included. */
  upset(subject: string): void {
    const { rig, schedule, timeline, queues } = this.#options;
    const { gateway, watchers } = rig;
    if (schedule.strikes("purged queues", subject)) queues.purge();
    if (schedule.strikes("410 on a watch", subject)) gateway.expire();
    if (schedule.strikes("silent watch", subject)) timeline.after(SILENCE_SECONDS, gateway.silence());
    if (schedule.strikes("doubled watcher", subject)) watchers.start();
    if (schedule.strikes("killed watcher", subject)) {
      watchers.kill();
      timeline.after(schedule.seconds(90), () => watchers.start());
    }
    if (!watchers.cutOff && schedule.strikes("watcher cut off", subject)) {
      watchers.cutOff = true;
      timeline.after(schedule.seconds(90), () => Object.assign(watchers, { cutOff: false }));
    }
    if (!this.#expired && schedule.strikes("expired token", subject)) {
      this.#expire(true);
      timeline.after(schedule.seconds(30), () => this.#expire(false));
    }
  }

  async #write(request: HubRequest, subject: string, invocation: Invocation): Promise<HubResponse> {
    const { rig, plan, schedule, note } = this.#options;
    if (schedule.armed) this.#occurrences.add(subject);
    const write = `${subject} #${this.#occurrences.get(subject) ?? 0}`;
    if (schedule.armed) this.writes.push(write);
    const crashIfDue = (when: CrashPoint["when"]): void => {
      const fault = `crash ${when} a write` as const;
      if (plan.crash?.write === write && plan.crash.when === when) schedule.record(fault, write);
      else if (!schedule.strikes(fault, subject)) return;
      invocation.crashed = true;
      throw new HubUnavailableError("the function has crashed");
    };
    this.upset(subject);
    crashIfDue("before");
    if (schedule.strikes("409", subject)) return failure(409, "Conflict");
    if (schedule.strikes("overlapping steps", subject)) {
      invocation.lease.expire();
      await this.#stall(invocation, schedule.seconds(10));
    }
    await this.#counted(this.#interfere(subject));
    const response = await this.#counted(rig.transport(request));
    note(`${write} → ${response.status}`);
    crashIfDue("after");
    return response;
  }

  async #interfere(subject: string): Promise<void> {
    const { rig, schedule } = this.#options;
    const index = this.races.findIndex(({ write }) => write.test(subject));
    if (index >= 0) return void (await this.races.splice(index, 1)[0]?.act());
    for (const resource of rig.story.recreatable ?? []) {
      const victim = rig.history.list(resource).find(({ metadata }) => !metadata.deletionTimestamp);
      if (!victim || !schedule.strikes("recreated object", `${resource.kind} before ${subject}`)) continue;
      const last = await destroy(rig.admin, resource, victim.metadata);
      if (last) await restore(rig.admin, resource, last);
    }
  }

  /** Makes lists short, as a server may, so that even a tiny fleet has a second page that can expire. */
  #paged(path: string): HubResponse | string {
    const { schedule } = this.#options;
    if (!schedule.enables("410 between pages")) return path;
    if (path.includes("continue=") && schedule.strikes("410 between pages", path.replace(/\?.*/, ""))) {
      return failure(410, "Expired");
    }
    return path.replace(/\blimit=\d+/, "limit=1");
  }

  #expire(expired: boolean): void {
    const { rig } = this.#options;
    this.#expired = expired;
    rig.gateway.upstream = expired ? rig.expiredConnection : rig.watcherConnection;
  }

  async #counted<T>(work: Promise<T>): Promise<T> {
    this.inFlight++;
    return work.finally(() => this.inFlight--);
  }

  #stall(invocation: Invocation, seconds: number): Promise<void> {
    invocation.stalled++;
    return new Promise((resolve) =>
      this.#options.timeline.after(seconds, () => {
        invocation.stalled--;
        resolve();
      }),
    );
  }
}
