import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { doubtAbout } from "../../../functions/addons/decisions.ts";
import { admit } from "../../../functions/addons/fleet/admission.ts";
import { parseDuration, scale, strategyOf } from "../../../functions/addons/fleet/strategy.ts";
import { pack, unpack } from "../../../functions/addons/fleet/tally.ts";
import { goJson, specHash } from "../../../functions/addons/spec-hash.ts";
import { slots } from "../../../functions/addons/stored.ts";
import { mirrorImage } from "../../../functions/addons/template/pods.ts";
import { render } from "../../../functions/addons/template/render.ts";
import { split } from "../../../functions/addons/template/split.ts";
import { substituter } from "../../../functions/addons/template/variables.ts";
import { InputError, parseJson } from "../../../shared/index.ts";

const check = (property) => fc.assert(property, { seed: 7, numRuns: 300 });

describe("spec hash", () => {
  test("equals Go's for a known config", () => {
    const spec = {
      proxyConfig: {},
      customizedVariables: [{ value: "test", name: "test" }],
      agentInstallNamespace: "open-cluster-management-agent-addon",
    };
    expect(specHash({ apiVersion: "a", kind: "b", metadata: { name: "c" }, status: {}, spec })).toBe(
      "ea4e6089e8b2f584c1cd8b86e16a15df3186b30744f433ede7436091c93a4cc7",
    );
  });

  test("sorts keys by their bytes, escapes as Go does and keeps long integers", () => {
    const value = parseJson('{"2":"<é&\\u2028>","10":9223372036854775807,"😀":1,"\\uffff":2}');
    expect(goJson(value)).toBe('{"10":9223372036854775807,"2":"\\u003cé\\u0026\\u2028\\u003e","\uffff":2,"😀":1}');
  });

  test("loses nothing, whatever the order of keys", () =>
    check(
      fc.property(fc.dictionary(fc.string({ unit: "grapheme" }), fc.jsonValue()), (value) => {
        expect(goJson(Object.fromEntries(Object.entries(value).reverse()))).toBe(goJson(value));
        expect(JSON.parse(goJson(value))).toEqual(JSON.parse(JSON.stringify(value)));
      }),
    ));
});

describe("admission", () => {
  const phases = [
    "waiting",
    "waiting",
    "waiting",
    "reserved",
    "progressing",
    "failed",
    "timedOut",
    "soaking",
    "succeeded",
  ];
  const fleets = fc
    .array(fc.record({ phase: fc.constantFrom(...phases), index: fc.nat(3) }), { maxLength: 30 })
    .map((all) =>
      all.map(({ phase, index }, number) => ({ cluster: `c${number}`, phase, group: { index, name: `g${index}` } })),
    );
  const amount = fc.oneof(
    fc.nat(40),
    fc.nat(100).map((percent) => `${percent}%`),
  );
  const strategy = (type, fields) =>
    strategyOf({ rolloutStrategy: { type, progressive: fields, progressivePerGroup: fields } }, undefined);
  const count = (members, ...wanted) => members.filter(({ phase }) => wanted.includes(phase)).length;
  const BUSY = ["reserved", "progressing", "failed", "soaking"];

  test("fills the free slots and no more, in any order of listing, until failures exceed the limit", () =>
    check(
      fc.property(fleets, amount, amount, (members, maxConcurrency, maxFailures) => {
        const progressive = strategy("Progressive", { maxConcurrency, maxFailures });
        const { clusters } = admit(progressive, members);
        const free = Math.max(0, scale(progressive.maxConcurrency, members.length) - count(members, ...BUSY));
        const halted = count(members, "failed", "timedOut") > scale(maxFailures, members.length);
        expect(clusters).toHaveLength(halted ? 0 : Math.min(free, count(members, "waiting")));
        expect(admit(progressive, members.toReversed()).clusters).toEqual(clusters);
      }),
    ));

  test("starts no other cluster until the mandatory group has succeeded", () =>
    check(
      fc.property(fleets, fc.constantFrom("Progressive", "ProgressivePerGroup"), (members, type) => {
        const { clusters } = admit(
          strategy(type, { maxFailures: 99, mandatoryDecisionGroups: [{ groupName: "g2" }] }),
          members,
        );
        const others = members.filter(({ cluster, group }) => clusters.includes(cluster) && group.index !== 2);
        const unfinished = members.some(({ group, phase }) => group.index === 2 && phase !== "succeeded");
        expect(unfinished && others.length > 0).toBe(false);
      }),
    ));

  test("tolerates a timeout outside the mandatory group", () => {
    const members = ["succeeded", "timedOut", "waiting"].map((phase, index) => ({
      cluster: phase,
      phase,
      group: { index, name: "" },
    }));
    expect(admit(strategy("Progressive", { maxFailures: 1, mandatoryDecisionGroups: [{}] }), members).clusters).toEqual(
      ["waiting"],
    );
  });

  test("reads Go's durations, and refuses anything else by name", async () => {
    expect(["0", "90s", "1h30m", "1.5s", "250ms"].map((text) => parseDuration("f", text))).toEqual([
      0, 90e3, 5400e3, 1500, 250,
    ]);
    await check(
      fc.property(fc.string({ unit: fc.constantFrom(..."019.hmsnu -") }), (text) => {
        try {
          expect(parseDuration("field", text)).toBeGreaterThanOrEqual(0);
        } catch (error) {
          expect(error).toBeInstanceOf(InputError);
        }
      }),
    );
  });
});

