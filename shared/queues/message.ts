import * as z from "zod";
import { describeIssues } from "../errors.ts";
import { sha256 } from "../json.ts";
import { MAX_KEY_LENGTH } from "../keys.ts";

/** The key that stands for all of a controller's keys. Keys that start with it belong to the runtime. */
export const ALL_KEYS = "*";

export const MAX_MESSAGE_LENGTH = 16_384;

/** Format version 1. The defaults make `{"controller": "addons", "key": "…"}` a complete hand-written retry. */
const messageSchema = z.strictObject({
  v: z.literal(1, "this release reads only version 1").default(1),
  controller: z.string().min(1).max(30),
  key: z.string().min(1).max(MAX_KEY_LENGTH).default(ALL_KEYS),
  cause: z.string().max(1024).default("injected"),
  hint: z.string().max(1024).optional(),
  /** The events behind it call for only this part of the key's step. Without it, all of the step is due. */
  part: z.string().max(30).optional(),
  /** When a timer is due, in epoch milliseconds. */
  due: z.int().nonnegative().optional(),
  /** Failures of this key so far. */
  attempt: z.int().nonnegative().optional(),
  /** Tries so far that found the hub unavailable. They set the back-off, and never dead-letter. */
  waits: z.int().nonnegative().optional(),
});
export type Message = z.infer<typeof messageSchema>;

export type ParsedMessage = { message: Message; problem?: undefined } | { message?: undefined; problem: string };

export function parseMessage(body: string): ParsedMessage {
  if (body.length > MAX_MESSAGE_LENGTH) return { problem: `the body is longer than ${MAX_MESSAGE_LENGTH} characters` };
  let json: unknown;
  try {
    json = JSON.parse(body.trim());
  } catch {
    return { problem: "the body is not JSON" };
  }
  const result = messageSchema.safeParse(json);
  return result.success ? { message: result.data } : { problem: describeIssues(result.error) };
}

/** The same for messages that call for the same work. */
export function messageId({ controller, key, part = "" }: Message): string {
  return `${controller} ${part} ${key}`;
}

/** The key itself where SQS accepts it as a message group, else its hash (G2). */
export function groupId(key: string): string {
  return /^[!-~]{1,128}$/.test(key) ? key : sha256(key);
}

export function deduplicationId(...parts: readonly (string | number)[]): string {
  return sha256(JSON.stringify(parts));
}
