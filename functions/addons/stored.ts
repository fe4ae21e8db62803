import * as z from "zod";
import { canonicalJson, describeObject, type KubeObject, parseJson } from "../../shared/index.ts";
import { workSpecSchema } from "./api/work.ts";

/** Everything that this controller remembers. Each is an annotation holding JSON with its format version in `v`. */

export interface Stored<T> {
  key: string;
  /** Undefined when absent or damaged. Throws on a later release's format, rather than act without it. */
  read(object: Pick<KubeObject, "kind" | "metadata"> | undefined): T | undefined;
  /** The annotation's value, or null to remove it in a merge patch. */
  write(value: T | undefined): string | null;
}

const versionSchema = z.object({ v: z.number() });

function stored<T extends object>(name: string, schema: z.ZodType<T>): Stored<T> {
  const key = `hubstep.io/${name}`;
  return {
    key,
    read(object) {
      const text = object?.metadata.annotations?.[key];
      if (!object || text === undefined) return undefined;
      const json = parseOrNothing(text);
      const version = versionSchema.safeParse(json).data?.v ?? 1;
      if (version > 1) throw new Error(`${describeObject(object)}: ${key} has format ${version}, from a later release`);
      return schema.safeParse(json).data;
    },
    write: (value) => (value ? canonicalJson({ v: 1, ...value }) : null),
  };
}

export function parseOrNothing(text: string | undefined): unknown {
  try {
    return parseJson(text ?? "");
  } catch {
    return undefined;
  }
}

const time = z.number();

/** On an add-on: when its cluster was first seen in no decision. */
export const absence = stored("absent", z.object({ since: time }));

/** On an add-on: when its cluster was first seen missing from the placement whose configs it runs. */
export const reassignment = stored("reassigning", z.object({ since: time }));

/** On an add-on: the annotations that were copied from its cluster, which alone may be removed again. */
export const mirrored = stored("mirrored", z.object({ keys: z.array(z.string()) }));

/** On an add-on: its rendered pre-delete Work, so that teardown needs no other object. */
export const hook = stored("hook", z.object({ spec: workSpecSchema }));

/** On an add-on: the hook Work that failed last, and when it is replaced. */
export const hookRetry = stored("hook-retry", z.object({ failures: z.number(), work: z.string(), at: time }));

/**
 * On a Work: digests of the configs and other inputs that it was rendered from, the generation that this gave, and
 * whether it is the add-on's only Work apart from its hook.
 */
export const rendered = stored(
  "rendered",
  z.object({ configs: z.string(), inputs: z.string(), generation: z.number(), sole: z.literal(true).optional() }),
);

const reservationSchema = z.object({ revision: z.string(), clusters: z.record(z.string(), time) });
export type Reservation = z.infer<typeof reservationSchema>;

/** On a ClusterManagementAddOn: by placement, the clusters that have yet to take up a slot, and since when. */
export const slots = stored("slots", z.object({ placements: z.record(z.string(), reservationSchema) }));

const tallySchema = z.object({ basis: z.string(), runs: z.string() });
export type Tally = z.infer<typeof tallySchema>;

/** On a ClusterManagementAddOn, while clusters wait for a slot: a letter for each one's phase, in decision order. */
export const tally = stored("tally", tallySchema);

const removalsSchema = z.object({
  /** No grace period began before this: hubstep has had the decisions in view ever since. */
  watchedSince: time.optional(),
  /** When they were last seen, and a digest of them then. */
  seenAt: time.optional(),
  decisions: z.string().optional(),
  heldSince: time.optional(),
  brake: z.object({ batch: z.number(), nextAt: time }).optional(),
});
export type Removals = z.infer<typeof removalsSchema>;

/** On a ClusterManagementAddOn, while any cluster is leaving. */
export const removals = stored("removals", removalsSchema);
