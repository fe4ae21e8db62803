import { resolve } from "node:path";
import type { Asset } from "../shared/controller.ts";
import { findProgram } from "./programs.ts";

/** Where a controller's asset is on this machine. */
export async function locateAsset(asset: Asset): Promise<string> {
  return "directory" in asset ? resolve(asset.directory) : findProgram(asset.program);
}
