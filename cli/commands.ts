import type { Command } from "commander";
import { declareBootstrap } from "./bootstrap.ts";
import { declareDemo } from "./demo.ts";
import { declareDoctor } from "./doctor.ts";
import { declareExplain } from "./explain.ts";
import { declarePause, declareResume } from "./pause.ts";
import { declarePlan } from "./plan.ts";
import { declareRbac } from "./rbac.ts";
import { declareRedrive } from "./redrive.ts";
import { declareRetry } from "./retry.ts";
import { declareRun } from "./run.ts";
import { declareStatus } from "./status.ts";

/** Every command, in the order of `--help`. Each loads its libraries only when it runs, which keeps help quick. */
export const COMMANDS: readonly ((program: Command) => void)[] = [
  declareDemo,
  declareRun,
  declarePlan,
  declareStatus,
  declareExplain,
  declarePause,
  declareResume,
  declareRbac,
  declareBootstrap,
  declareDoctor,
  declareRetry,
  declareRedrive,
];
