import { expect, onTestFinished, test } from "vitest";
import { StorageClasses } from "../../../../functions/hub-installer/resources.ts";
import {
  catalogOf,
  clusterRole,
  configMap,
  countedHelm,
  crd,
  deployment,
  object,
  P,
  service,
  siteOn,
  stepperOn,
} from "../support.ts";

const policy = (name) => object("networking.k8s.io/v1", "NetworkPolicy", name, { spec: { podSelector: {} } });
const template = (name, data) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata:\n  ${data}`;

export default function applying(context) {
  test("hand edits and deletions are repaired, but not edits to create-only objects or others' fields", async () => {
    const site = await siteOn(context.hub);
    const editable = configMap("editable", undefined, { annotations: { [`${P}is-editable`]: "true" } });
    const secret = object("v1", "Secret", "web", { stringData: { key: "chart" } });
    const charts = { app: [deployment("web"), service("web"), secret, editable, policy("web"), clusterRole("edited")] };
    const { settle } = await stepperOn(context.hub, catalogOf(charts));
    await site.create();
    await settle();
    const { spec } = await site.get("Deployment", "web");
    const containers = [...spec.template.spec.containers, { name: "sidecar", image: "x" }];
    await site.patch("Deployment", "web", { spec: { template: { spec: { containers } } } });
    await site.patch("Service", "web", { spec: { ports: [{ name: "http", port: 81 }] } });
    await site.patch("Secret", "web", { data: { key: btoa("hand") } });
    await site.patch("ClusterRole", "edited", { rules: null });
    await site.patch("ConfigMap", "editable", { data: { from: "hand" } });
    await site.patch("NetworkPolicy", "web", { spec: { ingress: [{}] } });
    await settle();
    expect((await site.get("Deployment", "web")).spec).toEqual(spec);
    expect((await site.get("Service", "web")).spec.ports).toMatchObject([{ port: 80 }]);
    expect((await site.get("Secret", "web")).data).toEqual({ key: btoa("chart") });
    expect((await site.get("ClusterRole", "edited")).rules).toHaveLength(1);
    expect((await site.get("ConfigMap", "editable")).data).toEqual({ from: "hand" });
    expect((await site.get("NetworkPolicy", "web")).spec.ingress).toEqual([{}]);

    await site.patch("Service", "web", { metadata: { annotations: { "example.com/note": "mine" } } });
    expect((await settle()).writes).toEqual([]);
    await site.remove("ConfigMap", "editable");
    expect((await settle()).writes).toEqual([`apply ConfigMap ${site.namespace}/editable`]);
    const scale = { apiVersion: "autoscaling/v1", kind: "Scale", metadata: { name: "web" }, spec: { replicas: 7 } };
    const resource = await context.hub.admin.resolve("apps/v1", "Deployment");
    await context.hub.admin.patch(resource, await site.get("Deployment", "web"), scale, { subresource: "scale" });
    await settle();
    expect((await site.get("Deployment", "web")).spec.replicas).toBe(1);

    await site.edit({ networkPolicies: { enabled: false } });
    await settle();
    expect(await site.get("NetworkPolicy", "web")).toBeUndefined();
  });

  test("Helm runs only when inputs change, even in a new process, and only changed objects are written", async () => {
    const site = await siteOn(context.hub);
    const charts = { app: [configMap("fixed"), template("size", 'a: "{{ .Values.hubconfig.replicaCount }}"')] };
    const { settle, configured } = await stepperOn(context.hub, catalogOf(charts));
    await site.create();
    await settle();
    const helm = countedHelm(configured);
    await site.annotate({ "example.com/again": "" });
    expect((await settle(helm)).writes).toEqual([]);
    expect(helm.runs()).toBe(0);
    await site.edit({ availabilityConfig: "Basic" });
    const { writes } = await settle(helm);
    expect(writes.filter((write) => write.startsWith("apply"))).toEqual([`apply ConfigMap ${site.namespace}/size`]);
    expect(helm.runs()).toBe(1);
  });

  test("a chart's values lie beneath the installer's, which come from the hub, its ConfigMaps and the settings", async () => {
    const site = await siteOn(context.hub);
    const { admin } = context.hub;
    const annotations = { "storageclass.kubernetes.io/is-default-class": "true" };
    const standard = await admin.create(StorageClasses, {
      metadata: { name: "standard", annotations },
      provisioner: "a",
    });
    onTestFinished(() => admin.delete(StorageClasses, standard));
    const data = `values: {{ toJson .Values | quote }}
  has: "{{ .Capabilities.APIVersions.Has "operator.open-cluster-management.io/v1/MultiClusterHub" }} {{ .Capabilities.APIVersions.Has "absent.example.com/v1" }}"
  kube: {{ .Capabilities.KubeVersion.Version }}`;
    const files = {
      "charts/app/values.yaml": "own: 1\nglobal: {pullSecret: fallback, pullPolicy: Never, imageOverrides: {c: c}}",
      "charts/app/values.schema.json": '{"type": "object", "additionalProperties": false}',
    };
    const settings = {
      images: { a: "one/two/a:1", b: "b:1" },
      templateOverrides: { x: "setting" },
      proxy: { NO_PROXY: "n" },
    };
    const { settle } = await stepperOn(context.hub, catalogOf({ app: [template("shown", data)] }, { files }), settings);
    const image = {
      "image-key": "b",
      "image-remote": "r",
      "image-name": "b",
      "image-digest": "sha256:1",
      "image-tag": "2",
    };
    await site.put(
      configMap("images", { any: JSON.stringify([image]) }),
      configMap("templates", { any: JSON.stringify({ templateOverrides: { x: "map", y: "map" } }) }),
    );
    await site.create(
      { nodeSelector: { zone: "a" } },
      {
        "mch-imageRepository": "mirror/x",
        "mch-imageOverridesCM": "images",
        [`${P}template-override-configmap`]: "templates",
        [`${P}probe-timeout-seconds`]: "7",
        [`${P}probe-failure-threshold`]: "-1",
      },
    );
    await settle();
    const shown = async () => (await site.get("ConfigMap", "shown")).data;
    const images = { a: "mirror/x/a:1", b: "r/b@sha256:1" };
    expect(await shown()).toMatchObject({ has: "true false", kube: await admin.serverVersion() });
    expect(JSON.parse((await shown()).values)).toEqual({
      own: 1,
      org: "open-cluster-management",
      global: {
        namespace: site.namespace,
        pullPolicy: "IfNotPresent",
        pullSecret: "fallback",
        imageRepository: "mirror/x",
        imageOverrides: { ...images, c: "c" },
        templateOverrides: { x: "setting", y: "map" },
        storageClassName: "standard",
        networkPolicies: { enabled: true },
      },
      hubconfig: {
        replicaCount: 2,
        nodeSelector: { zone: "a" },
        hubVersion: "1.0.0",
        proxyConfigs: { HTTP_PROXY: "", HTTPS_PROXY: "", NO_PROXY: "n" },
        probeConfig: { timeoutSeconds: 7 },
        tolerations: [
          {
            Key: "node-role.kubernetes.io/infra",
            Operator: "Exists",
            Value: "",
            Effect: "NoSchedule",
            TolerationSeconds: null,
          },
        ],
      },
    });
    expect(await site.get("ConfigMap", "mch-image-manifest-1.0.0")).toMatchObject({
      data: images,
      metadata: { ownerReferences: [{ kind: "MultiClusterHub", name: "hub" }] },
    });
    await site.annotate({ [`${P}default-storage-class`]: "fast" });
    await settle();
    expect(JSON.parse((await shown()).values).global.storageClassName).toBe("fast");
  });

  test("a generated password survives an upgrade, and a claim keeps its storage class", async () => {
    const site = await siteOn(context.hub);
    const secret = `apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:
  password: {{ randAlphaNum 20 | quote }}\n  version: {{ .Values.hubconfig.hubVersion }}`;
    const claim = object("v1", "PersistentVolumeClaim", "db", {
      spec: {
        accessModes: ["ReadWriteOnce"],
        resources: { requests: { storage: "1Gi" } },
        storageClassName: "{{ .Values.global.storageClassName }}",
      },
    });
    await site.create({}, { [`${P}default-storage-class`]: "slow" });
    await (await stepperOn(context.hub, catalogOf({ db: [secret, claim] }))).settle();
    const before = [await site.get("Secret", "db"), await site.get("PersistentVolumeClaim", "db")];
    await site.annotate({ [`${P}default-storage-class`]: "fast" });
    await (await stepperOn(context.hub, catalogOf({ db: [secret, claim] }, { version: "2.0.0" }))).settle();
    expect((await site.get("Secret", "db")).data).toEqual({ ...before[0].data, version: btoa("2.0.0") });
    expect(await site.get("PersistentVolumeClaim", "db")).toEqual(before[1]);
    expect((await site.condition("ResourcesSkipped")).message).toMatch(/db: StorageClassDiffers .* is slow/);
    expect(await site.phase()).toBe("Running");
  });

  test("an install hook runs once for each input, and a deletion hook never", async () => {
    const site = await siteOn(context.hub);
    const job = (name, hook, ttlSecondsAfterFinished) =>
      object("batch/v1", "Job", name, {
        metadata: { annotations: { "helm.sh/hook": hook } },
        spec: {
          ttlSecondsAfterFinished,
          template: {
            spec: {
              restartPolicy: "Never",
              containers: [{ name: "a", image: "a:{{ .Values.hubconfig.replicaCount }}" }],
            },
          },
        },
      });
    const jobs = [job("expires", "pre-install", 0), job("stays", "post-upgrade"), job("wipe", "pre-delete")];
    const { settle } = await stepperOn(context.hub, catalogOf({ app: jobs }));
    await site.create();
    await settle();
    await site.remove("Job", "expires");
    expect((await settle()).writes).toEqual([]);
    await site.edit({ availabilityConfig: "Basic" });
    await settle();
    for (const name of ["expires", "stays"]) {
      expect((await site.get("Job", name)).spec.template.spec.containers[0].image).toBe("a:1");
    }
    expect(await site.get("Job", "wipe")).toBeUndefined();
  });

  test("a refused object fails its component alone, and a missing add-on API is skipped until it appears", async () => {
    const site = await siteOn(context.hub);
    const group = "addon.open-cluster-management.io";
    const charts = {
      bad: [configMap("bad", { "no spaces": "" }), deployment("after-bad")],
      good: [configMap("good"), object(`${group}/v1`, "AddOnTemplate", "addon"), configMap("twice")],
      second: [configMap("twice", { from: "second" })],
    };
    const { step, settle } = await stepperOn(context.hub, catalogOf(charts));
    await site.create();
    await step();
    const { metrics, requeueAt } = await step();
    expect(metrics).toEqual({ InstallFailures: 1, SkippedObjects: 2 });
    expect(requeueAt - Date.now()).toBeLessThanOrEqual(20_000);
    expect(await site.phase()).toBe("Error");
    expect(await site.condition("ComponentFailure: bad (Kind:ConfigMap)")).toMatchObject({
      status: "True",
      reason: "FailedApplyingComponent",
      message: expect.stringContaining("no spaces"),
    });
    expect(await site.get("Deployment", "after-bad")).toBeUndefined();
    expect((await site.get("ConfigMap", "twice")).data).toEqual({ from: "chart" });
    expect((await site.condition("ResourcesSkipped")).message).toMatch(/addon: MissingAPI.*\n.*twice: Duplicate/);

    await site.enable("bad", false);
    expect((await settle({ clock: () => 0 })).requeueAt).toBe(60_000);
    expect(await site.phase()).toBe("Running");
    await context.hub.installCrds([crd("AddOnTemplate", group, { scope: "Cluster" })]);
    const { admin } = context.hub;
    await expect.poll(() => admin.resolve(`${group}/v1`, "AddOnTemplate")).toBeDefined();
    expect((await settle()).writes).toContain("apply AddOnTemplate addon");
  });

  test("an aggregated API that is down fails only the component that uses it", async () => {
    const site = await siteOn(context.hub);
    const charts = { user: [object("down.example.com/v1", "Thing", "a")], later: [configMap("later")] };
    const { settle } = await stepperOn(context.hub, catalogOf(charts));
    await site.create();
    const wrap = (transport) => async (request) =>
      request.path.startsWith("/apis/down.example.com/v1")
        ? { status: 503, body: "service unavailable" }
        : transport(request);
    await settle({ wrap });
    expect((await site.condition("ComponentFailure: a (Kind:Thing)")).message).toContain("service unavailable");
    expect(await site.get("ConfigMap", "later")).toBeDefined();
  });

  test("a step that runs out of time hands the rest to a follow-up", async () => {
    const site = await siteOn(context.hub);
    const { step, settle } = await stepperOn(context.hub, catalogOf({ a: [configMap("a")], b: [configMap("b")] }));
    const hurried = { hurried: true };
    await site.create();
    expect((await step(hurried)).next).toEqual(["hub"]);
    expect(await site.get("ConfigMap", "b")).toBeUndefined();
    await settle(hurried);
    expect([await site.phase(), (await site.get("ConfigMap", "b")).data]).toEqual(["Running", { from: "chart" }]);
  });

  test("a CRD that fails holds components back and never shows Running; a good one is installed for good", async () => {
    const site = await siteOn(context.hub);
    const clientConfig = { service: { name: "convert", namespace: "placeholder" } };
    const conversion = { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
    const withCrd = (spec) =>
      catalogOf(
        { app: [configMap("app")] },
        { files: { "crds/a/b.yml": JSON.stringify(crd("Gear", "a.example.com", spec)) } },
      );
    await site.create();
    await (await stepperOn(context.hub, withCrd({ versions: [] }))).step();
    expect(await site.status()).toMatchObject({
      phase: "Installing",
      conditions: [{ type: "Progressing", status: "False", reason: "FailedDeployingComponent" }],
    });
    expect(await site.get("ConfigMap", "app")).toBeUndefined();

    const { settle } = await stepperOn(context.hub, withCrd({ conversion }));
    await settle();
    expect(await site.phase()).toBe("Running");
    await site.remove("MultiClusterHub", "hub");
    await settle();
    expect(await site.get("CustomResourceDefinition", "gears.a.example.com")).toMatchObject({
      metadata: { labels: site.labels },
      spec: { conversion: { webhook: { clientConfig: { service: { namespace: site.namespace } } } } },
    });
  });
}
