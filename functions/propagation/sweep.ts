import { type HubReader, hasStatus, metadataOf, type Result, type Step } from "../../shared/index.ts";
import { ifServed } from "./absent.ts";
import { claimsOn, ID_LABELS } from "./claims.ts";
import { runKeys, sweepKey, targetKeys } from "./keys.ts";
import { type Kind, kindId } from "./kinds.ts";
import { type Policy, toPolicy } from "./policy.ts";
import { ClusterPolicies, Policies } from "./resources.ts";
import { Scope, type Settings } from "./settings.ts";

/** Steps that only fan out. They list names, and leave every decision to the templates' own steps. */

/** The next page queues behind this page's runs, so a live event never waits for a whole sweep. */
export async function sweep(
  { hub, settings, note }: Step<Settings>,
  kind: Kind,
  namespace: string | undefined,
  after: string | undefined,
): Promise<Result> {
  const scope = Scope.of(settings);
  try {
    const page = await ifServed(hub.page(metadataOf(kind), { namespace, after }));
    const ours = (page?.items ?? []).filter((item) => !scope.exclusion(item) || claimsOn(item.metadata).length > 0);
    note(`${ours.length} of kind ${kind.kind} in ${namespace ?? "all namespaces"} are checked against the policies.`);
    const keys = runKeys(
      kind,
      ours.map(({ metadata }) => metadata),
    );
    return { next: page?.next ? [...keys, sweepKey(kind, namespace, page.next)] : keys };
  } catch (error) {
    if (after && hasStatus(error, 410)) return { next: [sweepKey(kind, namespace)] };
    throw error;
  }
}

export async function allPolicies(hub: HubReader, settings: Settings): Promise<Policy[]> {
  const lists = await Promise.all([hub.list(Policies), hub.list(ClusterPolicies)]);
  return lists.flat().map((object) => toPolicy(object, settings));
}

export async function findDependents({ hub, settings }: Step<Settings>, parts: readonly string[]): Promise<Result> {
  const [on, namespace, name = ""] = parts;
  const depends = ({ object: { spec }, namespace: home = "" }: Policy): boolean => {
    if (on === "override") return home === namespace && Boolean(spec?.dependentOverrides?.includes(name));
    return on === "interpreter" || spec?.schedulePriority?.priorityClassName === name;
  };
  const policies = (await allPolicies(hub.shared, settings)).filter(depends);
  return { next: [...new Set(policies.flatMap((policy) => targetKeys(Scope.of(settings), policy)))] };
}

export async function findStrays({ hub, settings }: Step<Settings>): Promise<Result> {
  const policies = await allPolicies(hub.shared, settings);
  const watched = new Set(policies.flatMap(({ selectors }) => selectors.map(kindId)));
  const probe = async (kind: Kind, label: string): Promise<string[]> => {
    const page = await ifServed(hub.page(metadataOf(kind), { labels: { [label]: true }, limit: 1 }));
    return page?.items.length ? [sweepKey(kind, undefined)] : [];
  };
  const unwatched = [...Scope.of(settings).kinds.values()].filter(({ id }) => !watched.has(id));
  const found = await Promise.all(unwatched.flatMap((kind) => ID_LABELS.map((label) => probe(kind, label))));
  return { next: [...new Set(found.flat())] };
}
