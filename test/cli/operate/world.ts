import { join } from "node:path";
import { pause, resume } from "../../../cli/pausing.ts";
import { rehearse } from "../../../cli/rehearsal/rehearse.ts";
import { deploy } from "../../../local/index.ts";
import { httpTransport } from "../../../shared/hub/transport.ts";
import painter from "../../infra/painter.ts";
import { hubstep } from "../hubstep.ts";

const RBAC = "rbac.authorization.k8s.io";
export const CATALOG = join(import.meta.dirname, "../../../examples/catalog");

/** An account with these rules, and its kubeconfig. */
export async function account(hub, name, rules) {
  const metadata = { name };
  const subject = { kind: "ServiceAccount", name, namespace: "default" };
  await hub.apply(
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace: "default" } },
    { apiVersion: `${RBAC}/v1`, kind: "ClusterRole", metadata, rules },
    {
      apiVersion: `${RBAC}/v1`,
      kind: "ClusterRoleBinding",
      metadata,
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name },
      subjects: [subject],
    },
  );
  const token = await hub.token(name, "default");
  return { kubeconfig: await hub.writeKubeconfig(name, token), transport: httpTransport(hub.connect(token)) };
}

/** All four controllers and a user's own, running as their scoped accounts, and an account that can only read. */
export async function createWorld(hub, builtIn) {
  const reader = await account(hub, "reader", [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list"] }]);
  const sent = [];
  const stack = await deploy(hub, {
    controllers: [...builtIn, painter],
    settings: { "hub-installer": { catalog: CATALOG }, addons: { graceSeconds: 1 } },
    tuning: { batchSeconds: 0, concurrency: 2 },
    intercept: {
      send: (inner) => (envelope) => {
        sent.push(envelope);
        return inner(envelope);
      },
    },
  });
  const flags = { kubeconfig: hub.kubeconfig };
  const options = { cwd: hub.directory, env: { HUBSTEP_CACHE: hub.directory } };
  return {
    hub,
    admin: hub.admin,
    stack,
    reader,
    sent,
    options,
    stop: () => stack.stop(),
    /** As the read-only account. */
    cli: (...args) => hubstep([...args, "--kubeconfig", reader.kubeconfig], options),
    hubstep: (...args) => hubstep(args, options),
    plan: (names, more = {}) =>
      rehearse(
        reader.transport,
        stack.controllers.filter(({ controller }) => names.includes(controller.name)),
        more,
      ),
    pause: (what, more = {}) => pause(what, { ...flags, ...more }),
    resume: (what, more = {}) => resume(what, { ...flags, ...more }),
    /** Runs `work`, and gives the objects that the controllers then wrote, Events aside. */
    async writtenDuring(work) {
      await stack.idle();
      const from = stack.recorder.writes.length;
      await work();
      await stack.idle();
      const writes = stack.recorder.writes.slice(from).filter(({ outcome }) => outcome === "ok");
      return [...new Set(writes.map(({ object }) => object))].filter((each) => !each.startsWith("Event ")).sort();
    },
  };
}

export function workload(name, namespace = "default") {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image: "shop:1" }] } };
  const spec = { replicas: 1, selector: { matchLabels: labels }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { namespace, name }, spec };
}

export function propagationPolicy(name, namespace, cluster) {
  const resourceSelectors = [{ apiVersion: "apps/v1", kind: "Deployment" }];
  const spec = { resourceSelectors, placement: { clusterAffinity: { clusterNames: [cluster] } } };
  return { apiVersion: "policy.karmada.io/v1alpha1", kind: "PropagationPolicy", metadata: { namespace, name }, spec };
}

export const namespaceNamed = (name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
