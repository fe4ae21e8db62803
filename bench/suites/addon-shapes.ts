import { shapes } from "../addons/shapes.ts";
import { runWorkload } from "../addons/workload.ts";
import { type BenchOptions, Report } from "../harness.ts";

/** hubstep on workloads other than the main one. `HUBSTEP_SHAPES` picks some, by comma-separated names. */
export default async function run({ sizes = [1000], runs }: BenchOptions): Promise<void> {
  const report = new Report();
  const wanted = process.env.HUBSTEP_SHAPES?.split(",");
  const all = sizes.flatMap((clusters) => Object.entries(shapes(clusters)));
  const chosen = all.flatMap(([name, each]) => (wanted?.includes(name) === false ? [] : each));
  for (let turn = 0; turn < runs; turn++) {
    for (const shape of chosen) {
      if (shape.floor) await runWorkload(report, shape, "floor");
      await runWorkload(report, shape, "hubstep");
    }
  }
  report.print("Add-on shapes");
}
