import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { OVERSIZED } from "./oversized.ts";

const directory = mkdtempSync(join(tmpdir(), "hubstep-limits-"));
afterAll(() => rmSync(directory, { recursive: true }));

/** The heap that the refusals get. Expanded, several of the inputs would fill gigabytes. */
const HEAP_MIB = 192;
/** Processor time, which does not grow with the load on the machine as waiting does. */
const MOST_CPU_SECONDS = 5;

test.each(Object.keys(OVERSIZED))("%s is refused quickly and clearly under a memory cap", async (name) => {
  const source = `
    import { OVERSIZED } from ${JSON.stringify(new URL("oversized.ts", import.meta.url).href)};
    const start = process.cpuUsage();
    const message = await OVERSIZED[process.argv[1]].attempt(process.argv[2]).catch((error) => error.message);
    console.log(JSON.stringify({ message, cpuSeconds: process.cpuUsage(start).user / 1e6 }));`;
  const args = [
    `--max-old-space-size=${HEAP_MIB}`,
    "--input-type=module",
    "-e",
    source,
    name,
    join(directory, "a.yaml"),
  ];
  const { message, cpuSeconds } = JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
  expect(message).toMatch(OVERSIZED[name].refusal);
  expect(message.length).toBeLessThan(500);
  expect(cpuSeconds).toBeLessThan(MOST_CPU_SECONDS);
});
