import type { Controller } from "../../shared/controller.ts";
import type { LocalHub } from "../hub.ts";

export interface DemoContext {
  hub: LocalHub;
  /** Prints a result on standard output. */
  say(line: string): void;
  /** Registers something to stop when the demo ends, before the hub does. */
  defer(stop: () => unknown): void;
}

/** A story told on a throwaway hub that has the controller's CRDs. It throws if the hub does not bear it out. */
export interface Demo {
  controller: Controller;
  /** Arguments for kubectl that show the result. */
  inspect: string;
  run(context: DemoContext): Promise<void>;
}
