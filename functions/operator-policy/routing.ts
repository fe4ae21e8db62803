import { findCondition, joinKey, metadataOf, Namespaces, type Result, type Step } from "../../shared/index.ts";
import { VALID } from "./findings.ts";
import { missingNamespace } from "./invalid.ts";
import { policyKey } from "./names.ts";
import { CatalogSources, Policies, type Policy, Subscriptions } from "./resources.ts";

/**
 * OLM's objects do not say which policies audit them, and an inform policy may not mark them. So their events go to
 * a topic, whose step wakes the policies whose status shows an interest in it.
 */
export const topics = {
  namespace: (namespace = ""): string => joinKey("namespace", namespace),
  catalog: (namespace = "", name = ""): string => joinKey("catalog", namespace, name),
  operator: (key: string): string => joinKey("operator", key),
  /** One topic for a package's copied CSVs, of which each namespace has one. */
  copies: (name = ""): string => joinKey("copies", name),
  namespaces: "namespaces",
};

export function topicsOf({ status }: Policy): string[] {
  const key = status?.resolvedSubscriptionLabel;
  const places = (status?.relatedObjects ?? []).flatMap(({ object }) => {
    const { name, namespace } = object?.metadata ?? {};
    if (!namespace) return [];
    return object?.kind === CatalogSources.kind ? topics.catalog(namespace, name) : topics.namespace(namespace);
  });
  return [...new Set([...places, ...(key ? [topics.operator(key), topics.copies(key.split(".")[0])] : [])])].sort();
}

interface Interest {
  key: string;
  topics: string[];
  namespace: string | undefined;
  waitsForNamespace: boolean;
}

/** One list serves all the topics of a batch. */
function interests({ hub }: Step): Promise<Interest[]> {
  return hub.shared.once("interests", async () => {
    const all: Interest[] = [];
    for await (const { items } of hub.shared.pages(Policies, { limit: 2000 })) {
      for (const policy of items) {
        const subscription = policy.status?.relatedObjects?.find(({ object }) => object?.kind === Subscriptions.kind);
        const namespace =
          policy.spec?.complianceType === "musthave" ? subscription?.object?.metadata?.namespace : undefined;
        const message = findCondition(policy.status?.conditions, VALID)?.message ?? "";
        const waitsForNamespace = message.startsWith(missingNamespace(namespace ?? ""));
        all.push({ key: policyKey(policy.metadata), topics: topicsOf(policy), namespace, waitsForNamespace });
      }
    }
    return all;
  });
}

/** The policies whose namespace has appeared or vanished since they last looked. */
async function behindOnNamespaces({ hub }: Step, all: readonly Interest[]): Promise<Interest[]> {
  if (all.length === 0) return [];
  const existing = new Set((await hub.list(metadataOf(Namespaces))).map(({ metadata }) => metadata.name));
  return all.filter(({ namespace, waitsForNamespace }) => namespace && existing.has(namespace) === waitsForNamespace);
}

export async function route(step: Step): Promise<Result> {
  const all = await interests(step);
  const affected =
    step.key === topics.namespaces
      ? await behindOnNamespaces(step, all)
      : all.filter((each) => each.topics.includes(step.key));
  step.note(`OperatorPolicies that follow ${step.key}: ${affected.length}.`);
  return { next: affected.map(({ key }) => key) };
}
