import { Stack } from "aws-cdk-lib";
import { type Alarm, AlarmStatusWidget, Dashboard, GraphWidget, type Metric } from "aws-cdk-lib/aws-cloudwatch";
import type { Construct } from "constructs";
import { ROTATOR, WATCHER } from "../shared/rbac.ts";
import type { Shared } from "./access.ts";
import type { UnitFunction } from "./function.ts";
import { ownMetric } from "./metrics.ts";
import type { WatcherTask } from "./watcher.ts";

export interface DashboardParts {
  alarms: readonly Alarm[];
  functions: readonly UnitFunction[];
  watcher: WatcherTask;
}

function graph(title: string, left: Metric[], right: Metric[] = []): GraphWidget {
  return new GraphWidget({ title, left, right, width: 8, leftYAxis: { min: 0 }, rightYAxis: { min: 0 } });
}

/** Alarms on top, then the queues and the runtime, then each controller. */
export function addDashboard(
  scope: Construct,
  { config, queues }: Shared,
  { alarms, functions, watcher }: DashboardParts,
): Dashboard {
  const own = (component: string, name: string, statistic?: string): Metric =>
    ownMetric(config.name, component, name, statistic).with({ label: name });
  const { live = [], dead = [] } = Object.groupBy(queues.definitions, ({ consumer }) => (consumer ? "live" : "dead"));
  const depth = ({ name }: { name: string }): Metric =>
    queues.get(name).metricApproximateNumberOfMessagesVisible({ label: name });
  const token = config.hub?.authentication === "tokens" ? [own(ROTATOR, "TokenLifeLeft", "Minimum")] : [];
  const controllers = config.controllers.map(({ controller: { name, metrics = [] } }) =>
    graph(
      name,
      [own(name, "Steps")],
      ["StepFailures", "HubUnavailable", "Heartbeat", ...metrics.map((each) => each.name)].map((each) =>
        own(name, each),
      ),
    ),
  );
  return new Dashboard(scope, "Dashboard", {
    // Dashboard names are global to an account.
    dashboardName: `${config.name}_${Stack.of(scope).region}`,
    widgets: [
      [new AlarmStatusWidget({ title: "Alarms", alarms: [...alarms], width: 24, height: 5 })],
      [
        graph("Waiting messages", live.map(depth)),
        graph(
          "Oldest message, in seconds",
          live.map(({ name }) => queues.get(name).metricApproximateAgeOfOldestMessage({ label: name })),
        ),
        graph("Dead letters", dead.map(depth)),
      ],
      [
        graph(
          "Watcher health and memory",
          [own(WATCHER, "WatcherHealthy", "Minimum")],
          [watcher.service.metricMemoryUtilization()],
        ),
        graph(
          "Longest invocation",
          functions.map(({ node, lambda }) => lambda.metricDuration({ label: node.id, statistic: "Maximum" })),
        ),
        graph(
          "Crashed invocations, and token life in percent",
          functions.map(({ node, lambda }) => lambda.metricErrors({ label: node.id })),
          token,
        ),
      ],
      controllers,
    ],
  });
}
