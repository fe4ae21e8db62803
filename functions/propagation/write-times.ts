import * as z from "zod";
import { isRecord, type KubeObject } from "../../shared/index.ts";

/** When objects were written, by the hub's own clock: epoch milliseconds, in whole seconds. */

const entriesSchema = z
  .array(
    z.object({
      manager: z.string().default(""),
      subresource: z.string().optional(),
      time: z.string().nullish(),
      fieldsV1: z.unknown().optional(),
    }),
  )
  .catch([]);
type Entry = z.infer<typeof entriesSchema>[number];

function latest({ metadata }: KubeObject, counts: (entry: Entry) => boolean): number {
  const times = entriesSchema
    .parse(metadata.managedFields ?? [])
    .filter((entry) => entry.subresource !== "status" && counts(entry))
    .map(({ time }) => time);
  return Math.max(...[metadata.creationTimestamp, ...times].map((time) => Date.parse(time ?? "") || 0));
}

function owns(fields: unknown, [first, ...rest]: readonly string[]): boolean {
  return first === undefined || (isRecord(fields) && `f:${first}` in fields && owns(fields[`f:${first}`], rest));
}

/** The last write by anyone but Karmada and this controller. One that only removes fields may leave no trace. */
export function editedAt(template: KubeObject): number {
  return latest(template, ({ manager, fieldsV1 }) => {
    const statusOnly = owns(fieldsV1, ["status"]) && Object.keys(fieldsV1 as object).length === 1;
    return !statusOnly && !/^(karmada-|hubstep-propagation$)/.test(manager);
  });
}

/** The last write by whoever manages the field at this path. */
export function writtenAt(object: KubeObject, ...path: string[]): number {
  return latest(object, ({ fieldsV1 }) => owns(fieldsV1, path));
}
