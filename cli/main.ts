import { createRequire } from "node:module";
import { Command } from "commander";
import { COMMANDS } from "./commands.ts";
import { fail } from "./terminal.ts";

// By name, because the compiled file lies one folder deeper.
const manifest: { description: string; version: string } = createRequire(import.meta.url)("hubstep/package.json");

const program = new Command("hubstep")
  .description(manifest.description)
  .version(manifest.version)
  .showSuggestionAfterError()
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2));

for (const declare of COMMANDS) declare(program);

await program.parseAsync().catch(fail);
