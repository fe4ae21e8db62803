import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { formatQuantity, parseQuantity } from "../../../functions/propagation/quantity.ts";
import { replicasOf } from "../../../functions/propagation/replicas.ts";
import { settingsSchema } from "../../../functions/propagation/settings.ts";

fc.configureGlobal({ seed: 5, numRuns: 500 });

const of = (apiVersion, kind, spec) => replicasOf({ apiVersion, kind, metadata: {}, spec }, settingsSchema.parse({}));
const asking = (requests, more = {}) => ({ resources: { requests }, ...more });
const requestOf = (pod) => of("v1", "Pod", pod).replicaRequirements?.resourceRequest;

describe("replicas", () => {
  const template = { spec: { containers: [{}], tolerations: [], nodeSelector: {}, affinity: { podAffinity: {} } } };

  test.each([
    ["apps/v1", "Deployment", { replicas: 3, template }, 3],
    ["apps/v1", "StatefulSet", { replicas: 0, template }, undefined],
    ["apps/v1", "ReplicaSet", { template }, undefined],
    ["batch/v1", "Job", { parallelism: 5, completions: 2, template }, 2],
    ["batch/v1", "Job", { parallelism: 5, template }, 5],
    ["v1", "Pod", template.spec, 1],
    ["apps/v1", "DaemonSet", { template: { spec: { containers: [asking({ cpu: "1" })] } } }, undefined],
    ["example.com/v1", "Deployment", { replicas: 3 }, undefined],
  ])("of %s %s", (apiVersion, kind, spec, replicas) => {
    expect(of(apiVersion, kind, spec)).toEqual({ replicas });
  });
});

describe("requirements", () => {
  test("limits stand in for missing requests, overhead is added, and zeros are dropped", () => {
    const limits = { cpu: "2", memory: "512Mi", "example.com/gpu": "1000", "hugepages-2Mi": "4Mi" };
    const containers = [
      { resources: { requests: { cpu: "100u", "ephemeral-storage": "0" }, limits } },
      asking({ memory: "0.5Gi" }),
    ];
    expect(requestOf({ containers, overhead: { cpu: "999m" } })).toEqual({
      cpu: "1",
      memory: "1Gi",
      "example.com/gpu": "1k",
      "hugepages-2Mi": "4Mi",
    });
  });

  test("the largest init container counts where it exceeds the containers' sum", () => {
    const initContainers = [asking({ cpu: "3", memory: "1Mi" }), asking({ cpu: "2" })];
    const containers = [asking({ cpu: "1", memory: "1Mi" }), asking({ cpu: "1", memory: "1Mi" })];
    expect(requestOf({ initContainers, containers })).toEqual({ cpu: "3", memory: "2Mi" });
  });

  test("a sidecar runs beside the containers, and beside the init containers after it", () => {
    const sidecar = asking({ cpu: "1", memory: "1Mi" }, { restartPolicy: "Always" });
    const initContainers = [asking({ cpu: "3500m" }), sidecar, asking({ cpu: "3" })];
    const containers = [asking({ cpu: "1", memory: "1Mi" })];
    expect(requestOf({ initContainers, containers })).toEqual({ cpu: "4", memory: "2Mi" });
  });

  test("the node claim has only what is required", () => {
    const required = { nodeSelectorTerms: [] };
    const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: required, preferred: [] };
    const pod = { tolerations: [{ key: "a" }], affinity: { nodeAffinity } };
    expect(of("v1", "Pod", pod).replicaRequirements).toEqual({
      nodeClaim: { tolerations: pod.tolerations, hardNodeAffinity: required },
    });
  });

  test("an absurd amount is refused by name", () => {
    expect(() => requestOf({ containers: [asking({ cpu: "1e999999999" })] })).toThrow("cpu is out of range");
  });
});

describe("quantities", () => {
  test.each([
    ["1e3", 1000n],
    ["1E", 10n ** 18n],
    ["12E-1", 2n],
    ["1.5Ki", 1536n],
    ["+.5k", 500n],
    ["1n", 1n],
    ["9Ei", 2n ** 63n - 1n],
    ["9007199254740993", 9007199254740993n],
    ...["", ".", "Mi", "1K", "1 Gi", "1e", "0x10", "1Mi\n"].map((text) => [text, undefined]),
  ])("%j is %s", (text, amount) => {
    expect(parseQuantity(text, 0)).toBe(amount);
  });

  test.each([
    [1000n, "1k"],
    [1023n, "1023"],
    [128_000_000n, "125000Ki"],
    [1_000_000n, "1000000"],
  ])("%s bytes are spelt %s", (amount, text) => {
    expect(formatQuantity(amount, 0, true)).toBe(text);
  });

  test("what is formatted parses back", async () => {
    const amount = fc
      .tuple(fc.bigInt(1n, 5000n), fc.constantFrom(1000n, 1024n), fc.bigInt(0n, 5n))
      .map(([n, base, power]) => n * base ** power);
    const format = fc.constantFrom([0, true], [0, false], [3, false]);
    await fc.assert(
      fc.property(amount, format, (n, [scale, binary]) => parseQuantity(formatQuantity(n, scale, binary), scale) === n),
    );
  });

  test("any text gives a bounded amount or none", async () => {
    const text = fc.oneof(fc.string(), fc.string({ unit: fc.constantFrom(..."0199.+-eEKimM") }));
    await fc.assert(
      fc.property(text, (each) => (parseQuantity(each, 3) ?? 0n) < 2n ** 63n),
      { numRuns: 5000 },
    );
  });
});
