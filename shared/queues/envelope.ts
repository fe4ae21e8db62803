import { randomUUID } from "node:crypto";
import { deduplicationId, groupId, type Message } from "./message.ts";
import { BATCH_QUEUE, deadLetterQueue, isFifo, MAX_DELAY_SECONDS, TIMER_QUEUE, workQueue } from "./topology.ts";

/** A message with everything that SQS needs to route it. */
export interface Envelope {
  queue: string;
  body: string;
  groupId?: string;
  deduplicationId?: string;
  delaySeconds?: number;
  /** Why it was dead-lettered. Sent as the message attribute `reason`. */
  reason?: string;
}

/** Resolves once SQS has accepted the envelope. */
export type Send = (envelope: Envelope) => Promise<void>;

/** Straight to the controller's queue. Without an ID it is never taken for a duplicate. */
export function toWork(message: Message, id: string = randomUUID()): Envelope {
  const body = JSON.stringify(message);
  return { queue: workQueue(message.controller), body, groupId: groupId(message.key), deduplicationId: id };
}

export function toBatch(message: Message, id: string): Envelope {
  return { ...toWork(message, id), queue: BATCH_QUEUE };
}

/** The delay is rounded up, so a timer is never early. The relay chains those beyond SQS's longest delay. */
export function toTimer(message: Message & { due: number }, now: number): Envelope {
  const delaySeconds = Math.min(MAX_DELAY_SECONDS, Math.max(0, Math.ceil((message.due - now) / 1000)));
  return { queue: TIMER_QUEUE, body: JSON.stringify(message), delaySeconds };
}

/** Ten of these must fit in one SQS batch, at three bytes a character. */
const MAX_DEAD_BODY_LENGTH = 30_000;

export function toDeadLetters(source: string, body: string, reason: string): Envelope {
  const id = deduplicationId(body, reason);
  return {
    queue: deadLetterQueue(source),
    body: body.slice(0, MAX_DEAD_BODY_LENGTH).toWellFormed(),
    reason: reason.slice(0, 1024).replace(/[\p{Cc}\p{Cs}\p{Cn}]/gu, " "),
    ...(isFifo(source) && { groupId: id, deduplicationId: id }),
  };
}
