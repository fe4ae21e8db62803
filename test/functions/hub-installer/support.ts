import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import controller from "../../../functions/hub-installer/controller.ts";
import { KEY, MultiClusterHubs } from "../../../functions/hub-installer/resources.ts";
import { locateAsset } from "../../../local/assets.ts";
import { finishRollouts } from "../../../local/demos/hub-installer.ts";
import { configure } from "../../../shared/controller.ts";
import { Discovery } from "../../../shared/hub/discovery.ts";
import { httpTransport } from "../../../shared/hub/transport.ts";
import { isConflict, Namespaces } from "../../../shared/index.ts";
import { accountName, accounts, rbacManifests } from "../../../shared/rbac.ts";
import { runStep } from "../../../shared/runtime/step.ts";

export const P = "installer.open-cluster-management.io/";
export const POLICY = `${P}resource-adoption-policy`;
export const EXAMPLES = join(import.meta.dirname, "../../../examples");

export function temporaryDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "hubstep-catalog-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

export function writeFiles(directory, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), text);
  }
  return directory;
}

/** A catalogue whose charts are lists of objects or template text. Names in `off` are disabled by default. */
export function catalogOf(charts, { version = "1.0.0", off = [], files = {} } = {}) {
  const components = Object.keys(charts).map((name) => ({ name, enabled: !off.includes(name) }));
  const chartFiles = Object.entries(charts).flatMap(([name, documents]) => [
    [`charts/${name}/Chart.yaml`, `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`],
    [
      `charts/${name}/templates/all.yaml`,
      documents.map((each) => (typeof each === "string" ? each : JSON.stringify(each, null, 1))).join("\n---\n"),
    ],
  ]);
  return writeFiles(temporaryDirectory(), {
    "catalog.yaml": JSON.stringify({ version, components }),
    ...Object.fromEntries(chartFiles),
    ...files,
  });
}

export const object = (apiVersion, kind, name, fields = {}) => ({
  apiVersion,
  kind,
  ...fields,
  metadata: { name, ...fields.metadata },
});
export const configMap = (name, data = { from: "chart" }, metadata = {}) =>
  object("v1", "ConfigMap", name, { data, metadata });
export const service = (name) => object("v1", "Service", name, { spec: { ports: [{ name: "http", port: 80 }] } });
export const clusterRole = (name) =>
  object("rbac.authorization.k8s.io/v1", "ClusterRole", name, {
    rules: [{ apiGroups: [""], resources: ["nodes"], verbs: ["get"] }],
  });
export const deployment = (name, container = {}) =>
  object("apps/v1", "Deployment", name, {
    spec: {
      replicas: 1,
      selector: { matchLabels: { app: name } },
      template: {
        metadata: { labels: { app: name } },
        spec: { containers: [{ name: "main", image: "main:1", ...container }] },
      },
    },
  });
export const crd = (kind, group, spec = {}) =>
  object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `${kind.toLowerCase()}s.${group}`, {
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural: `${kind.toLowerCase()}s` },
      versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
      ...spec,
    },
  });

export const prepared = (catalog, settings = {}) => configure(controller, { catalog, ...settings }, locateAsset);

/** Real Helm, behind a script that counts its runs. Each is a new program, of which the process has no render. */
export function countedHelm(configured) {
  const directory = temporaryDirectory();
  const [helm, log] = [join(directory, "helm"), join(directory, "runs")];
  writeFileSync(log, "");
  writeFileSync(helm, `#!/bin/sh\necho >> "${log}"\nexec "${configured.assets.helm}" "$@"\n`, { mode: 0o755 });
  return {
    configured: { ...configured, assets: { ...configured.assets, helm } },
    runs: () => readFileSync(log).length,
  };
}

const API_VERSIONS = {
  Deployment: "apps/v1",
  Job: "batch/v1",
  NetworkPolicy: "networking.k8s.io/v1",
  ClusterRole: "rbac.authorization.k8s.io/v1",
  CustomResourceDefinition: "apiextensions.k8s.io/v1",
  InternalHubComponent: "operator.open-cluster-management.io/v1",
  MultiClusterHub: "operator.open-cluster-management.io/v1",
};

let sites = 0;

