/** The queues and their consumers. The CDK stack and the local stack are both built from this. */

export const BATCH_QUEUE = "batch.fifo";
/** Standard, because FIFO queues have no per-message delay. People send retries here too. */
export const TIMER_QUEUE = "timers";
export const RELAY = "relay";

export const FUNCTION_TIMEOUT_SECONDS = 60;
export const MAX_DELAY_SECONDS = 900;

export interface Tuning {
  /** How long ordinary events wait to be merged. 0 turns batching off. */
  batchSeconds: number;
  /** The most invocations of one function at once, per queue. Each runs up to `batchSize` steps side by side. */
  concurrency: number;
  batchSize: number;
}

export const DEFAULT_TUNING: Tuning = { batchSeconds: 1, concurrency: 4, batchSize: 10 };

export interface QueueDefinition {
  name: string;
  fifo: boolean;
  delaySeconds: number;
  visibilitySeconds: number;
  retentionSeconds: number;
  /** Absent on dead-letter queues. */
  consumer?: { function: string; deadLetters: string; maxReceiveCount: number };
}

export function workQueue(controller: string): string {
  return `${controller}.fifo`;
}

/** A dead-letter queue is of the same type as its source. */
export function deadLetterQueue(source: string): string {
  return `dead-${source}`;
}

export function isFifo(queue: string): boolean {
  return queue.endsWith(".fifo");
}

function withDeadLetters(name: string, consumer: string, delaySeconds = 0): QueueDefinition[] {
  const day = 86_400;
  // A crashed invocation blocks its keys until the visibility ends, so it is kept short. Capping concurrency on
  // the event source avoids the throttled deliveries that the advised six timeouts allow for.
  const common = { fifo: isFifo(name), visibilitySeconds: 2 * FUNCTION_TIMEOUT_SECONDS };
  const deadLetters = deadLetterQueue(name);
  return [
    { ...common, name: deadLetters, delaySeconds: 0, retentionSeconds: 14 * day },
    {
      ...common,
      name,
      delaySeconds,
      retentionSeconds: 4 * day,
      consumer: { function: consumer, deadLetters, maxReceiveCount: 5 },
    },
  ];
}

/** Every queue, each after its dead-letter queue. */
export function queueDefinitions(controllers: readonly string[], { batchSeconds }: Tuning): QueueDefinition[] {
  return [
    ...withDeadLetters(BATCH_QUEUE, RELAY, batchSeconds),
    ...withDeadLetters(TIMER_QUEUE, RELAY),
    ...controllers.flatMap((controller) => withDeadLetters(workQueue(controller), controller)),
  ];
}
