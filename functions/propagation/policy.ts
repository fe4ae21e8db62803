import { describeObject, isRecord } from "../../shared/index.ts";
import { type Claim, idLabel } from "./claims.ts";
import { kindId } from "./kinds.ts";
import type { Inherited, PolicyObject } from "./resources.ts";
import { compileSelector, type Selector } from "./selector.ts";
import type { Settings } from "./settings.ts";

/** A policy of either kind, as it would be after Karmada's webhooks and under our settings. */
export interface Policy extends Claim {
  object: PolicyObject;
  /** `Kind namespace/name`. */
  title: string;
  selectors: readonly Selector[];
  priority: number;
  preempts: boolean;
  lazy: boolean;
  terminating: boolean;
}

/** Without a webhook, the UID serves as the ID. Claims therefore need not wait until the label is written. */
export function policyId({ metadata }: Pick<PolicyObject, "metadata">): string {
  return metadata.labels?.[idLabel(metadata.namespace)] || metadata.uid;
}

/** Changes whenever anything that a decision depends on does. */
export function revisionOf(object: Pick<PolicyObject, "metadata">): string {
  const { uid, generation, deletionTimestamp } = object.metadata;
  return `${uid} ${generation} ${deletionTimestamp} ${policyId(object)}`;
}

export function toPolicy(object: PolicyObject, settings: Settings): Policy {
  const { metadata, spec = {} } = object;
  const { name, namespace } = metadata;
  return {
    object,
    id: policyId(object),
    name,
    namespace,
    title: describeObject(object),
    selectors: (spec.resourceSelectors ?? []).map((selector) => compileSelector(selector, namespace)),
    priority: spec.priority ?? 0,
    preempts: settings.preemption && spec.preemption === "Always",
    lazy: settings.lazy || spec.activationPreference === "Lazy",
    terminating: metadata.deletionTimestamp !== undefined,
  };
}

/** Drops empty lists, as Karmada's components do whenever they rewrite a binding. */
function withoutEmptyLists<T>(value: T): T {
  if (Array.isArray(value)) return value.map(withoutEmptyLists) as T;
  if (!isRecord(value)) return value;
  const kept = Object.entries(value).filter(([, field]) => !Array.isArray(field) || field.length > 0);
  return Object.fromEntries(kept.map(([name, field]) => [name, withoutEmptyLists(field)])) as T;
}

function defaultedPlacement(placement: Inherited["placement"] = {}): Inherited["placement"] {
  const { spreadConstraints, replicaScheduling: scheduling } = placement;
  const type = scheduling?.replicaSchedulingType || "Divided";
  return {
    ...placement,
    spreadConstraints: spreadConstraints?.map((constraint) => ({
      ...constraint,
      spreadByField: constraint.spreadByField || (constraint.spreadByLabel ? undefined : "cluster"),
      minGroups: constraint.minGroups || 1,
    })),
    replicaScheduling: scheduling && {
      ...scheduling,
      replicaSchedulingType: type,
      replicaDivisionPreference: scheduling.replicaDivisionPreference || (type === "Divided" ? "Weighted" : undefined),
    },
  };
}

function defaultedFailover(failover: NonNullable<Inherited["failover"]>): Inherited["failover"] {
  const { application, cluster } = failover;
  const purgeMode = application?.purgeMode || "Gracefully";
  return {
    ...failover,
    application: application && {
      ...application,
      purgeMode,
      decisionConditions: { tolerationSeconds: 300, ...application.decisionConditions },
      gracePeriodSeconds: application.gracePeriodSeconds ?? (purgeMode === "Gracefully" ? 600 : undefined),
    },
    cluster: cluster && { ...cluster, purgeMode: cluster.purgeMode || "Gracefully" },
  };
}

/** What bindings take from a policy, with the defaults of Karmada's CRDs and webhooks. The policy is not changed. */
export function inheritedFrom({ object: { spec = {} }, selectors }: Policy): Inherited {
  const importsService = selectors.some((each) => kindId(each) === "multicluster.x-k8s.io/v1alpha1 ServiceImport");
  return withoutEmptyLists({
    placement: defaultedPlacement(spec.placement),
    propagateDeps: spec.propagateDeps || importsService || undefined,
    schedulerName: spec.schedulerName || "default-scheduler",
    failover: spec.failover && defaultedFailover(spec.failover),
    conflictResolution: spec.conflictResolution || "Abort",
    preserveResourcesOnDeletion: spec.preserveResourcesOnDeletion,
    suspension: spec.suspension,
  });
}
