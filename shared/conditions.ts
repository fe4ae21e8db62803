import * as z from "zod";
import { timestamp } from "./time.ts";

export const conditionSchema = z.looseObject({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  observedGeneration: z.number().optional(),
  lastTransitionTime: z.string().nullish(),
});
export type Condition = z.infer<typeof conditionSchema>;

export function findCondition(conditions: readonly Condition[] | undefined, type: string): Condition | undefined {
  return conditions?.find((condition) => condition.type === type);
}

export function isTrue(conditions: readonly Condition[] | undefined, type: string): boolean {
  return findCondition(conditions, type)?.status === "True";
}

/** A new list with `next` in place of the condition of its type. The timestamp moves only with `status`. */
export function setCondition(conditions: readonly Condition[] | undefined, next: Condition, now: number): Condition[] {
  const previous = findCondition(conditions, next.type);
  const kept = previous?.status === next.status ? previous.lastTransitionTime : undefined;
  const stamped = { ...next, lastTransitionTime: kept ?? timestamp(now) };
  return previous
    ? (conditions ?? []).map((condition) => (condition === previous ? stamped : condition))
    : [...(conditions ?? []), stamped];
}
