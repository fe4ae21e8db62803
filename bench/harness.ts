import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { LocalHub } from "../local/hub.ts";
import { type Daemon, startDaemon } from "../local/process.ts";
import { waitFor } from "../local/wait.ts";
import { ServiceAccounts } from "../shared/hub/builtin.ts";

export interface BenchOptions {
  /** Overrides the suite's own sizes. */
  sizes: number[] | undefined;
  runs: number;
}

/** Figures by column name. */
export type Sample = Record<string, number>;

const CLI = join(import.meta.dirname, "../cli/main.ts");

/** CPU time of processes so far, in seconds. Linux only. */
export function cpuSeconds(pids: readonly number[]): number {
  const ticks = pids.map((pid) => {
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ") ?? [];
    return Number(fields[11]) + Number(fields[12]);
  });
  return ticks.reduce((sum, each) => sum + each, 0) / 100;
}

export function peakMiB(pid: number): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

/** The subject's identity in the audit log. Floor, peer and hubstep all act as it, and are throttled alike. */
export const SUBJECT = "system:serviceaccount:default:subject";

export async function subjectToken(hub: LocalHub): Promise<string> {
  const account = { name: "subject", namespace: "default" };
  await hub.admin.apply(ServiceAccounts, { metadata: account });
  await hub.apply({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRoleBinding",
    metadata: { name: account.name },
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" },
    subjects: [{ kind: "ServiceAccount", ...account }],
  });
  return hub.token(account.name, account.namespace);
}

/** Starts `hubstep run` as a user would, and waits until it is watching. Its output is in `logFile`. */
export async function runHubstep(hub: LocalHub, args: readonly string[]): Promise<Daemon & { logFile: string }> {
  const kubeconfig = await hub.writeKubeconfig("subject", await subjectToken(hub));
  const logFile = join(hub.directory, `hubstep-${Date.now()}.log`);
  const env = { ...process.env, AWS_EC2_METADATA_DISABLED: "true" };
  const daemon = await startDaemon(process.execPath, [CLI, "run", "--kubeconfig", kubeconfig, ...args], {
    logFile,
    env,
  });
  await waitFor("hubstep run", async () => {
    daemon.check();
    return (await readFile(logFile, "utf8")).includes("hubstep: running");
  });
  return { ...daemon, logFile };
}

/** Starts a peer from a shell command, which finds the hub's kubeconfig in `$KUBECONFIG`. */
export async function runPeer(hub: LocalHub, command: string): Promise<Daemon> {
  const KUBECONFIG = await hub.writeKubeconfig("subject", await subjectToken(hub));
  const logFile = join(hub.directory, "peer.log");
  return startDaemon("sh", ["-c", `exec ${command}`], { logFile, env: { PATH: process.env.PATH, KUBECONFIG } });
}

/** Times `work`, with the CPU that the hub and the subject spent on it and the subject's requests per object. */
export async function measure(
  { hub, pids = [], objects }: { hub: LocalHub; pids?: readonly number[]; objects: number },
  work: () => Promise<unknown>,
): Promise<Sample> {
  const [hubCpu, ownCpu, from] = [cpuSeconds(hub.pids), cpuSeconds(pids), Date.now()];
  await work();
  const to = Date.now();
  const cpu = { "hub CPU s": cpuSeconds(hub.pids) - hubCpu, "own CPU s": cpuSeconds(pids) - ownCpu };
  const requests = (await hub.audit()).filter(({ user, time }) => user === SUBJECT && time >= from);
  const writes = requests.filter(({ write, resource }) => write && resource !== "events");
  return {
    seconds: (to - from) / 1000,
    ...cpu,
    "writes each": writes.length / objects,
    "failed %": (100 * writes.filter(({ code }) => code >= 400).length) / Math.max(1, writes.length),
    "reads each": requests.filter(({ write, verb }) => !write && verb !== "watch").length / objects,
  };
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? 0) + (sorted[Math.ceil(middle)] ?? 0)) / 2;
}

/** Collects samples, and prints each row's medians as Markdown, with the range of its times. */
export class Report {
  readonly #rows = new Map<string, Sample[]>();

  add(row: string, sample: Sample): void {
    this.#rows.set(row, [...(this.#rows.get(row) ?? []), sample]);
    console.error(`${row}: ${format(sample.seconds ?? Number.NaN)} s`);
  }

  print(title: string): void {
    const columns = [...new Set([...this.#rows.values()].flat().flatMap(Object.keys))];
    const line = (cells: string[]): void => console.log(`| ${cells.join(" | ")} |`);
    console.log();
    line([title, "runs", ...columns]);
    line(Array.from({ length: columns.length + 2 }, () => "---"));
    for (const [row, samples] of this.#rows) {
      const cells = columns.map((column) => {
        const values = samples.flatMap((sample) => sample[column] ?? []);
        const spread = column === "seconds" && values.length > 1;
        const range = spread ? ` (${format(Math.min(...values))}–${format(Math.max(...values))})` : "";
        return values.length > 0 ? format(median(values)) + range : "";
      });
      line([row, String(samples.length), ...cells]);
    }
  }
}

function format(value: number): string {
  return value.toFixed(value >= 100 ? 0 : value >= 10 ? 1 : 2);
}
