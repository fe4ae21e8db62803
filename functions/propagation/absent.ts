import { MissingApiError } from "../../shared/index.ts";

/** The result of a read, or undefined when the hub does not serve the resource. For optional APIs only. */
export function ifServed<T>(read: Promise<T>): Promise<T | undefined> {
  return read.catch((error: unknown) => (error instanceof MissingApiError ? undefined : Promise.reject(error)));
}
