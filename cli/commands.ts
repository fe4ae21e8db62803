import type { Command } from "commander";
import { declareDemo } from "./demo.ts";
import { declareRun } from "./run.ts";

/** Every command, in the order of `--help`. Each loads its libraries only when it runs, which keeps help quick. */
export const COMMANDS: readonly ((program: Command) => void)[] = [declareDemo, declareRun];
