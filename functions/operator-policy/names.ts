import * as z from "zod";
import { joinKey, type KubeObject, type ObjectName } from "../../shared/index.ts";
import { MANAGED, OPERATOR_LABEL_PREFIX, type Policy, PROPERTIES } from "./resources.ts";
import { dnsLabel } from "./settings.ts";

export interface Target {
  name: string;
  namespace: string;
}

/** `<name>.<namespace>`, cut to fit a label's name as OLM cuts it. */
export function operatorKey({ name, namespace }: Target): string {
  return `${name}.${namespace}`.slice(0, 63).replace(/[._-]+$/, "");
}

/** Selects the CSVs and CRDs of an operator. */
export function operatorLabel(target: Target): Record<string, true> {
  return { [OPERATOR_LABEL_PREFIX + operatorKey(target)]: true };
}

const targetSchema = z.object({ name: dnsLabel, namespace: dnsLabel });

/** The operator key, if the spec gives it without templates or defaults. */
export function literalKey({ spec }: Policy): string | undefined {
  const target = targetSchema.safeParse(spec?.subscription).data;
  return target && operatorKey(target);
}

export function isEnforced({ spec, metadata }: Policy): boolean {
  return (
    (spec?.remediationAction === "enforce" || spec?.remediationAction === "Enforce") && !metadata.deletionTimestamp
  );
}

export function policyKey({ namespace = "", name }: ObjectName): string {
  return joinKey("policy", namespace, name);
}

// A policy's name may hold dots, and a namespace cannot. The two stored forms put them in opposite orders.

export function managedValue({ namespace, name }: ObjectName): string {
  return `${namespace}.${name}`;
}

/** The policy that a Subscription says it belongs to. */
export function managerOf(subscription: KubeObject | undefined): ObjectName | undefined {
  const [, namespace, name] =
    /^([a-z0-9-]{1,63})\.([a-z0-9.-]{1,253})$/.exec(subscription?.metadata.annotations?.[MANAGED] ?? "") ?? [];
  return name ? { namespace, name } : undefined;
}

export function overlapName({ namespace, name }: ObjectName): string {
  return `${name}.${namespace}`;
}

export function parseOverlapName(value: string): ObjectName {
  const dot = value.lastIndexOf(".");
  return { name: value.slice(0, dot), namespace: value.slice(dot + 1) };
}

const propertiesSchema = z.object({ properties: z.array(z.unknown()) });
const propertySchema = z.object({ type: z.string(), value: z.object({ packageName: z.string() }) });

/** The packages that a bundle's properties name under this type. Malformed properties name none. */
export function packagesIn(json: string | undefined, type: "olm.package" | "olm.package.required"): string[] {
  try {
    return propertiesSchema
      .parse(JSON.parse(json ?? ""))
      .properties.map((each) => propertySchema.safeParse(each).data)
      .flatMap((each) => (each?.type === type ? each.value.packageName : []));
  } catch {
    return [];
  }
}

export function packageOf(csv: KubeObject): string | undefined {
  return packagesIn(csv.metadata.annotations?.[PROPERTIES], "olm.package")[0];
}