describe("a decision set", () => {
  const decision = (name, clusters, labels = {}) => ({
    metadata: { name, labels },
    status: { decisions: clusters.map((clusterName) => ({ clusterName })) },
  });
  const status = { numberOfSelectedClusters: 2, decisionGroups: [{ decisions: ["d1", "d2"], clusterCount: 2 }] };
  const doubt = (decisions, placement = { metadata: {}, status }) =>
    doubtAbout({ name: "p" }, placement, decisions)?.kind;

  test.for([
    [undefined, "agrees with the status", [decision("d1", ["a"]), decision("d2", ["b"])]],
    ["unfinished", "holds a cluster twice", [decision("d1", ["a"]), decision("d2", ["a"])]],
    ["unfinished", "lacks a decision", [decision("d1", ["a", "b"])]],
    ["unfinished", "lacks a cluster", [decision("d1", ["a"]), decision("d2", [])]],
    [
      "unfinished",
      "has a stale label",
      [
        decision("d1", ["a"]),
        decision("d2", ["b"], { "cluster.open-cluster-management.io/decision-group-index": "1" }),
      ],
    ],
  ])("is in doubt (%s) when it %s", ([kind, , decisions]) => expect(doubt(decisions)).toBe(kind));

  test("needs a status, unless another writer owns it", () => {
    expect(doubt([], { metadata: {} })).toBe("broken");
    expect(
      doubt([], {
        metadata: { annotations: { "cluster.open-cluster-management.io/experimental-scheduling-disable": "true" } },
      }),
    ).toBeUndefined();
  });
});

