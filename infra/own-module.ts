import { extname, join } from "node:path";

/** The top of this package's code: the checkout, or the folder that it was compiled into. */
export const ROOT = join(import.meta.dirname, "..");

/** The file of one of our modules, which is TypeScript in a checkout and JavaScript when installed. */
export function ownModule(path: string): string {
  return join(ROOT, path + extname(import.meta.filename));
}
