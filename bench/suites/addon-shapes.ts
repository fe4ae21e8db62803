import { shapes } from "../addons/shapes.ts";
import { runWorkload } from "../addons/workload.ts";
import { type BenchOptions, Report } from "../harness.ts";

/** hubstep on workloads other than the main one. `HUBSTEP_SHAPES` picks some, by comma-separated names. */
export default async function run({ sizes = [1000], runs }: BenchOptions): Promise<void> {
  const report = new Report();
  const wanted = process.env.HUBSTEP_SHAPES?.split(",");
  for (const [name, shape] of sizes.flatMap((clusters) => Object.entries(shapes(clusters)))) {
    for (let turn = 0; turn < runs && (wanted?.includes(name) ?? true); turn++)
      await runWorkload(report, shape, "hubstep");
  }
  report.print("Add-on shapes");
}
