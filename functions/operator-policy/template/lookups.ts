import {
  ConfigMaps,
  canonicalJson,
  clone,
  type HubReader,
  isRefusal,
  type KubeObject,
  MissingApiError,
  type Resource,
  resourceName,
  Secrets,
} from "../../../shared/index.ts";
import { ClusterClaims } from "../resources.ts";
import type { Settings } from "../settings.ts";
import { type Budget, overLimit, TemplateError } from "./limits.ts";
import { dictionary, entry, type Functions, text, variadic } from "./values.ts";

const MOST_LISTED = 500;

/** What the templates of one field have read. */
export interface Trace {
  secret: boolean;
  /** Something that was asked for does not exist, or may not, so an empty result proves nothing. */
  missingKey: boolean;
}

/** The cluster, as far as one policy's templates may see it. */
export class Lookups {
  readonly #hub: HubReader;
  readonly #settings: Settings;
  readonly #home: string;
  readonly #budget: Budget;
  readonly #cache = new Map<string, unknown>();

  constructor(hub: HubReader, settings: Settings, home: string, budget: Budget) {
    this.#hub = hub;
    this.#settings = settings;
    this.#home = home;
    this.#budget = budget;
  }

  functions(trace: Trace): Functions {
    const data = async (resource: Resource, namespace: unknown, name: unknown): Promise<Record<string, unknown>> => {
      const object = text(name) && (await this.#read(trace, resource, text(namespace), text(name)));
      if (!object) throw new TemplateError(`the ${resource.kind} does not exist`, `${namespace || this.#home}/${name}`);
      return dictionary(dictionary(object).data);
    };
    const key = async (resource: Resource, namespace: unknown, name: unknown, wanted: unknown): Promise<unknown> => {
      const value = entry(await data(resource, namespace, name), text(wanted));
      trace.missingKey ||= value === undefined;
      return value ?? "";
    };
    const claim = async (name: unknown): Promise<unknown> =>
      dictionary(dictionary(await this.#read(trace, ClusterClaims, "", text(name))).spec).value;
    return {
      lookup: variadic(async (apiVersion, kind, namespace, name, ...selectors) => {
        const resource = await this.#once([apiVersion, kind], () => this.#hub.resolve(text(apiVersion), text(kind)));
        if (!resource) throw new TemplateError("the cluster does not serve this kind", `${apiVersion} ${kind}`);
        // An absent object, an empty list and an absent key of the result all read as empty.
        trace.missingKey = true;
        return (await this.#read(trace, resource, text(namespace), text(name), selectors.map(text))) ?? {};
      }),
      fromConfigMap: (namespace, name, wanted) => key(ConfigMaps, namespace, name, wanted),
      fromSecret: (namespace, name, wanted) => key(Secrets, namespace, name, wanted),
      copyConfigMapData: async (namespace, name) => canonicalJson(await data(ConfigMaps, namespace, name)),
      copySecretData: async (namespace, name) => canonicalJson(await data(Secrets, namespace, name)),
      async fromClusterClaim(name) {
        const value = await claim(name);
        if (value === undefined) throw new TemplateError("the ClusterClaim does not exist", text(name));
        return value;
      },
      async lookupClusterClaim(name) {
        const value = await claim(name);
        trace.missingKey ||= value === undefined;
        return value ?? "";
      },
    };
  }

  async #once<T>(id: readonly unknown[], read: () => Promise<T>): Promise<T> {
    const key = JSON.stringify(id);
    if (!this.#cache.has(key)) {
      this.#budget.spend("lookups");
      this.#cache.set(key, await read());
    }
    return this.#cache.get(key) as T;
  }

  #checkScope(resource: Resource, namespace: string): void {
    const { lookupNamespaces, lookupResources } = this.#settings;
    if (resource.namespaced && namespace !== this.#home && !lookupNamespaces.includes(namespace)) {
      throw new TemplateError("the namespace is neither the policy's nor in the lookupNamespaces setting", namespace);
    }
    if (!resource.namespaced && !lookupResources.includes(resourceName(resource))) {
      throw new TemplateError("this cluster-scoped kind is not in the lookupResources setting", resourceName(resource));
    }
  }

  /** An object, or a list if the name is empty. An empty namespace means the policy's own, never all of them. */
  async #read(
    trace: Trace,
    resource: Resource,
    given: string,
    name: string,
    selectors: string[] = [],
  ): Promise<unknown> {
    const namespace = given || this.#home;
    this.#checkScope(resource, namespace);
    if (name.length + selectors.join().length > 4096) throw overLimit(4096, "characters in a name or selector");
    const secret = resourceName(resource) === resourceName(Secrets);
    try {
      const id = [resourceName(resource), resource.versions, namespace, name, selectors];
      const found = await this.#once(id, async () =>
        name ? trimmed(await this.#hub.get(resource, { namespace, name })) : this.#list(resource, namespace, selectors),
      );
      trace.secret ||= secret && found !== undefined;
      // Templates can change maps, and must not change each other's.
      return clone(found);
    } catch (error) {
      if (error instanceof MissingApiError)
        throw new TemplateError("the cluster does not serve this kind", resource.kind);
      if (error instanceof URIError) throw new TemplateError("the name is not valid text");
      if (!isRefusal(error)) throw error;
      if (error.status !== 403) throw new TemplateError("the cluster refused the lookup", error.message);
      throw secret
        ? new TemplateError(
            "reading Secrets there is not granted; add the namespace to the secretNamespaces setting",
            namespace,
          )
        : new TemplateError(
            "reading this kind is not granted; add it to the lookupResources setting",
            resourceName(resource),
          );
    }
  }

  async #list(resource: Resource, namespace: string, selectors: readonly string[]): Promise<unknown> {
    const labelSelector = selectors.filter(Boolean).join(",");
    const { items, next } = await this.#hub.page(resource, { namespace, labelSelector, limit: MOST_LISTED + 1 });
    if (next || items.length > MOST_LISTED) throw overLimit(MOST_LISTED, "objects in one list");
    return { items: items.map(trimmed) };
  }
}

function trimmed(object: KubeObject | undefined): unknown {
  return object && { ...object, metadata: { ...object.metadata, managedFields: undefined } };
}
