import { HubError, type HubReader, type KubeObject, metadataOf, type SharedReader } from "../../shared/index.ts";
import { ifServed } from "./absent.ts";
import { Blocked } from "./blocked.ts";
import type { Claim } from "./claims.ts";
import { interpreterOf } from "./interpreters.ts";
import type { Kind } from "./kinds.ts";
import { inheritedFrom, type Policy, revisionOf, toPolicy } from "./policy.ts";
import { ClusterOverrides, type Inherited, Overrides, PriorityClasses, policiesIn } from "./resources.ts";
import type { Settings } from "./settings.ts";

/** Up to here, one list of policies is cheaper than reading those of a run's templates one by one. */
const MOST_POLICIES_LISTED = 200;

/** What bindings in a namespace, or in none, take from a policy. */
export async function policyFields(
  hub: HubReader,
  settings: Settings,
  policy: Policy,
  namespaced: boolean,
): Promise<Inherited> {
  const wanted = namespaced && settings.priorityScheduling ? policy.object.spec?.schedulePriority : undefined;
  if (!wanted) return { ...inheritedFrom(policy), schedulePriority: undefined };
  const { priorityClassSource: source, priorityClassName: name = "" } = wanted;
  const found = source === "KubePriorityClass" ? await hub.get(PriorityClasses, { name }) : undefined;
  if (found) return { ...inheritedFrom(policy), schedulePriority: { priority: found.value } };
  const cause =
    source === "KubePriorityClass"
      ? `PriorityClass ${JSON.stringify(name)}, which does not exist`
      : `a ${source}, but only KubePriorityClass is supported`;
  throw new Blocked("PriorityClassUnavailable", `${policy.title} takes its schedulePriority from ${cause}`);
}

/** The policy's `dependentOverrides` that do not exist. */
export async function missingOverrides(hub: HubReader, { object, namespace }: Policy): Promise<string[]> {
  const names = object.spec?.dependentOverrides ?? [];
  const resource = metadataOf(namespace ? Overrides : ClusterOverrides);
  const found = await Promise.all(names.map((name) => ifServed(hub.get(resource, { namespace, name }))));
  return names.filter((_, index) => !found[index]).map((name) => `${resource.kind} ${JSON.stringify(name)}`);
}

/** Everything but templates and bindings that one step reads. Most of it is shared with the step's batch. */
export class Inputs {
  readonly #hub: HubReader & { shared: SharedReader };
  readonly #settings: Settings;
  readonly #alone: boolean;
  readonly #live = new Map<string, Promise<KubeObject[]>>();

  /** `alone` says that the step has one template, so that reading its holder is cheaper than listing policies. */
  constructor(hub: HubReader & { shared: SharedReader }, settings: Settings, alone: boolean) {
    this.#hub = hub;
    this.#settings = settings;
    this.#alone = alone;
  }

  /** The policies of both kinds that could select a template in this namespace. */
  async candidates(namespace: string | undefined): Promise<Policy[]> {
    const [own, cluster] = await Promise.all([namespace ? this.#policies(namespace) : [], this.#policies(undefined)]);
    return [...own.values(), ...cluster.values()];
  }

  /** The policy of this name. Compare IDs: it may not be the one that made a claim. */
  async named({ namespace, name }: Claim): Promise<Policy | undefined> {
    if (!this.#alone) return (await this.#policies(namespace)).get(name);
    const object = await this.#hub.shared.get(policiesIn(namespace), { namespace, name });
    return object && toPolicy(object, this.#settings);
  }

  /**
   * Throws a conflict unless a policy is still as it was seen, or still absent. Call it before writing, once all
   * templates are read: an edit that followed a policy change must never be bound to the older policy.
   */
  async confirm({ namespace, name }: Claim, seen: Policy | undefined): Promise<void> {
    const live = await this.#liveMetadata(namespace, name);
    if ((live && revisionOf(live)) !== (seen && revisionOf(seen.object))) {
      throw new HubError(409, "Conflict", `${policiesIn(namespace).kind} ${name} changed during the step`);
    }
  }

  missingOverrides(policy: Policy): Promise<string[]> {
    return missingOverrides(this.#hub.shared, policy);
  }

  policyFields(policy: Policy, { namespaced }: Kind): Promise<Inherited> {
    const { shared } = this.#hub;
    const id = `fields ${revisionOf(policy.object)} ${namespaced}`;
    return shared.once(id, () => policyFields(shared, this.#settings, policy, namespaced));
  }

  interpreter(kind: Kind): Promise<string | undefined> {
    const { shared } = this.#hub;
    return shared.once(`interpreter ${kind.id}`, () => interpreterOf(shared, kind));
  }

  async #liveMetadata(namespace: string | undefined, name: string): Promise<KubeObject | undefined> {
    const resource = metadataOf(policiesIn(namespace));
    const count = this.#alone ? 0 : (await this.#policies(namespace)).size;
    const listing = count > 1 && count <= MOST_POLICIES_LISTED;
    const id = `${namespace ?? ""}/${listing ? "" : name}`;
    const read = async (): Promise<KubeObject[]> =>
      listing
        ? this.#hub.list(resource, { namespace })
        : [(await this.#hub.get(resource, { namespace, name })) ?? []].flat();
    if (!this.#live.has(id)) this.#live.set(id, read());
    return (await this.#live.get(id))?.find(({ metadata }) => metadata.name === name);
  }

  #policies(namespace: string | undefined): Promise<Map<string, Policy>> {
    const { shared } = this.#hub;
    return shared.once(`policies ${namespace ?? ""}`, async () => {
      const objects = await shared.list(policiesIn(namespace), { namespace });
      return new Map(objects.map((object) => [object.metadata.name, toPolicy(object, this.#settings)]));
    });
  }
}
