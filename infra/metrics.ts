import { Duration } from "aws-cdk-lib";
import { Metric } from "aws-cdk-lib/aws-cloudwatch";
import { METRIC_NAMESPACE } from "../shared/telemetry.ts";

/** One of the metrics that `cloudWatchTelemetry` publishes, over five minutes. */
export function ownMetric(stack: string, component: string, metricName: string, statistic = "Sum"): Metric {
  return new Metric({
    namespace: METRIC_NAMESPACE,
    metricName,
    dimensionsMap: { service: stack, component },
    statistic,
    period: Duration.minutes(5),
  });
}
