import { Logger } from "@aws-lambda-powertools/logger";
import { Metrics, MetricUnit } from "@aws-lambda-powertools/metrics";

export const METRIC_NAMESPACE = "hubstep";

type Fields = Record<string, unknown>;

export interface Log {
  info(message: string, fields: Fields): void;
  warn(message: string, fields: Fields): void;
  error(message: string, fields: Fields): void;
}

export interface Telemetry {
  log: Log;
  /** Publishes values under one component: a controller's name, `relay` or `watcher`. Keys are never dimensions. */
  publish(component: string, values: ReadonlyMap<string, number>): void;
}

/** JSON lines on standard output and standard error. */
export function jsonLog(): Log {
  return new Logger({ serviceName: "hubstep" });
}

/** JSON logs, and metrics in CloudWatch's embedded format with the dimensions `service` (the stack) and `component`. */
export function cloudWatchTelemetry(stack: string): Telemetry {
  const metrics = new Metrics({ namespace: METRIC_NAMESPACE, serviceName: stack });
  return {
    log: jsonLog(),
    publish(component, values) {
      if (values.size === 0) return;
      metrics.addDimension("component", component);
      for (const [name, value] of values) metrics.addMetric(name, MetricUnit.Count, value);
      metrics.publishStoredMetrics();
    },
  };
}

/** Sums the metrics of one invocation. */
export class Counts extends Map<string, number> {
  add(name: string, value = 1): void {
    this.set(name, (this.get(name) ?? 0) + value);
  }
}
