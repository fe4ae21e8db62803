import type { Configured, Result } from "../controller.ts";
import { hasStatus, MissingApiError } from "../hub/errors.ts";
import type { HubReader } from "../hub/reader.ts";
import { joinKey, splitKey } from "../keys.ts";
import { ALL_KEYS } from "../queues/message.ts";

/** The step behind a retry of everything: fans out one page of one watch, and names the next page in a follow-up key. */
export async function listAllKeys({ controller, settings }: Configured, hub: HubReader, key: string): Promise<Result> {
  const [, position = "0", after] = splitKey(key);
  const watch = controller.watches(settings)[Number(position)];
  if (!watch) return {};
  const nextWatch = joinKey(ALL_KEYS, String(Number(position) + 1));
  try {
    const { items, next } = await hub.page(watch.resource, { ...watch, after });
    const keys = new Set(items.flatMap((item) => watch.keys(item)));
    return { next: [...keys, next ? joinKey(ALL_KEYS, position, next) : nextWatch] };
  } catch (error) {
    if (error instanceof MissingApiError) return { next: [nextWatch] };
    if (hasStatus(error, 410)) return { next: [joinKey(ALL_KEYS, position)] };
    throw error;
  }
}