/** A new namespace for one hub, with what an administrator would do there. Its hubs are gone after the test. */
export async function siteOn(hub) {
  const { admin } = hub;
  const namespace = `site-${++sites}`;
  await admin.create(Namespaces, { metadata: { name: namespace } });
  const resourceOf = (kind) => admin.resolve(API_VERSIONS[kind] ?? "v1", kind);
  const get = async (kind, name) => admin.get(await resourceOf(kind), { name, namespace });
  async function change(kind, name, write) {
    for (;;) {
      try {
        return await write(await resourceOf(kind), await get(kind, name));
      } catch (error) {
        if (!isConflict(error)) throw error;
      }
    }
  }
  const patch = (kind, name, body) => change(kind, name, (resource, live) => admin.patch(resource, live, body));
  const remove = (kind, name) => change(kind, name, (resource, live) => live && admin.delete(resource, live));
  const status = async (name = "hub") => (await get("MultiClusterHub", name))?.status;
  async function discard() {
    for (const { metadata } of await admin.list(MultiClusterHubs, { namespace })) {
      await remove("MultiClusterHub", metadata.name);
      await change("MultiClusterHub", metadata.name, (resource, live) => {
        return live && admin.patch(resource, live, { metadata: { finalizers: null } });
      });
    }
  }
  onTestFinished(discard);
  return {
    namespace,
    labels: { "installer.name": "hub", "installer.namespace": namespace },
    get,
    patch,
    remove,
    status,
    discard,
    phase: async (name) => (await status(name))?.phase,
    condition: async (type, name) => (await status(name))?.conditions.find((each) => each.type === type),
    put: (...objects) => hub.apply(...objects.map((each) => ({ ...each, metadata: { namespace, ...each.metadata } }))),
    create: (spec = {}, annotations = {}, name = "hub") =>
      admin.create(MultiClusterHubs, { metadata: { name, namespace, annotations }, spec }),
    annotate: (annotations) => patch("MultiClusterHub", "hub", { metadata: { annotations } }),
    edit: (spec) => patch("MultiClusterHub", "hub", { spec }),
    async enable(name, enabled) {
      const { components } = (await get("MultiClusterHub", "hub")).spec.overrides;
      const edited = components.map((each) => (each.name === name ? { ...each, enabled } : each));
      await patch("MultiClusterHub", "hub", { spec: { overrides: { components: edited } } });
    },
  };
}

let grants = 0;

/** Runs single steps under an account that has just the declared permissions, for tests that look between them. */
export async function stepperOn(hub, catalog, settings = {}) {
  const configured = await prepared(catalog, settings);
  const { permissions } = accounts([configured]).find(({ name }) => name === accountName(controller.name));
  const name = `installer-${++grants}`;
  await hub.apply(...rbacManifests([{ name, permissions }]));
  const http = httpTransport(hub.connect(await hub.token(name)));
  const probe = { method: "GET", path: "/apis/storage.k8s.io/v1/storageclasses" };
  await expect.poll(async () => (await http(probe)).status, { interval: 10 }).toBe(200);
  const discovery = new Discovery(http);

  async function step({ wrap, clock = Date.now, hurried = false, ...options } = {}) {
    const seen = { writes: [], notes: [], metrics: {} };
    // A loaded machine must not decide where a step ends.
    const reconcile = (given) => controller.reconcile({ ...given, outOfTime: () => hurried });
    const result = await runStep(
      { ...(options.configured ?? configured), controller: { ...controller, reconcile } },
      { key: KEY, cause: "test" },
      {
        ...(wrap ? { transport: wrap(http) } : { transport: http, discovery }),
        clock,
        timeoutMs: 60_000,
        onWrite: ({ verb, object }) => seen.writes.push(`${verb} ${object}`),
        note: (sentence) => seen.notes.push(sentence),
        metric: (metric, value) => Object.assign(seen.metrics, { [metric]: value }),
      },
    );
    return { ...seen, ...result };
  }

  /** Steps, with every rollout finishing, until one writes nothing. Gives that step, with all the writes before it. */
  async function settle(options) {
    const writes = [];
    for (let count = 0; count < 12; count++) {
      const last = await step(options);
      if (last.writes.length === 0 && !last.next) return { ...last, writes };
      writes.push(...last.writes);
      await finishRollouts(hub.admin);
    }
    throw new Error(`steps keep writing: ${writes.slice(-5)}`);
  }
  return { configured, step, settle };
}
