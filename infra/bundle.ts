import { cpSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildSync } from "esbuild";
import type { Asset } from "../shared/controller.ts";
import { ownModule, ROOT } from "./own-module.ts";

export const BUNDLE_FILE = "index.mjs";

export type Folder = Extract<Asset, { directory: string }>;

export interface BundleSource {
  /** The entry module's text. */
  entry: string;
  /** Folders to ship beside it, by their path in the bundle. */
  directories?: Readonly<Record<string, Folder>>;
}

function ship({ directory, only }: Folder, target: string): void {
  for (const path of only?.(directory) ?? ["."]) {
    cpSync(join(directory, path), join(target, path), {
      recursive: true,
      dereference: true,
      filter: (file) => !file.endsWith("/.git"),
    });
  }
}

/** Builds one self-contained file in a folder that lasts until `stage`, which must copy it, returns. */
export function withBundle<T>({ entry, directories = {} }: BundleSource, stage: (directory: string) => T): T {
  const temporary = mkdtempSync(join(tmpdir(), "hubstep-bundle-"));
  const directory = join(temporary, "bundle");
  try {
    mkdirSync(directory);
    buildSync({
      stdin: { contents: entry, resolveDir: ROOT },
      outfile: join(directory, BUNDLE_FILE),
      bundle: true,
      platform: "node",
      target: "node24",
      format: "esm",
      // The AWS SDK's ES modules can be cut down to the commands in use; its CommonJS build cannot.
      mainFields: ["module", "main"],
      // One copy for the controller and the runtime, which tells errors apart by their class.
      alias: { hubstep: ownModule("shared/index") },
      minify: true,
      banner: { js: 'import{createRequire as __require}from"node:module";const require=__require(import.meta.url);' },
      logLevel: "silent",
    });
    for (const [path, from] of Object.entries(directories)) {
      ship(from, join(directory, path));
    }
    return stage(directory);
  } finally {
    rmSync(temporary, { recursive: true, force: true });
  }
}
