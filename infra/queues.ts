import { CfnOutput, Duration } from "aws-cdk-lib";
import { Queue, QueueEncryption } from "aws-cdk-lib/aws-sqs";
import { Construct } from "constructs";
import { queueName } from "../shared/aws/names.ts";
import type { QueueDefinition } from "../shared/queues/topology.ts";

/** The queues of shared/queues/topology.ts, encrypted and TLS-only, each with its URL as an output. */
export class Queues extends Construct {
  readonly definitions: readonly QueueDefinition[];

  constructor(scope: Construct, stack: string, definitions: readonly QueueDefinition[]) {
    super(scope, "Queues");
    this.definitions = definitions;
    for (const { name, fifo, delaySeconds, visibilitySeconds, retentionSeconds, consumer } of definitions) {
      const queue = new Queue(this, name, {
        queueName: queueName(stack, name),
        fifo: fifo || undefined,
        deliveryDelay: Duration.seconds(delaySeconds),
        visibilityTimeout: Duration.seconds(visibilitySeconds),
        retentionPeriod: Duration.seconds(retentionSeconds),
        encryption: QueueEncryption.SQS_MANAGED,
        enforceSSL: true,
        deadLetterQueue: consumer && {
          queue: this.get(consumer.deadLetters),
          maxReceiveCount: consumer.maxReceiveCount,
        },
      });
      const key = `${stack}-${name}-url`.replace(/(?:^|\W+)(\w)/g, (_match, letter: string) => letter.toUpperCase());
      new CfnOutput(queue, "Url", { key, value: queue.queueUrl, description: `The URL of the queue ${name}` });
    }
  }

  get(name: string): Queue {
    return this.node.findChild(name) as Queue;
  }
}
