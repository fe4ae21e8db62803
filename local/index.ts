/** `hubstep/testing`: a throwaway hub, and the real watcher, queues and handlers to run against it. */
export type { AuditEntry } from "./audit.ts";
export { generateCrd } from "./crds.ts";
export { type Deployed, type DeployOptions, deploy } from "./deploy.ts";
export { untouched } from "./faults/checker.ts";
export type { CrashPoint, Plan } from "./faults/injector.ts";
export { FAULTS, type Fault } from "./faults/schedule.ts";
export { type Stage, type StageOptions, stage, Violation } from "./faults/stage.ts";
export {
  type Change,
  type Invariant,
  invariant,
  type Moment,
  type Run,
  type Story,
  type View,
} from "./faults/story.ts";
export type { Outcome } from "./faults/trial.ts";
export { LocalHub, type LocalHubOptions } from "./hub.ts";
export { findProgram } from "./programs.ts";
export { type LogLine, Recorder } from "./recorder.ts";
export { type LocalStack, type StackOptions, startStack } from "./stack.ts";
export { waitFor } from "./wait.ts";
