import type { Command } from "commander";
import { declareBootstrap } from "./bootstrap.ts";
import { declareDemo } from "./demo.ts";
import { declareDoctor } from "./doctor.ts";
import { declareRbac } from "./rbac.ts";
import { declareRedrive } from "./redrive.ts";
import { declareRetry } from "./retry.ts";
import { declareRun } from "./run.ts";

/** Every command, in the order of `--help`. Each loads its libraries only when it runs, which keeps help quick. */
export const COMMANDS: readonly ((program: Command) => void)[] = [
  declareDemo,
  declareRun,
  declareRbac,
  declareBootstrap,
  declareDoctor,
  declareRetry,
  declareRedrive,
];
