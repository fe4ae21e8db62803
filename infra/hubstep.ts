import { KubectlV35Layer } from "@aws-cdk/lambda-layer-kubectl-v35";
import { Duration } from "aws-cdk-lib";
import { Rule, Schedule } from "aws-cdk-lib/aws-events";
import { LambdaFunction } from "aws-cdk-lib/aws-events-targets";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import type { ITopic } from "aws-cdk-lib/aws-sns";
import type { IQueue } from "aws-cdk-lib/aws-sqs";
import { Construct } from "constructs";
import type { HubAddress } from "../shared/aws/environment.ts";
import { InputError } from "../shared/errors.ts";
import {
  BATCH_QUEUE,
  deadLetterQueue,
  queueDefinitions,
  RELAY,
  TIMER_QUEUE,
  workQueue,
} from "../shared/queues/topology.ts";
import { ROTATOR, tokenRoles } from "../shared/rbac.ts";
import { Secrets, type Shared } from "./access.ts";
import { Alarms } from "./alarms.ts";
import type { Config, LoadedController } from "./config.ts";
import { addDashboard } from "./dashboard.ts";
import { controllerEntry, relayEntry, rotatorEntry, watcherEntry } from "./entries.ts";
import { UnitFunction } from "./function.ts";
import { existingNetwork } from "./network.ts";
import { Queues } from "./queues.ts";
import { WatcherTask } from "./watcher.ts";

export const ROTATION_MINUTES = 5;

export interface HubstepProps {
  /** From `await loadConfig({ file: "hubstep.yaml" })`. */
  config: Config;
}

function needsHelm({ declaredAssets }: LoadedController): boolean {
  return Object.values(declaredAssets).some((asset) => "program" in asset);
}

/** One hub's deployment: queues, functions, watcher, secrets, alarms and dashboard, derived from the declarations. */
export class Hubstep extends Construct {
  /** By controller name, and `relay` and `rotate-tokens`. */
  readonly functions: Readonly<Record<string, IFunction>>;
  /** Where to send `{"controller": "…", "key": "…"}` to run a key. */
  readonly retryQueue: IQueue;
  readonly alarmTopic: ITopic;

  constructor(scope: Construct, id: string, { config }: HubstepProps) {
    super(scope, id);
    if (!config.hub) throw new InputError(`${config.file ?? "config"}: hub: required for a deployment`);
    const { server, ca, eksCluster, tokenHours } = config.hub;
    const hub: HubAddress = { server, ca, eksCluster };
    const names = config.controllers.map(({ controller }) => controller.name);
    const roles = eksCluster ? [] : tokenRoles(names);
    const queues = new Queues(this, config.name, queueDefinitions(names, config.tuning));
    const shared: Shared = { config, queues, secrets: new Secrets(this, config.name, roles) };
    const network = config.network && existingNetwork(this, config.network);
    const helm = config.controllers.some(needsHelm) ? new KubectlV35Layer(this, "Helm") : undefined;

    const functions = config.controllers.map((loaded) => {
      const { name, description } = loaded.controller;
      return new UnitFunction(this, name, {
        shared,
        description,
        source: controllerEntry(loaded, hub),
        memorySize: config.aws.memoryMiB,
        network,
        helm: needsHelm(loaded) ? helm : undefined,
        hubRole: name,
        sendsTo: [workQueue(name), deadLetterQueue(workQueue(name)), TIMER_QUEUE],
      });
    });
    functions.push(
      new UnitFunction(this, RELAY, {
        shared,
        description: "moves batched events, timers and retries to their controller's queue",
        source: relayEntry(names),
        memorySize: 512,
        sendsTo: [...names.map(workQueue), TIMER_QUEUE, deadLetterQueue(BATCH_QUEUE), deadLetterQueue(TIMER_QUEUE)],
      }),
    );
    if (roles.length > 0) {
      const rotator = new UnitFunction(this, "rotate-tokens", {
        shared,
        description: "renews and revokes the hub's tokens",
        source: rotatorEntry(roles, hub, tokenHours),
        memorySize: 256,
        // Long enough to report on every token when the hub does not answer, and over before the next run.
        timeoutSeconds: (ROTATION_MINUTES - 1) * 60,
        network,
        hubRole: ROTATOR,
        renews: roles,
      });
      const schedule = Schedule.rate(Duration.minutes(ROTATION_MINUTES));
      new Rule(rotator, "Schedule", { schedule, targets: [new LambdaFunction(rotator.lambda)] });
      functions.push(rotator);
    }
    const watcher = new WatcherTask(this, {
      shared,
      source: watcherEntry(config.controllers, hub, config.tuning.batchSeconds),
      sendsTo: [BATCH_QUEUE, ...names.map(workQueue)],
      network,
    });
    // On an upgrade, the relay learns of a new controller before the watcher sends its keys.
    watcher.service.node.addDependency(...functions.map(({ lambda }) => lambda));
    const alarms = new Alarms(this, shared, functions);
    addDashboard(this, shared, { alarms: alarms.all, functions, watcher });

    this.functions = Object.fromEntries(functions.map(({ node, lambda }) => [node.id, lambda]));
    this.retryQueue = queues.get(TIMER_QUEUE);
    this.alarmTopic = alarms.topic;
  }
}
