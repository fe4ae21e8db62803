/** `hubstep/testing`: a throwaway hub, and the real watcher, queues and handlers to run against it. */
export type { AuditEntry } from "./audit.ts";
export { generateCrd } from "./crds.ts";
export { type Deployed, type DeployOptions, deploy } from "./deploy.ts";
export { LocalHub, type LocalHubOptions } from "./hub.ts";
export { findProgram } from "./programs.ts";
export { type LogLine, Recorder } from "./recorder.ts";
export { type LocalStack, type StackOptions, startStack } from "./stack.ts";
export { waitFor } from "./wait.ts";
