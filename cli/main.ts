#!/usr/bin/env node
import { Command } from "commander";
import manifest from "../package.json" with { type: "json" };
import { COMMANDS } from "./commands.ts";
import { fail } from "./terminal.ts";

const program = new Command("hubstep")
  .description(manifest.description)
  .version(manifest.version)
  .showSuggestionAfterError()
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2));

for (const declare of COMMANDS) declare(program);

await program.parseAsync().catch(fail);
