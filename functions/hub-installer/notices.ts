import { type Condition, findCondition } from "../../shared/index.ts";
import { PREFIX, PRODUCT_SETTINGS, setting } from "./annotations.ts";
import type { Failure, Outcome } from "./pass.ts";
import type { MultiClusterHub } from "./resources.ts";

export const FAILURE = "ComponentFailure";
export const SKIPPED = "ResourcesSkipped";
export const REFUSED = "Refused";
export const INVALID_POLICY = "InvalidAdoptionPolicy";
export const IGNORED = "ProductSettingsIgnored";

/** These keep the hub's status well below the size limit of an object. */
const MAX_FAILURES = 50;
const MAX_MESSAGE = 2000;

function raised(type: string, reason: string, message: string | false | undefined): Condition[] {
  return message ? [{ type, status: "True", reason, message }] : [];
}

function failureConditions(failures: readonly Failure[]): Condition[] {
  const byType = Map.groupBy(failures, ({ name, kind }) => `${FAILURE}: ${name} (Kind:${kind})`);
  return [...byType.keys()]
    .sort()
    .slice(0, MAX_FAILURES)
    .flatMap((type) => {
      const messages = new Set(byType.get(type)?.map(({ message }) => message));
      return raised(type, "FailedApplyingComponent", [...messages].sort().join("; ").slice(0, MAX_MESSAGE));
    });
}

function productSettings(hub: MultiClusterHub): string[] {
  const spec: Record<string, unknown> = hub.spec ?? {};
  const fields = ["disableHubSelfManagement", "disableUpdateClusterImageSets"].filter((name) => name in spec);
  // The CRD fills in this default, so it shows nothing that the user asked for.
  if ((spec.localClusterName ?? "local-cluster") !== "local-cluster") fields.push("localClusterName");
  const annotations = PRODUCT_SETTINGS.filter((name) => setting(hub, name) !== undefined);
  return [...fields.map((name) => `spec.${name}`), ...annotations.map((name) => PREFIX + name)];
}

/** The conditions that are present only while they have something to tell. */
export function notices(hub: MultiClusterHub, { refusal, skips, surveyed, failures }: Outcome): Condition[] {
  const policy = setting(hub, "resource-adoption-policy") ?? "Strict";
  const ignored = productSettings(hub);
  const earlier = surveyed ? [] : (findCondition(hub.status?.conditions, SKIPPED)?.message?.split("\n") ?? []);
  const skipped = [...new Set([...earlier, ...skips])].sort().join("\n");
  return [
    ...raised(
      IGNORED,
      "NotSupported",
      ignored.length > 0 && `These settings belong to the Red Hat product, and have no effect: ${ignored.join(", ")}.`,
    ),
    ...raised(
      INVALID_POLICY,
      "DefaultedToStrict",
      !["Strict", "Adopt"].includes(policy) &&
        `The adoption policy ${JSON.stringify(policy.slice(0, 100))} is neither Strict nor Adopt, so Strict applies.`,
    ),
    ...raised(SKIPPED, "LeftAlone", skipped),
    ...failureConditions(failures),
    ...raised(REFUSED, refusal?.reason ?? "", refusal?.message.slice(0, MAX_MESSAGE)),
  ];
}
