import { CfnOutput } from "aws-cdk-lib";
import { Alarm, ComparisonOperator, type Metric, TreatMissingData } from "aws-cdk-lib/aws-cloudwatch";
import { SnsAction } from "aws-cdk-lib/aws-cloudwatch-actions";
import { PolicyStatement, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import { type ITopic, Topic } from "aws-cdk-lib/aws-sns";
import { EmailSubscription } from "aws-cdk-lib/aws-sns-subscriptions";
import { Construct } from "constructs";
import { LIFE_LEFT } from "../shared/aws/token-store.ts";
import { MAX_DELAY_SECONDS, TIMER_QUEUE } from "../shared/queues/topology.ts";
import { ROTATOR, WATCHER } from "../shared/rbac.ts";
import type { Shared } from "./access.ts";
import type { Config } from "./config.ts";
import type { UnitFunction } from "./function.ts";
import { ownMetric } from "./metrics.ts";

const OLD_SECONDS = 600;

interface AlarmSpec {
  /** The anchor of its section in docs/runbook.md. */
  section: string;
  subject: string;
  text: string;
  metric: Metric;
  /** How many periods of five minutes in a row. */
  periods: number;
  /** With `below`, silence alarms too. */
  limit: { above: number } | { below: number };
}

function queueAlarms({ queues }: Shared): AlarmSpec[] {
  return queues.definitions.map(({ name, consumer, delaySeconds }) => {
    const queue = queues.get(name);
    if (!consumer) {
      const text = `${name} holds dead letters. hubstep redrive --dry-run lists them with their causes.`;
      return {
        section: "dead-letters",
        subject: name,
        text,
        metric: queue.metricApproximateNumberOfMessagesVisible(),
        periods: 1,
        limit: { above: 0 },
      };
    }
    const above = OLD_SECONDS + (name === TIMER_QUEUE ? MAX_DELAY_SECONDS : delaySeconds);
    const text = `A message has waited in ${name} for more than ${above} seconds.`;
    return {
      section: "old-messages",
      subject: name,
      text,
      metric: queue.metricApproximateAgeOfOldestMessage(),
      periods: 1,
      limit: { above },
    };
  });
}

function controllerAlarms({ name: stack, controllers, alarms }: Config): AlarmSpec[] {
  return controllers.flatMap(({ controller: { name, metrics = [] } }): AlarmSpec[] => [
    {
      section: "failing-steps",
      subject: name,
      text: `Steps of ${name} have been failing for 15 minutes.`,
      metric: ownMetric(stack, name, "StepFailures"),
      periods: 3,
      limit: { above: 0 },
    },
    {
      section: "heartbeat-stopped",
      subject: name,
      text: `For 15 minutes no heartbeat has gone from the watcher, through the queues and ${name}, to the hub.`,
      metric: ownMetric(stack, name, "Heartbeat"),
      periods: 3,
      limit: { below: 1 },
    },
    {
      section: "runaway-loop",
      subject: name,
      text: `${name} has run more than ${alarms.runawaySteps} steps in every five minutes of an hour, besides its periodic checks.`,
      metric: ownMetric(stack, name, "BusySteps"),
      periods: 12,
      limit: { above: alarms.runawaySteps },
    },
    ...metrics
      .filter(({ alarm }) => alarm)
      .map((declared) => ({
        section: "held-or-stuck",
        subject: `${name}-${declared.name}`,
        text: `${name}: ${declared.description}`,
        metric: ownMetric(stack, name, declared.name),
        periods: 1,
        limit: { above: 0 },
      })),
  ]);
}

function unitAlarms({ name: stack, hub }: Config, functions: readonly UnitFunction[]): AlarmSpec[] {
  const watcher: AlarmSpec = {
    section: "silent-watcher",
    subject: WATCHER,
    text: "For 10 minutes the watcher has been down, or unable to reach the hub or SQS. A new stack needs hubstep bootstrap.",
    metric: ownMetric(stack, WATCHER, "WatcherHealthy", "Maximum"),
    periods: 2,
    limit: { below: 1 },
  };
  const token: AlarmSpec = {
    section: "token-near-expiry",
    subject: ROTATOR,
    text: "A hub token has less than half of its life left, or rotate-tokens is not running.",
    metric: ownMetric(stack, ROTATOR, "TokenLifeLeft", "Minimum"),
    periods: 3,
    limit: { below: LIFE_LEFT.alarm },
  };
  const throttles = functions.map(({ node, lambda }) => ({
    section: "throttled-functions",
    subject: node.id,
    text: `Lambda is throttling ${node.id}: the account is out of concurrency.`,
    metric: lambda.metricThrottles(),
    periods: 1,
    limit: { above: 0 },
  }));
  return [watcher, ...(hub?.authentication === "tokens" ? [token] : []), ...throttles];
}

function newTopic(scope: Construct, stack: string): ITopic {
  const topic = new Topic(scope, "Topic", { displayName: `${stack} alarms`, enforceSSL: true });
  const { account, region, partition } = topic.stack;
  // A policy of our own replaces the default one, which is what lets CloudWatch publish.
  topic.addToResourcePolicy(
    new PolicyStatement({
      principals: [new ServicePrincipal("cloudwatch.amazonaws.com")],
      actions: ["sns:Publish"],
      resources: [topic.topicArn],
      conditions: { ArnLike: { "aws:SourceArn": `arn:${partition}:cloudwatch:${region}:${account}:alarm:${stack}_*` } },
    }),
  );
  return topic;
}

/** Every alarm, sent to one topic when it fires and when it clears. */
export class Alarms extends Construct {
  readonly topic: ITopic;
  readonly all: readonly Alarm[];

  constructor(scope: Construct, shared: Shared, functions: readonly UnitFunction[]) {
    super(scope, "Alarms");
    const { config } = shared;
    const { topicArn, emails, runbookUrl = "docs/runbook.md" } = config.alarms;
    this.topic = topicArn ? Topic.fromTopicArn(this, "Topic", topicArn) : newTopic(this, config.name);
    for (const email of new Set(emails)) this.topic.addSubscription(new EmailSubscription(email));
    new CfnOutput(this, "TopicArn", { value: this.topic.topicArn, description: "The topic that alarms go to" });
    const specs = [...unitAlarms(config, functions), ...controllerAlarms(config), ...queueAlarms(shared)];
    this.all = specs.map(({ section, subject, text, metric, periods, limit }) => {
      const id = `${section}_${subject}`;
      const alarm = new Alarm(this, id, {
        alarmName: `${config.name}_${id}`,
        alarmDescription: `${text.slice(0, 450)} Runbook: ${runbookUrl.replace(/#.*/, "")}#${section}`,
        metric,
        evaluationPeriods: periods,
        ...("above" in limit
          ? {
              threshold: limit.above,
              comparisonOperator: ComparisonOperator.GREATER_THAN_THRESHOLD,
              treatMissingData: TreatMissingData.NOT_BREACHING,
            }
          : {
              threshold: limit.below,
              comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
              treatMissingData: TreatMissingData.BREACHING,
            }),
      });
      alarm.addAlarmAction(new SnsAction(this.topic));
      alarm.addOkAction(new SnsAction(this.topic));
      return alarm;
    });
  }
}
