import {
  byBytes,
  type Condition,
  findCondition,
  type KubeObject,
  type ObjectName,
  type Resource,
  setCondition,
} from "../../shared/index.ts";
import { CREATED_BY, type Policy, type PolicyStatus, type Related } from "./resources.ts";

export const VALID = "ValidPolicySpec";
export const DEPRECATIONS = "NoDeprecations";
export const MINOR_CHANNEL = "MinorChannelUpgradeAvailable";
/** The one condition that passes when it is False. */
const CATALOG = "CatalogSourcesUnhealthy";
const MAX_MESSAGE = 4096;

export const REASONS = {
  found: "Resource found as expected",
  absent: "Resource not found as expected",
  missing: "Resource not found but should exist",
  unwanted: "Resource found but should not exist",
  mismatch: "Resource found but does not match",
  created: "K8s creation success",
  updated: "K8s update success",
  deleted: "K8s deletion success",
} as const;

export function conditionType(kind: string): string {
  return kind === "CatalogSource" ? CATALOG : `${kind}Compliant`;
}

/** The kinds that a verdict needs, in the order of its message. */
export const KINDS = [
  "OperatorGroup",
  "Subscription",
  "InstallPlan",
  "ClusterServiceVersion",
  "CustomResourceDefinition",
  "Deployment",
  "CatalogSource",
] as const;

export interface Outcome {
  /** Undefined when it cannot be told. */
  passing: boolean | undefined;
  reason: string;
  message: string;
}

export const pass = (reason: string, message: string): Outcome => ({ passing: true, reason, message });
export const fail = (reason: string, message: string): Outcome => ({ passing: false, reason, message });

/** A reason copied from OLM, if the policy's CRD would accept it. */
export function usableReason(reason: string | undefined, fallback: string): string {
  return reason && /^[A-Za-z]([\w,:]{0,1022}\w)?$/.test(reason) ? reason : fallback;
}

function capped(message: string): string {
  const mark = "...[truncated]";
  return (message.length > MAX_MESSAGE ? message.slice(0, MAX_MESSAGE - mark.length) + mark : message).toWellFormed();
}

/** An entry of `relatedObjects`, for a stored object or for the name of an absent one. */
export function related(
  { group, versions, kind }: Resource,
  subject: KubeObject | ObjectName,
  compliant: boolean | "Inapplicable" | undefined,
  reason: string,
): Related {
  const stored = "metadata" in subject ? subject.metadata : undefined;
  const { name, namespace } = stored ?? (subject as ObjectName);
  return {
    object: { apiVersion: `${group}/${versions[0]}`, kind, metadata: { name, namespace } },
    compliant: typeof compliant === "boolean" ? (compliant ? "Compliant" : "NonCompliant") : compliant,
    reason,
    properties: stored && { uid: stored.uid },
  };
}

export function nothingRelevant(resource: Resource): Related {
  return related(resource, { name: "-" }, "Inapplicable", `No relevant ${resource.kind} found`);
}

/** A policy's status while a pass works on it. It starts from the stored one. */
export class Findings {
  readonly status: PolicyStatus;
  /** Verdict messages from just before each repair, oldest first. */
  readonly violations: string[] = [];
  /** More condition types that the verdict needs. */
  required: string[] = [];
  /** Whether the verdict's message is the validation message alone. */
  invalid = false;
  /** Whether the pass has set any condition yet. */
  touched = false;
  readonly startedAt: number;
  readonly #policy: Policy;
  readonly #outcomes = new Map<string, Condition | undefined>();
  readonly #created: Set<string | undefined>;

  constructor(policy: Policy, now: number) {
    this.#policy = policy;
    this.startedAt = now;
    this.status = { ...policy.status };
    const created = policy.status?.relatedObjects?.filter(({ properties }) => properties?.createdByPolicy);
    this.#created = new Set(created?.map(({ properties }) => properties?.uid));
    for (const type of [VALID, ...KINDS.map(conditionType), DEPRECATIONS, MINOR_CHANNEL]) {
      this.#outcomes.set(type, this.previous(type));
    }
  }

  /** The stored condition. */
  previous(type: string): Condition | undefined {
    return findCondition(this.#policy.status?.conditions, type);
  }

  /** Sets a condition, or removes it. */
  condition(type: string, outcome: Outcome | undefined): void {
    const status =
      outcome?.passing === undefined ? "Unknown" : outcome.passing === (type !== CATALOG) ? "True" : "False";
    this.touched = true;
    this.#outcomes.set(type, outcome && { type, status, reason: outcome.reason, message: capped(outcome.message) });
  }

  /** Sets a kind's condition and, if they are given, replaces its related objects. */
  set(kind: string, outcome: Outcome | undefined, objects?: readonly Related[]): void {
    this.condition(conditionType(kind), outcome);
    if (!objects) return;
    const others = this.status.relatedObjects?.filter(({ object }) => object?.kind !== kind) ?? [];
    this.status.relatedObjects = [...others, ...objects];
  }

  /** Credits the policy with an object, if it carries the policy's mark. */
  recognise({ metadata }: KubeObject): void {
    if (metadata.annotations?.[CREATED_BY] === this.#policy.metadata.uid) this.#created.add(metadata.uid);
  }

  /** Records the violation that a repair has just ended, unless the status showed it already. */
  repaired(kind: string, violation: Outcome): void {
    if (this.previous(conditionType(kind))?.reason === violation.reason) return;
    this.set(kind, violation);
    this.violations.push(this.#verdict().message);
  }

  #verdict(): { verdict: string; message: string } {
    const types = this.invalid ? [VALID] : [VALID, ...KINDS.map(conditionType), ...this.required];
    const passing = types.every((type) => this.#outcomes.get(type)?.status === (type === CATALOG ? "False" : "True"));
    const messages = types.flatMap((type) => this.#outcomes.get(type)?.message ?? []);
    const verdict = passing ? "Compliant" : "NonCompliant";
    return { verdict, message: capped(`${verdict}; ${messages.join(", ")}`) };
  }

  /** The status to store, but for its history. */
  finish(): { status: PolicyStatus; message: string } {
    const { verdict, message } = this.#verdict();
    const compliant = {
      type: "Compliant",
      status: verdict === "Compliant" ? "True" : "False",
      reason: verdict,
      message,
    };
    const conditions = [compliant, ...this.#outcomes.values()]
      .filter((each): each is Condition => each !== undefined)
      .flatMap((each) => setCondition([this.previous(each.type) ?? each], each, this.startedAt))
      .sort((a, b) => byBytes(a.type, b.type));
    const order = ({ object }: Related): string => `${object?.kind} ${object?.metadata?.name}`;
    const relatedObjects = this.status.relatedObjects
      ?.map((each) =>
        this.#created.has(each.properties?.uid)
          ? { ...each, properties: { ...each.properties, createdByPolicy: true } }
          : each,
      )
      .sort((a, b) => byBytes(order(a), order(b)));
    return { status: { ...this.status, compliant: verdict, conditions, relatedObjects }, message };
  }
}
