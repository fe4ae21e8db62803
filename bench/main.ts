import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { Argument, Command } from "commander";
import * as z from "zod";
import type { BenchOptions } from "./harness.ts";

const suites = readdirSync(join(import.meta.dirname, "suites")).map((file) => basename(file, ".ts"));
const count = z.coerce.number().int().positive();

const program = new Command("npm run bench --")
  .addArgument(new Argument("[suites...]", "all by default").choices(suites))
  .option("--sizes <list>", "comma-separated sizes, in place of each suite's own", (list) =>
    list.split(",").map((size) => count.parse(size)),
  )
  .option("--runs <count>", "repeats of each measurement", (runs) => count.parse(runs), 1)
  .parse();

for (const name of program.args.length > 0 ? program.args : suites) {
  const suite: { default(options: BenchOptions): Promise<void> } = await import(`./suites/${name}.ts`);
  await suite.default(program.opts<BenchOptions>());
}
process.exit(0);
