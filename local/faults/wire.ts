import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import {
  type ReceiveMessageResult,
  SendMessageBatchCommand,
  type SendMessageBatchCommandOutput,
  type SQSClient,
} from "@aws-sdk/client-sqs";
import type { SQSRecord } from "aws-lambda";
import type { Envelope, Send } from "../../shared/queues/envelope.ts";
import { sqsSender } from "../../shared/queues/sender.ts";
import { isFifo, MAX_DELAY_SECONDS } from "../../shared/queues/topology.ts";
import { type Emulator, queueArn } from "../emulator.ts";
import { toRecord } from "../poller.ts";

/** Why SQS would refuse an envelope. The emulator lets overlong or spaced IDs and overlong delays through. */
export function sqsRefusal({ queue, groupId, deduplicationId, delaySeconds }: Envelope): string | undefined {
  if (isFifo(queue)) {
    const valid = [groupId, deduplicationId].every((id) => /^[!-~]{1,128}$/.test(id ?? ""));
    if (!valid) return "its group and deduplication IDs must be 1 to 128 ASCII characters without spaces";
    return delaySeconds === undefined ? undefined : "a FIFO queue has no delay per message";
  }
  const delay = delaySeconds ?? 0;
  return Number.isInteger(delay) && delay >= 0 && delay <= MAX_DELAY_SECONDS ? undefined : `its delay is ${delay} s`;
}

/** Lambda's side of the protocol. The SDK would double the cost of a run, and hubstep's code never receives. */
async function call(action: string, input: { QueueUrl: string; [field: string]: unknown }): Promise<unknown> {
  const headers = { "content-type": "application/x-amz-json-1.0", "x-amz-target": `AmazonSQS.${action}` };
  const outgoing = request(new URL("/", input.QueueUrl), { method: "POST", headers }).end(JSON.stringify(input));
  const [response] = await once(outgoing, "response");
  const reply = await json(response);
  if (response.statusCode !== 200) throw new Error(`${action} failed: ${JSON.stringify(reply)}`);
  return reply;
}

interface WireOptions {
  /** Whether to answer this entry as failed, inside a reply that succeeds. */
  fails(body: string): boolean;
  arrived(queue: string, record: SQSRecord): void;
}

/** Sends with the real sender and SDK, and receives from the emulator whatever survives its deduplication. */
export function wire({ sqs, queueUrl }: Emulator, { fails, arrived }: WireOptions): Send {
  const turns = new Map<string, Promise<void>>();

  async function collect(QueueUrl: string, count: number): Promise<void> {
    const queue = QueueUrl.slice(QueueUrl.lastIndexOf("/") + 1);
    const receive = { QueueUrl, MaxNumberOfMessages: 10, MessageSystemAttributeNames: ["All" as const] };
    for (let left = count; left > 0; ) {
      const { Messages = [] } = (await call("ReceiveMessage", receive)) as ReceiveMessageResult;
      if (Messages.length === 0) return;
      left -= Messages.length;
      for (const message of Messages) arrived(queue, toRecord(message, queueArn(queue)));
      const Entries = Messages.map(({ ReceiptHandle }, index) => ({ Id: String(index), ReceiptHandle }));
      await call("DeleteMessageBatch", { QueueUrl, Entries });
    }
  }

  async function send({ input }: SendMessageBatchCommand): Promise<Partial<SendMessageBatchCommandOutput>> {
    const { QueueUrl = "", Entries = [] } = input;
    const { failed = [], sent = [] } = Object.groupBy(Entries, (entry) =>
      fails(entry.MessageBody ?? "") ? "failed" : "sent",
    );
    const reply =
      sent.length > 0 ? await sqs.send(new SendMessageBatchCommand({ QueueUrl, Entries: sent })) : undefined;
    const turn = Promise.resolve(turns.get(QueueUrl)).then(() => collect(QueueUrl, sent.length));
    turns.set(QueueUrl, turn);
    await turn;
    const Failed = failed.map(({ Id }) => ({ Id, SenderFault: false, Code: "InternalError", Message: "injected" }));
    return { Successful: reply?.Successful, Failed: [...(reply?.Failed ?? []), ...Failed] };
  }

  return sqsSender({ send } as unknown as SQSClient, queueUrl);
}
