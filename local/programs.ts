import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm, symlink, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { type Program, SOURCES, type Source } from "./program-sources.ts";
import { withProgress } from "./progress.ts";

const run = promisify(execFile);

export interface FindOptions {
  env?: NodeJS.ProcessEnv;
  source?: Source;
}

function firstIn(directories: readonly (string | undefined)[], name: string): string | undefined {
  return directories.flatMap((directory) => (directory ? [resolve(directory, name)] : [])).find(existsSync);
}

export function cacheDirectory(env: NodeJS.ProcessEnv = process.env): string {
  return resolve(env.HUBSTEP_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "hubstep"));
}

async function fetchBytes(url: string): Promise<Buffer> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

async function download({ url, checksums, member }: Source, target: string): Promise<void> {
  if (!url || !checksums) throw new Error("it needs micromamba, mamba or conda on the PATH");
  const [bytes, sums] = await Promise.all([fetchBytes(url), fetchBytes(checksums)]);
  const digest = createHash("sha256").update(bytes).digest("hex");
  const listed = sums
    .toString()
    .split("\n")
    .map((line) => line.trim().split(/\s+\*?/))
    .some(([sum, file = basename(url)]) => sum === digest && file === basename(url));
  if (!listed) throw new Error(`${url} does not match its checksum`);
  await mkdir(dirname(target), { recursive: true });
  const file = `${target}.download`;
  await writeFile(file, bytes, { mode: 0o755 });
  if (member) await run("tar", ["-xf", file, "-C", dirname(target), member]);
  await rename(member ? join(dirname(target), member) : file, target);
  await rm(file, { force: true });
}

/** Installs into a folder of its own and then links it, so that an interrupted or concurrent install does no harm. */
async function install(link: string, into: (prefix: string) => Promise<unknown>): Promise<void> {
  await mkdir(dirname(link), { recursive: true });
  const folder = await mkdtemp(`${link}.`);
  try {
    await into(join(folder, "files"));
    await rm(link, { force: true });
    await symlink(join(folder, "files"), link);
  } catch (error) {
    await rm(folder, { recursive: true, force: true });
    throw error;
  }
}

/**
 * The path of a program, from the first of: the directories `HUBSTEP_PROGRAMS` and `KUBEBUILDER_ASSETS`, our cache,
 * conda-forge if a conda client is on the `PATH`, and the makers' own download.
 */
export async function findProgram(name: Program, options: FindOptions = {}): Promise<string> {
  const { env = process.env, source = SOURCES[name] } = options;
  const fromConda = join(cacheDirectory(env), source.conda.replace(/[>=]+/, "-"));
  const downloaded = `${fromConda}-${name}`;
  const cached = [fromConda, downloaded].map((prefix) => join(prefix, "bin"));
  const found = firstIn([env.HUBSTEP_PROGRAMS, env.KUBEBUILDER_ASSETS, ...cached], name);
  if (found) return found;
  const path = env.PATH?.split(delimiter) ?? [];
  const conda = ["micromamba", "mamba", "conda"].map((client) => firstIn(path, client)).find(Boolean);
  const link = conda ? fromConda : downloaded;
  const channel = ["--override-channels", "-c", "conda-forge"];
  const into = (prefix: string): Promise<unknown> =>
    conda
      ? run(conda, ["create", "-q", "-y", "-p", prefix, ...channel, source.conda], { env })
      : download(source, join(prefix, "bin", name));
  try {
    await withProgress(`Installing ${name} from ${conda ? "conda-forge" : "its makers"}`, () => install(link, into));
  } catch (error) {
    const cause = error instanceof Error ? error.message : error;
    throw new Error(`cannot install ${name} (or put it in the directory that HUBSTEP_PROGRAMS names): ${cause}`);
  }
  return join(link, "bin", name);
}
