import { setTimeout as sleep } from "node:timers/promises";
import { bindingName } from "../../../functions/propagation/binding.ts";
import { claimsOn } from "../../../functions/propagation/claims.ts";
import { Bindings, ClusterPolicies, Policies } from "../../../functions/propagation/resources.ts";
import { ConfigMaps, Deployments, Events, isConflict, Namespaces } from "../../../shared/index.ts";

export const DEPLOYMENTS = { apiVersion: "apps/v1", kind: "Deployment" };
export const CONFIG_MAPS = { apiVersion: "v1", kind: "ConfigMap" };
export const IMMEDIATE = { activationPreference: undefined };

export const placementOn = (cluster) => ({ clusterAffinity: { clusterNames: [cluster] } });

/** The hub records write times in whole seconds. What follows this is later than all before it. */
export const nextSecond = () => sleep(1005 - (Date.now() % 1000));

export function deploymentSpec(pod = {}, image = "app:1") {
  const labels = { app: "app" };
  const template = { metadata: { labels }, spec: { containers: [{ name: "app", image }], ...pod } };
  return { replicas: 2, selector: { matchLabels: labels }, template };
}

let edits = 1;

/** A user who works in one namespace. Policies are lazy and select its Deployments unless told otherwise. */
export async function space({ admin }, namespace) {
  await admin.apply(Namespaces, { metadata: { name: namespace } });
  const spec = (cluster, more, selector) => ({
    resourceSelectors: [selector],
    placement: placementOn(cluster),
    activationPreference: "Lazy",
    ...more,
  });

  /** Patches or deletes the object as it is now, whoever else is writing to it. */
  async function latest(resource, name, write) {
    for (;;) {
      try {
        return await write(await admin.get(resource, { namespace, name }));
      } catch (error) {
        if (!isConflict(error)) throw error;
      }
    }
  }

  const user = {
    namespace,
    get: (resource, name) => admin.get(resource, { namespace, name }),
    create: (resource, name, { metadata, ...rest } = {}, options?) =>
      admin.create(resource, { metadata: { namespace, name, ...metadata }, ...rest }, options),
    patch: (resource, name, patch, options?) =>
      latest(resource, name, (object) => admin.patch(resource, object, patch, options)),
    remove: (resource, name) => latest(resource, name, (object) => admin.delete(resource, object)),
    policy: (cluster, more = {}, name = "first") =>
      admin.apply(Policies, { metadata: { namespace, name }, spec: spec(cluster, more, DEPLOYMENTS) }),
    clusterPolicy: (cluster, more = {}, name = namespace) =>
      admin.apply(ClusterPolicies, { metadata: { name }, spec: spec(cluster, more, { ...DEPLOYMENTS, namespace }) }),
    deployment: (name = "app", metadata = {}, pod = {}) =>
      user.create(Deployments, name, { metadata, spec: deploymentSpec(pod) }),
    configMap: (name = "app") => user.create(ConfigMaps, name, { data: { a: "1" } }),
    edit: (name = "app") => user.patch(Deployments, name, { spec: deploymentSpec({}, `app:${++edits}`) }),
    binding: (name = "app", resource = Deployments) => user.get(Bindings, bindingName(resource.kind, name)),

    /** Such as `first on A`, `second unbound` or `unclaimed on A`. It also says if the binding's claim differs. */
    async state(name = "app", resource = Deployments) {
      const [template, binding] = await Promise.all([user.get(resource, name), user.binding(name, resource)]);
      const holder = (object) =>
        claimsOn(object.metadata)
          .map((claim) => (claim.namespace ? claim.name : "cluster"))
          .join("+") || "unclaimed";
      const placement = binding?.spec.placement;
      if (!placement)
        return `${holder(template)} unbound${binding && holder(binding) !== "unclaimed" ? ", labelled" : ""}`;
      const deps = binding.spec.propagateDeps ? " with dependencies" : "";
      const differs = holder(binding) === holder(template) ? "" : `, binding ${holder(binding)}`;
      return `${holder(template)} on ${placement.clusterAffinity.clusterNames}${deps}${differs}`;
    },

    /** `reason: message` of each Event about an object. */
    async events(name) {
      const events = await admin.list(Events, { namespace });
      return events
        .filter((each) => each.involvedObject.name === name)
        .map((each) => `${each.reason}: ${each.message}`);
    },
  };
  return user;
}

export const ID = "propagationpolicy.karmada.io/permanent-id";
export const selecting = (...resourceSelectors) => ({ ...IMMEDIATE, resourceSelectors });
