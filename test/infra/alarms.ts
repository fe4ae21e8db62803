import * as z from "zod";

export const alarmsOf = (template) => template.all("AWS::CloudWatch::Alarm", z.looseObject({}));

export const dimensionsOf = ({ Dimensions }) => Object.fromEntries(Dimensions.map(({ Name, Value }) => [Name, Value]));

/** The values that CloudWatch would file under an alarm's metric: the namespace, name and all dimensions must match. */
export function valuesFor(alarm, metrics) {
  const id = (namespace, name, dimensions) => JSON.stringify([namespace, name, Object.entries(dimensions).sort()]);
  const wanted = id(alarm.Namespace, alarm.MetricName, dimensionsOf(alarm));
  return metrics
    .filter(({ namespace, name, dimensions }) => id(namespace, name, dimensions) === wanted)
    .map(({ value }) => value);
}

/** Whether a period with these values is past the alarm's threshold. */
export function breaches({ Statistic, ComparisonOperator, Threshold, TreatMissingData }, values) {
  if (values.length === 0) return TreatMissingData === "breaching";
  const value = { Sum: values.reduce((a, b) => a + b), Maximum: Math.max(...values), Minimum: Math.min(...values) }[
    Statistic
  ];
  return { GreaterThanThreshold: value > Threshold, LessThanThreshold: value < Threshold }[ComparisonOperator];
}
