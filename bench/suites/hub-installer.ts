import { execFile } from "node:child_process";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import pMap from "p-map";
import controller from "../../functions/hub-installer/controller.ts";
import { dig, parseManifests } from "../../functions/hub-installer/manifests.ts";
import { KEY, MultiClusterHubs } from "../../functions/hub-installer/resources.ts";
import { locateAsset } from "../../local/assets.ts";
import { findProgram, LocalHub, waitFor } from "../../local/index.ts";
import { configure } from "../../shared/controller.ts";
import { httpTransport } from "../../shared/hub/transport.ts";
import { Namespaces, type Resource } from "../../shared/index.ts";
import { runStep } from "../../shared/runtime/step.ts";
import { crdsFor } from "../crds.ts";
import { type BenchOptions, measure, Report, runHubstep, subjectToken } from "../harness.ts";

const run = promisify(execFile);
const namespace = "open-cluster-management";
const HUB = { name: "multiclusterhub", namespace };
const OBJECTS_PER_CHART = 20;

/** Two services of ten objects each. */
const TEMPLATE = `{{- range $i := until 2 }}
{{- $name := printf "%s-%d" $.Release.Name $i }}
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: {{ $name }} }
---
apiVersion: v1
kind: Secret
metadata: { name: {{ $name }} }
stringData: { token: {{ sha256sum $name | quote }} }
{{- range $part := list "settings" "dashboards" }}
---
apiVersion: v1
kind: ConfigMap
metadata: { name: {{ $name }}-{{ $part }} }
data: { text: {{ repeat 40 "a line of configuration " | quote }} }
{{- end }}
{{- range $kind := list "Role" "ClusterRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: { name: {{ $name }} }
rules: [{ apiGroups: [""], resources: [configmaps, pods], verbs: [get, list, watch] }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: { name: {{ $name }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }} }
subjects: [{ kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace }} }]
{{- end }}
---
apiVersion: v1
kind: Service
metadata: { name: {{ $name }} }
spec: { selector: { app: {{ $name }} }, ports: [{ name: http, port: 80 }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: {{ $name }} }
spec:
  replicas: {{ $.Values.hubconfig.replicaCount }}
  selector: { matchLabels: { app: {{ $name }} } }
  template:
    metadata: { labels: { app: {{ $name }} } }
    spec:
      serviceAccountName: {{ $name }}
      containers:
        - name: main
          image: example.com/{{ $name }}:1
          ports: [{ containerPort: 80 }]
          resources: { requests: { cpu: 100m, memory: 64Mi } }
{{- end }}
`;

interface Trial {
  hub: LocalHub;
  catalog: string;
  names: string[];
  add(row: string, work: () => Promise<unknown>, pids?: number[]): Promise<void>;
}

async function writeCatalog(catalog: string, names: readonly string[]): Promise<void> {
  for (const name of names) {
    const chart = join(catalog, "charts", name);
    await mkdir(join(chart, "templates"), { recursive: true });
    await writeFile(join(chart, "Chart.yaml"), `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`);
    await writeFile(join(chart, "values.yaml"), "hubconfig:\n  replicaCount: 2\n");
    await writeFile(join(chart, "templates/all.yaml"), TEMPLATE);
  }
  const components = names.map((name) => ({ name, enabled: true }));
  await writeFile(join(catalog, "catalog.yaml"), JSON.stringify({ version: "1.0.0", components }));
}

/** The same objects written from memory, 16 at a time: what the API server alone needs. */
async function floor({ hub, catalog, names, add }: Trial): Promise<void> {
  const helm = await findProgram("helm");
  const work: (() => Promise<unknown>)[] = [];
  for (const name of names) {
    const { stdout } = await run(helm, ["template", name, join(catalog, "charts", name), "-n", namespace]);
    for (const manifest of parseManifests(stdout, name)) {
      const resource = (await hub.admin.resolve(manifest.apiVersion, manifest.kind)) as Resource;
      work.push(() => hub.admin.apply(resource, { ...manifest, metadata: { ...manifest.metadata, namespace } }));
    }
  }
  await add("floor", () => pMap(work, (write) => write(), { concurrency: 16 }));
}

async function helmInstall({ hub, catalog, names, add }: Trial): Promise<void> {
  const helm = await findProgram("helm");
  const env = { HOME: hub.directory, KUBECONFIG: await hub.writeKubeconfig("subject", await subjectToken(hub)) };
  await add("helm install, in turn", async () => {
    for (const name of names)
      await run(helm, ["install", name, join(catalog, "charts", name), "-n", namespace], { env });
  });
}

async function hubstep({ hub, catalog, names, add }: Trial): Promise<void> {
  const daemon = await runHubstep(hub, ["--controllers", controller.name, "--catalog", catalog]);
  try {
    // Like `helm install` without --wait, it ends when every object is written. The status follows the last write.
    const install = async (): Promise<void> => {
      await hub.admin.create(MultiClusterHubs, { metadata: HUB, spec: {} });
      await waitFor("the install", async () => {
        const { components = {} } = (await hub.admin.get(MultiClusterHubs, HUB))?.status ?? {};
        const written = Object.values(components).filter((each) => /no conditions/.test(String(dig(each, "message"))));
        return written.length === 2 * names.length;
      });
    };
    await add("hubstep, first install", install, [daemon.pid]);

    // This process has rendered nothing and read no catalogue for a step, so its first pass is a cold one.
    const configured = await configure(controller, { catalog }, locateAsset);
    const transport = httpTransport(hub.connect(await subjectToken(hub)));
    const pass = (): Promise<unknown> =>
      runStep(configured, { key: KEY, cause: "benchmark" }, { transport, clock: Date.now, timeoutMs: 50_000 });
    await add("hubstep, converged pass, cold", pass, [process.pid]);
    await add("hubstep, converged pass, warm", pass, [process.pid]);

    const uninstall = async (): Promise<void> => {
      for (const each of await hub.admin.list(MultiClusterHubs)) await hub.admin.delete(MultiClusterHubs, each);
      await waitFor("the uninstall", async () => !(await hub.admin.get(MultiClusterHubs, HUB)));
    };
    await add("hubstep, uninstall", uninstall, [daemon.pid]);
  } finally {
    await daemon.stop();
  }
}

/** Sizes count components, of 20 objects each. Every subject gets a new hub. */
export default async function suite({ sizes = [15], runs }: BenchOptions): Promise<void> {
  const report = new Report();
  for (const size of sizes) {
    const names = Array.from({ length: size }, (_, index) => `component-${index}`);
    const objects = size * OBJECTS_PER_CHART;
    for (const subject of Array.from({ length: runs }, () => [floor, helmInstall, hubstep]).flat()) {
      const hub = await LocalHub.start({ crds: crdsFor(controller.resources) });
      try {
        const catalog = join(hub.directory, "catalog");
        await writeCatalog(catalog, names);
        await hub.admin.create(Namespaces, { metadata: { name: namespace } });
        const add: Trial["add"] = async (row, work, pids = []) =>
          report.add(`${objects} objects: ${row}`, await measure({ hub, pids, objects }, work));
        await subject({ hub, catalog, names, add });
      } finally {
        await hub.stop();
      }
    }
  }
  report.print("hub-installer");
}
