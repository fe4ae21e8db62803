import { type Condition, findCondition, sameJson, setCondition } from "../../../shared/index.ts";
import { type Addon, type AddonStatus, ManagedClusterAddOns } from "../api/addon.ts";
import type { AddonStep } from "../settings.ts";

export type Verdict = Pick<Condition, "type" | "status"> & { reason: string; message: string };

export function verdict(type: string, status: boolean | "Unknown", reason: string, message: string): Verdict {
  const text = status === "Unknown" ? status : status ? "True" : "False";
  return { type, status: text, reason, message: message.slice(0, 2048) };
}

/** Gathers changes to an add-on's status, and writes them only if they amount to something (G6). */
export class StatusWriter {
  /** As last read or written. */
  addon: Addon;
  status: AddonStatus;
  readonly #step: AddonStep;

  constructor(step: AddonStep, addon: Addon) {
    this.#step = step;
    this.addon = addon;
    this.status = { ...addon.status };
  }

  condition(type: string): Condition | undefined {
    return findCondition(this.status.conditions, type);
  }

  says({ type, status, reason, message }: Verdict): boolean {
    const current = this.condition(type);
    return current?.status === status && current.reason === reason && current.message === message;
  }

  /** With `restart`, the condition's time moves even if its status does not: rollout timers run from it. */
  set(next: Verdict, restart = false): void {
    const conditions = this.status.conditions?.map((each) =>
      restart && each.type === next.type ? { ...each, lastTransitionTime: undefined } : each,
    );
    this.status.conditions = setCondition(conditions, next, this.#step.now());
  }

  unset(type: string): void {
    this.status.conditions &&= this.status.conditions.filter((condition) => condition.type !== type);
  }

  async flush(): Promise<void> {
    if (sameJson(this.status, this.addon.status ?? {})) return;
    this.addon = await this.#step.hub.updateStatus(ManagedClusterAddOns, { ...this.addon, status: this.status });
    this.status = { ...this.addon.status };
  }
}
