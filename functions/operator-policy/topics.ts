import { joinKey } from "../../shared/index.ts";
import { CatalogSources, type Policy } from "./resources.ts";

/**
 * OLM's objects do not say which policies audit them, and an inform policy may not mark them. So their events
 * signal a topic, and a policy follows the topics that its status shows an interest in.
 */
export const topics = {
  namespace: (namespace = ""): string => joinKey("namespace", namespace),
  catalog: (namespace = "", name = ""): string => joinKey("catalog", namespace, name),
  operator: (key: string): string => joinKey("operator", key),
  /** One topic for a package's copied CSVs, of which each namespace has one. */
  copies: (name = ""): string => joinKey("copies", name),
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
