import { isValidLabel, type KubeObject } from "../../shared/index.ts";
import type { LabelSelector, ResourceSelector } from "./resources.ts";

type Expression = NonNullable<LabelSelector["matchExpressions"]>[number];

export const BY_NAME = 3;
const BY_LABELS = 2;
const BY_KIND = 1;

/** A resource selector, checked once so that it can be tried on many templates. */
export interface Selector extends Pick<ResourceSelector, "apiVersion" | "kind"> {
  namespace: string | undefined;
  name: string | undefined;
  rank: number;
  expressions: readonly Expression[];
  /** Why it is malformed. It then matches nothing. */
  problem: string | undefined;
}

const quote = (text: string): string => JSON.stringify(text.slice(0, 100));

function expressionProblem({ key = "", operator = "", values = [] }: Expression): string | undefined {
  if (!isValidLabel(key) || !hasValidPrefix(key)) return `${quote(key)} is not a label key`;
  const invalid = values.find((value) => !isValidLabel(key, value));
  if (invalid !== undefined) return `${quote(invalid)} is not a label value`;
  if (operator === "In" || operator === "NotIn") return values.length > 0 ? undefined : `${operator} needs values`;
  if (operator !== "Exists" && operator !== "DoesNotExist") return `${quote(operator)} is not an operator`;
  return values.length > 0 ? `${operator} takes no values` : undefined;
}

function hasValidPrefix(key: string): boolean {
  return !key.includes("/") || isSubdomain(key.slice(0, key.indexOf("/")));
}

/** Whether this is a DNS subdomain, as the names of custom resources must be. */
export function isSubdomain(name: string): boolean {
  return name.length <= 253 && name.split(".").every((part) => /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/.test(part));
}

/** `home` is the namespace of a PropagationPolicy, which it cannot select beyond. */
export function compileSelector(selector: ResourceSelector, home: string | undefined): Selector {
  const { apiVersion, kind, labelSelector } = selector;
  const name = selector.name || undefined;
  const namespace = selector.namespace || home;
  const { matchLabels = {}, matchExpressions = [] } = (name ? undefined : labelSelector) ?? {};
  const equalities = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
  const expressions = [...equalities, ...matchExpressions];
  const problem =
    home && namespace !== home
      ? "a PropagationPolicy selects only in its own namespace"
      : expressions.map(expressionProblem).find(Boolean);
  const rank = name ? BY_NAME : labelSelector ? BY_LABELS : BY_KIND;
  return { apiVersion, kind, namespace, name, rank, expressions, problem };
}

function holds({ key = "", operator, values = [] }: Expression, labels: Record<string, string>): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  const found = value !== undefined && (values.length === 0 || values.includes(value));
  return found === (operator === "In" || operator === "Exists");
}

export function selects(selector: Selector, { apiVersion, kind, metadata }: KubeObject): boolean {
  return (
    selector.kind === kind &&
    selector.apiVersion === apiVersion &&
    !selector.problem &&
    (!selector.namespace || selector.namespace === metadata.namespace) &&
    (!selector.name || selector.name === metadata.name) &&
    selector.expressions.every((expression) => holds(expression, metadata.labels ?? {}))
  );
}
