import { PEER, type SubjectName } from "../addons/subjects.ts";
import { runWorkload } from "../addons/workload.ts";
import { type BenchOptions, Report } from "../harness.ts";

/** Install, upgrade, join and a progressive rollout, beside the floors and any peer. */
export default async function run({ sizes = [100, 1000, 3500], runs }: BenchOptions): Promise<void> {
  const report = new Report();
  const subjects: SubjectName[] = ["floor", "reading floor", "hubstep", ...(PEER ? (["peer"] as const) : [])];
  for (const clusters of sizes) {
    const shape = { label: `${clusters} clusters`, clusters, join: true, progressive: clusters <= 1000 };
    for (let turn = 0; turn < runs; turn++) {
      for (const subject of subjects) await runWorkload(report, shape, subject);
    }
  }
  report.print("Add-ons");
}