describe("rendering", () => {
  const pod = {
    containers: [
      { name: "main", image: "a.io/x/main:1" },
      { name: "side", image: "b.io/side" },
    ],
    initContainers: [{ name: "init", image: "a.io/x/init" }],
  };
  const workload = (kind, namespace) => ({
    apiVersion: "apps/v1",
    kind,
    metadata: { name: "w", namespace },
    spec: { template: { spec: pod } },
  });
  const run = (manifests, config = undefined, agentSpec = {}, registration = undefined) =>
    render({
      addon: "x",
      cluster: { metadata: { name: "c1" } },
      config,
      template: {
        metadata: { name: "t" },
        spec: { registration, agentSpec: { ...agentSpec, workload: { manifests } } },
      },
    });

  test("applies every part of a deployment config", () => {
    const hook = {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "h", labels: { "addon.open-cluster-management.io/addon-pre-delete": "" } },
      spec: pod,
    };
    const config = {
      agentInstallNamespace: "",
      nodePlacement: { tolerations: [{ key: "k" }] },
      registries: [{ source: "a.io/x", mirror: "m.io" }],
      proxyConfig: { httpProxy: "http://p", caBundle: btoa("PEM") },
      resourceRequirements: [
        { containerID: "*:*:*", resources: { limits: { cpu: 1 } } },
        { containerID: "daemonsets:w:side", resources: { limits: { cpu: 2 } } },
      ],
    };
    const signer = [{ type: "CustomSigner", customSigner: { signerName: "a.io/s" } }];
    const rendering = run([workload("DaemonSet", "ns-{{CLUSTER_NAME}}"), hook], config, {}, signer);
    const [daemonSet, configMap] = rendering.manifests;
    expect(daemonSet.spec.template.spec).toMatchObject({
      tolerations: [{ key: "k" }],
      initContainers: [{ image: "m.io/init" }],
      containers: [
        { image: "m.io/main:1", resources: { limits: { cpu: 1 } } },
        { image: "b.io/side", resources: { limits: { cpu: 2 } } },
      ],
      volumes: [
        { name: "cert-a-io-s", secret: { secretName: "x-a.io-s-client-cert" } },
        { name: "proxy-ca-bundle", configMap: { name: "x-proxy-ca" } },
      ],
    });
    expect(daemonSet.spec.template.spec.containers[0].env.map(({ name }) => name)).toEqual([
      "HUB_KUBECONFIG",
      "CLUSTER_NAME",
      "HTTP_PROXY",
      "http_proxy",
      "CA_BUNDLE_FILE_PATH",
    ]);
    expect(configMap).toMatchObject({ metadata: { namespace: "ns-c1" }, data: { "ca-bundle.crt": "PEM" } });
    expect(rendering.namespace).toBe("ns-c1");
    expect(rendering.hook.workload.manifests[0].spec.containers[0].image).toBe("m.io/main:1");
    expect(pod.containers[0]).toEqual({ name: "main", image: "a.io/x/main:1" });
  });

  test("keeps the template's Work options", () => {
    const resourceIdentifier = { group: "apps", resource: "deployments", namespace: "n", name: "w" };
    const paths = { type: "JSONPaths", jsonPaths: [{ name: "a", path: ".b" }] };
    const agentSpec = {
      executor: { subject: {} },
      deleteOption: { propagationPolicy: "Orphan" },
      manifestConfigs: [{ resourceIdentifier, feedbackRules: [paths], updateStrategy: { type: "CreateOnly" } }],
    };
    expect(run([workload("Deployment", "n")], undefined, agentSpec).options).toEqual({
      ...agentSpec,
      manifestConfigs: [{ ...agentSpec.manifestConfigs[0], feedbackRules: [{ type: "WellKnownStatus" }, paths] }],
    });
  });

  test("mirrors by the last matching prefix, where an empty one matches all", () => {
    const registries = [{ mirror: "all.io/" }, { source: "a.io/", mirror: "m.io" }];
    expect(["a.io/x/y:1", "b.io/x/y:1", "y"].map((image) => mirrorImage(image, registries))).toEqual([
      "m.io/x/y:1",
      "all.io/y:1",
      "all.io/y",
    ]);
  });

  test("puts any value in as text, and leaves text without a variable alone", () =>
    check(
      fc.property(fc.string({ unit: fc.constantFrom(...'{}V"\\$&\n') }), (text) => {
        const substitute = substituter(new Map([["V", text]]));
        expect(substitute({ "k{{V}}": ["{{V}}"] })).toEqual({ [`k${text}`]: [text] });
        if (!/\{\{.*\}\}/s.test(text)) expect(substitute(text)).toBe(text);
      }),
    ));

  test("refuses runaway expansion and nesting", () => {
    expect(() => substituter(new Map([["V", "x".repeat(1024)]]))("{{V}}".repeat(5000))).toThrow("more than 4 MiB");
    expect(() => substituter(new Map())(JSON.parse(`${"[".repeat(200)}${"]".repeat(200)}`))).toThrow(
      "more than 100 levels",
    );
  });

  test("splits into Works that fit, and moves nothing when manifests are added", () =>
    fc.assert(
      fc.property(fc.array(fc.nat(450), { maxLength: 8 }), fc.nat(8), (sizes, cut) => {
        const all = sizes.map((size, name) => ({
          apiVersion: "v1",
          kind: "K",
          metadata: { name: `${name}` },
          data: "x".repeat(size * 1024),
        }));
        const before = split(all.slice(cut), new Map(), "w");
        const ids = new Map(
          [...before].map(([work, manifests]) => [work, manifests.map(({ metadata }) => ` K ${metadata.name}`)]),
        );
        const after = split(all, ids, "w");
        expect([...after.values()].flat()).toHaveLength(all.length);
        for (const [work, manifests] of before)
          expect(manifests.every((each) => after.get(work).includes(each))).toBe(true);
        for (const manifests of after.values()) expect(JSON.stringify(manifests).length).toBeLessThan(500 * 1024);
      }),
      { seed: 7, numRuns: 30 },
    ));
});

test("stored state reads format 1, ignores damage, and refuses a later format", () => {
  const read = (text) =>
    slots.read({ kind: "ClusterManagementAddOn", metadata: { name: "x", annotations: { "hubstep.io/slots": text } } });
  expect(read('{"placements":{"a/b":{"clusters":{"c":5},"revision":"r"}},"v":1}')).toEqual({
    placements: { "a/b": { clusters: { c: 5 }, revision: "r" } },
  });
  expect(read("{oops")).toBeUndefined();
  expect(() => read('{"v":2}')).toThrow("hubstep.io/slots has format 2, from a later release");
});

test("a tally's letters survive packing, and runs of any other length are refused", async () => {
  const letters = fc.string({ unit: fc.constantFrom("w", "s", "r", "wwwwwwwwwwww"), maxLength: 100 });
  await check(fc.property(letters, (text) => unpack(pack(text), text.length) === text));
  await check(
    fc.property(fc.string(), fc.nat(20), (runs, length) => (unpack(runs, length)?.length ?? length) === length),
  );
  expect(unpack("3sr2w", 6)).toBe("sssrww");
  expect([unpack("3sr2w", 5), unpack("3sr2w", 7), unpack("99999999999999w", 6)]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});
