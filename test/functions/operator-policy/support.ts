import { beforeAll, onTestFinished } from "vitest";
import controller from "../../../functions/operator-policy/controller.ts";
import { policyKey } from "../../../functions/operator-policy/names.ts";
import { Policies, Subscriptions } from "../../../functions/operator-policy/resources.ts";
import { Olm } from "../../../local/olm/olm.ts";
import { configure } from "../../../shared/controller.ts";
import { httpTransport } from "../../../shared/hub/transport.ts";
import { ConfigMaps, Events, Namespaces } from "../../../shared/index.ts";
import { accountName, accounts, rbacManifests } from "../../../shared/rbac.ts";
import { runStep } from "../../../shared/runtime/step.ts";
import { useHub } from "../../support/hub.ts";

export const SETTINGS = {
  lookupNamespaces: ["common"],
  secretNamespaces: ["policies"],
  lookupResources: ["clusterclaims.cluster.open-cluster-management.io"],
};

/** Each condition's reason, by its type without the `Compliant` suffix, and the verdict. */
export function summary({ status = {} }) {
  const reasons = (status.conditions ?? []).map(({ type, reason }) => [type.replace(/(.)Compliant$/, "$1"), reason]);
  return { ...Object.fromEntries(reasons), verdict: status.compliant };
}

export const condition = ({ status }, type) => status.conditions.find((each) => each.type === type);

let count = 0;

/** One operator, in a namespace of its own, and a policy about it in the namespace `policies`. */
export async function createScene(
  { hub, olm },
  { name = `op${++count}`, namespace = `${name}-ns`, createNamespace = true, ...offer } = {},
) {
  const { admin } = hub;
  const csv = (version) => `${name}.v${version}`;
  await olm.publish({ name, channels: { stable: [1, 2, 3].map(csv) }, ...offer });
  if (createNamespace) await admin.apply(Namespaces, { metadata: { name: namespace } });
  const id = { name, namespace: "policies" };
  const policy = (which = id) => admin.get(Policies, which);
  const subscription = () => admin.get(Subscriptions, { name, namespace });
  return {
    name,
    namespace,
    id,
    csv,
    policy,
    subscription,
    /** Applies the policy: enforce, musthave and automatic, unless told otherwise. */
    put: (spec = {}, metadata = {}) =>
      admin.apply(Policies, {
        metadata: { ...id, ...metadata },
        spec: {
          remediationAction: "enforce",
          complianceType: "musthave",
          upgradeApproval: "Automatic",
          ...spec,
          subscription: { name, namespace, ...spec.subscription },
        },
      }),
    summary: async (which = id) => summary(await policy(which)),
    message: async (type, which = id) => condition(await policy(which), type).message,
    related: async (kind) => (await policy()).status.relatedObjects.filter(({ object }) => object.kind === kind),
    list: (resource) => admin.list(resource, { namespace }),
    /** An owner reference to a new parent, whose compliance Events `events` lists. */
    async parent() {
      const { apiVersion, kind, metadata } = await admin.apply(ConfigMaps, { metadata: id });
      return { ownerReferences: [{ apiVersion, kind, name, uid: metadata.uid }] };
    },
    events: async () =>
      (await admin.list(Events, { namespace: "policies" })).filter(
        ({ involvedObject }) => involvedObject.name === name,
      ),
  };
}

/** A hub on which tests run single steps by hand, as the controller's own account, with a clock that they move. */
export function useSteps(moreResources = []) {
  const context = useHub([...controller.resources, ...moreResources]);
  const account = {};
  beforeAll(async () => {
    const { hub } = context;
    for (const name of ["policies", "common"]) await hub.admin.apply(Namespaces, { metadata: { name } });
    const configured = await configure(controller, SETTINGS, undefined);
    await hub.apply(...rbacManifests(accounts([configured])));
    account.configured = configured;
    account.http = httpTransport(hub.connect(await hub.token(accountName(controller.name))));
    context.olm = new Olm(hub.admin);
  });

  context.scene = async (options) => {
    const { configured, http } = account;
    const scene = await createScene(context, options);
    const state = { now: Date.now(), intercept: (request, send) => send(request), settings: {} };
    onTestFinished(async () => {
      const policy = await scene.policy();
      if (policy) await context.hub.admin.delete(Policies, policy);
    });

    async function step(which = scene.id) {
      const seen = { writes: [], reads: [], notes: [], metrics: [] };
      const key = typeof which === "string" ? which : policyKey(which);
      const result = await runStep(
        { ...configured, settings: { ...configured.settings, ...state.settings } },
        { key, cause: "test" },
        {
          transport(request) {
            if (request.method === "GET") seen.reads.push(request.path);
            return state.intercept(request, http);
          },
          clock: () => state.now,
          timeoutMs: 60_000,
          onWrite: ({ verb, object, subresource }) =>
            seen.writes.push([verb, object.split(" ")[0], subresource].filter(Boolean).join(" ")),
          note: (sentence) => seen.notes.push(sentence),
          metric: (name) => seen.metrics.push(name),
        },
      );
      return { ...result, ...seen, changes: seen.writes.filter((write) => !/OperatorPolicy status|Event/.test(write)) };
    }

    /** Lets the policy and OLM take turns until the policy writes nothing. Returns its changes to the cluster. */
    async function settle(which = scene.id) {
      const all = [];
      for (let turn = 0; turn < 12; turn++) {
        await context.olm.settle(scene.namespace);
        const { writes, changes } = await step(which);
        if (writes.length === 0) return all;
        all.push(...changes);
      }
      throw new Error(`the policy keeps writing: ${all}`);
    }

    return {
      ...scene,
      state,
      step,
      settle,
      /** Applies the policy and settles it. */
      async apply(spec, metadata) {
        await scene.put(spec, metadata);
        return settle({ ...scene.id, ...metadata });
      },
    };
  };
  return context;
}
