import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { basename } from "node:path";

export interface Daemon {
  pid: number;
  /** Throws, with the end of its log, if the program has exited. */
  check(): void;
  stop(): Promise<void>;
}

/** Runs a command when this process dies, even by SIGKILL, unless the returned function is called first. */
export function onDeath(...command: string[]): () => void {
  const guard = spawn("sh", ["-c", 'read -r _ || exec "$@"', "sh", ...command], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  guard.unref();
  guard.stdin.on("error", () => undefined);
  return () => void guard.stdin.end("\n");
}

/** Starts a throwaway server that cannot outlive this process. Its output goes to `logFile`. */
export async function startDaemon(
  program: string,
  args: readonly string[],
  { logFile, env }: { logFile: string; env?: NodeJS.ProcessEnv },
): Promise<Daemon> {
  const log = openSync(logFile, "a");
  // Detached, so that Ctrl-C reaches only us and we stop things in order.
  const child = spawn(program, args, { stdio: ["ignore", log, log], detached: true, env });
  closeSync(log);
  await once(child, "spawn");
  const pid = child.pid as number;
  const exited = once(child, "exit").then(onDeath("kill", "-9", String(pid)));
  return {
    pid,
    check() {
      if (child.exitCode === null && child.signalCode === null) return;
      throw new Error(`${basename(program)} exited: ${readFileSync(logFile, "utf8").trim().slice(-600)}`);
    },
    async stop() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}

/** Distinct loopback ports that were free a moment ago. */
export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}
