import * as z from "zod";
import { InvalidPolicy } from "./invalid.ts";
import { dnsLabel } from "./settings.ts";
import type { Expanded } from "./template/expand.ts";

/** Null or an empty string, as a template may leave, means that the field is not set. */
function omittable<T extends z.ZodType>(schema: T): z.ZodType<z.output<T> | undefined> {
  return z.preprocess((value) => (value === "" || value === null ? undefined : value), schema.optional()).optional();
}

function choice<const T extends readonly [string, ...string[]]>(...values: T): z.ZodPrefault<z.ZodType<T[number]>> {
  return omittable(z.enum(values))
    .transform((value) => value ?? values[0])
    .prefault(values[0]);
}

const text = omittable(z.string());
const objectName = z.string().regex(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/, "must be a valid object name");
const strings = omittable(z.record(z.string(), z.string()));
const open = z.looseObject({});
const list = <T extends z.ZodType>(item: T): z.ZodType<z.output<T>[] | undefined> => omittable(z.array(item));
const quantities = omittable(z.record(z.string(), z.union([z.string(), z.number()]).transform(String)));

const selector = omittable(
  z.strictObject({
    matchLabels: strings,
    matchExpressions: list(z.strictObject({ key: z.string(), operator: z.string(), values: list(z.string()) })),
  }),
);

const config = z.strictObject({
  affinity: omittable(open),
  annotations: strings,
  env: list(z.strictObject({ name: z.string(), value: text, valueFrom: omittable(open) })),
  envFrom: list(z.strictObject({ prefix: text, configMapRef: omittable(open), secretRef: omittable(open) })),
  nodeSelector: strings,
  resources: omittable(z.strictObject({ limits: quantities, requests: quantities, claims: list(open) })),
  selector,
  tolerations: list(
    z.strictObject({ key: text, operator: text, value: text, effect: text, tolerationSeconds: omittable(z.int()) }),
  ),
  volumeMounts: list(z.looseObject({ name: z.string(), mountPath: z.string() })),
  volumes: list(z.looseObject({ name: z.string() })),
});

const tolerated = choice("Compliant", "NonCompliant");

const specSchema = z.object({
  remediationAction: choice("inform", "Inform", "enforce", "Enforce"),
  complianceType: z.enum(["musthave", "mustnothave"]),
  upgradeApproval: z.enum(["None", "Automatic"]),
  subscription: z.strictObject({
    name: dnsLabel,
    namespace: omittable(dnsLabel),
    channel: text,
    source: omittable(objectName),
    sourceNamespace: omittable(dnsLabel),
    startingCSV: text,
    config: omittable(config),
    installPlanApproval: z.never("is not allowed: use spec.upgradeApproval").optional(),
  }),
  operatorGroup: omittable(
    z.strictObject({
      name: objectName,
      namespace: omittable(dnsLabel),
      targetNamespaces: list(z.string()),
      selector,
      serviceAccountName: text,
      staticProvidedAPIs: omittable(z.boolean()),
      upgradeStrategy: omittable(z.enum(["Default", "TechPreviewUnsafeFailForward"])),
    }),
  ),
  versions: list(z.union([z.string(), z.array(z.string())])),
  removalBehavior: z
    .strictObject({
      operatorGroups: choice("DeleteIfUnused", "Keep"),
      subscriptions: choice("Delete", "Keep"),
      clusterServiceVersions: choice("Delete", "Keep"),
      customResourceDefinitions: choice("Keep", "Delete"),
    })
    .prefault({}),
  complianceConfig: z
    .strictObject({
      deploymentsUnavailable: choice("NonCompliant", "Compliant"),
      catalogSourceUnhealthy: tolerated,
      upgradesAvailable: tolerated,
      deprecationsPresent: tolerated,
      minorChannelUpgradeAvailable: tolerated,
    })
    .prefault({}),
});

/** A policy's spec, with templates resolved and the CRD's defaults applied. */
export type Spec = Omit<z.infer<typeof specSchema>, "versions"> & { versions: string[]; sensitive: boolean };

/** The schema's own field names. Any other part of a path is the user's data. */
const FIELD =
  /^(subscription|operatorGroup|versions|config|channel|startingCSV|targetNamespaces|env|value|nodeSelector|annotations|name)$/;

function describe(issue: z.core.$ZodIssue, sensitive: boolean): string {
  const path = issue.path.map((part) =>
    sensitive && typeof part === "string" && !FIELD.test(part) ? "*" : String(part),
  );
  const field = ["spec", ...path].join(".");
  if (issue.code === "unrecognized_keys") {
    return `${field} has an unknown field${sensitive ? "" : ` (${issue.keys.slice(0, 5).join(", ")})`}`;
  }
  if (issue.code === "invalid_value") return `${field} must be one of ${issue.values.join(", ")}`;
  if (issue.code === "invalid_union") return `${field} must be a string`;
  if (issue.code !== "invalid_type" || issue.expected === "never") return `${field} ${issue.message}`;
  return issue.input === undefined ? `${field} is required` : `${field} must be of type ${issue.expected}`;
}

export function parseSpec({ spec, sensitive, versionsIncomplete }: Expanded): Spec {
  const { data, error } = specSchema.safeParse(spec, { reportInput: true });
  if (error)
    throw new InvalidPolicy(
      error.issues
        .slice(0, 5)
        .map((issue) => describe(issue, sensitive))
        .join(", "),
    );
  const versions = (data.versions ?? [])
    .flat()
    .flatMap((entry) => entry.split(","))
    .map((version) => version.trim())
    .filter(Boolean);
  if (versions.length === 0 && versionsIncomplete) {
    throw new InvalidPolicy(
      "spec.versions is empty because a template read a missing object or key, which would allow every version",
    );
  }
  return { ...data, versions, sensitive };
}

export function isAllowed({ versions, subscription }: Spec, csv: string): boolean {
  return versions.length === 0 || versions.includes(csv) || csv === subscription.startingCSV;
}
