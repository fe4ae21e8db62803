import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ALIASES, annotationTriggers } from "../../../functions/hub-installer/annotations.ts";
import { availabilityOf } from "../../../functions/hub-installer/availability.ts";
import { completeComponents } from "../../../functions/hub-installer/defaults.ts";
import { parseManifests } from "../../../functions/hub-installer/manifests.ts";
import { standingOf } from "../../../functions/hub-installer/ownership.ts";
import { normalise, overrideEnvironment, restoreTolerationText } from "../../../functions/hub-installer/shape.ts";
import { crd, deployment, object, P, POLICY } from "./support.ts";

const SEEDED = { seed: 7 };

describe("triggers", () => {
  const of = (annotations) => JSON.stringify(annotationTriggers({ metadata: { annotations } }));

  test("an alias and its current key are one setting, and the current key wins", () => {
    fc.assert(
      fc.property(fc.constantFrom(...ALIASES), fc.string(), fc.string(), ([name, alias], value, other) => {
        expect(of({ [alias]: value })).toBe(of({ [P + name]: value }));
        expect(of({ [alias]: other, [P + name]: value })).toBe(of({ [P + name]: value }));
        expect(of({ [alias]: value })).not.toBe(of({}));
      }),
      SEEDED,
    );
  });

  test.each([
    [POLICY, true, true],
    [`${P}default-storage-class`, true, true],
    [`${P}probe-timeout-seconds`, true, true],
    ["mch-pause", true, true],
    [`${P}ignore-ocp-version`, true, false],
    ["mine", true, false],
    ["cluster.x-k8s.io/mine", true, false],
    ["kubectl.kubernetes.io/last-applied-configuration", false, false],
    ["kubernetes.io/change-cause", false, false],
  ])("%s: presence %s, value %s", (key, presence, value) => {
    expect([of({}) !== of({ [key]: "a" }), of({ [key]: "a" }) !== of({ [key]: "b" })]).toEqual([presence, value]);
  });
});

test("only both of the hub's own labels, or none under Adopt, allow a write", () => {
  const label = fc.constantFrom(undefined, "", "hub", "ns", "other");
  const policy = fc.constantFrom(undefined, "", "Strict", "Adopt", "adopt", "Adopt ");
  fc.assert(
    fc.property(label, label, policy, (name, namespace, value) => {
      const hub = { metadata: { name: "hub", namespace: "ns", annotations: { [POLICY]: value } } };
      const standing = standingOf(
        { metadata: { labels: { "installer.name": name, "installer.namespace": namespace } } },
        hub,
      );
      const unlabelled = name === undefined && namespace === undefined;
      expect(typeof standing === "string").toBe(
        (name === "hub" && namespace === "ns") || (unlabelled && value === "Adopt"),
      );
    }),
    { ...SEEDED, numRuns: 600 },
  );
});

test("defaults list each component once, by its last entry, and are stable", () => {
  const catalog = { components: ["a", "b", "c"].map((name) => ({ name, enabled: name !== "b" })) };
  const entry = fc.record({ name: fc.constantFrom("a", "b", "c", "retired"), enabled: fc.boolean() });
  fc.assert(
    fc.property(fc.array(entry), (listed) => {
      const complete = completeComponents(listed, catalog);
      expect(complete.toSorted((a, b) => a.name.localeCompare(b.name))).toEqual(
        catalog.components.map((fallback) => ({
          ...(listed.findLast(({ name }) => name === fallback.name) ?? fallback),
        })),
      );
      expect(completeComponents(complete, catalog)).toEqual(complete);
    }),
    SEEDED,
  );
});

describe("a Deployment's availability", () => {
  const up = { type: "Available", status: "True", message: "up", lastTransitionTime: "2027-01-02T00:00:00Z" };
  const progressing = {
    type: "Progressing",
    status: "True",
    message: "moving",
    lastTransitionTime: "2027-01-01T00:00:00Z",
  };
  const done = { observedGeneration: 2, replicas: 2, updatedReplicas: 2, conditions: [progressing, up] };

  test.each([
    ["rolled out", {}, true, "Available"],
    ["without conditions", { conditions: [] }, false, "Unknown"],
    ["not available", { conditions: [{ ...up, status: "False" }] }, false, "Available"],
    ["with an unavailable replica", { unavailableReplicas: 1 }, false, "Progressing"],
    ["with a status from before the upgrade", { observedGeneration: 1 }, false, "Progressing"],
    ["with old pods", { updatedReplicas: undefined }, false, "Progressing"],
  ])("%s", (_, change, available, type) => {
    const live = object("apps/v1", "Deployment", "a", { metadata: { generation: 2 }, status: { ...done, ...change } });
    const result = availabilityOf("a", live);
    expect(result).toMatchObject({ available, status: { name: "a", kind: "Deployment", type } });
    expect(result.status.message === "").toBe(available);
  });
});

describe("manifests", () => {
  const head = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n";

  test("scalars mean what they mean to kubectl", () => {
    const [{ a }] = parseManifests(`${head}a: 1\na: [0644, yes, 1:30, 2027-01-02, 0x1f, 1.5, 9007199254740993]`, "x");
    expect(JSON.stringify(a)).toBe('[420,true,"1:30","2027-01-02",31,1.5,9007199254740993]');
  });

  test("empty documents are skipped and lists are opened", () => {
    const list = JSON.stringify({ apiVersion: "v1", kind: "List", items: [deployment("b"), deployment("c")] });
    const manifests = parseManifests(`---\n# nothing\n---\n${head}---\n{}\n---\n${list}`, "x");
    expect(manifests.map(({ metadata }) => metadata.name)).toEqual(["a", "b", "c"]);
  });

  test("an error names its place and quotes nothing", () => {
    expect(() => parseManifests(`${head}stringData: {key: "hunter2}`, "x")).toThrow(/^x:\d+: (?!.*hunter2)/s);
    expect(() => parseManifests("apiVersion: v1\nkind: Pod\nmetadata: {}", "x")).toThrow(/x: Pod .*metadata.name/);
  });

  test("an override replaces a variable, whatever its source, in the named container only", () => {
    const manifest = deployment("web", {
      env: [
        { name: "A", valueFrom: {} },
        { name: "B", value: "$(A)" },
      ],
    });
    const env = [
      { name: "A", value: "1" },
      { name: "C", value: "2" },
    ];
    overrideEnvironment(manifest, [
      {
        name: "web",
        containers: [
          { name: "main", env },
          { name: "other", env: [{ name: "D" }] },
        ],
      },
      { name: "other", containers: [{ name: "main", env: [{ name: "E" }] }] },
    ]);
    expect(manifest.spec.template.spec.containers[0].env).toEqual([env[0], { name: "B", value: "$(A)" }, env[1]]);
  });

  test("a toleration that a chart leaves unquoted stays text", () => {
    const manifest = deployment("web");
    manifest.spec.template.spec.tolerations = [
      { key: "a", value: true },
      { key: "b", value: 1.1 },
    ];
    const given = [
      { key: "a", value: "yes" },
      { key: "b", value: "1.10" },
    ];
    restoreTolerationText(manifest, given);
    expect(manifest.spec.template.spec.tolerations).toEqual(given);
  });

  test.each(["", " \n", "Cg==", "IA0K", null])("the blank caBundle %j is left to its injector", (caBundle) => {
    const webhook = () => ({ clientConfig: { caBundle } });
    const definition = crd("Thing", "example.com", { conversion: { webhook: webhook() } });
    const hooks = object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "a", {
      webhooks: [webhook()],
    });
    for (const manifest of [definition, hooks]) normalise(manifest);
    expect([definition.spec.conversion.webhook, ...hooks.webhooks]).toEqual([
      { clientConfig: {} },
      { clientConfig: {} },
    ]);
  });

  test("fields that other controllers fill are not claimed", () => {
    const role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "a", { aggregationRule: {}, rules: [] });
    const hooks = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "a", {
      webhooks: [{ clientConfig: { caBundle: "" } }, { clientConfig: { caBundle: "Y2E=" } }],
    });
    for (const manifest of [role, hooks]) normalise(manifest);
    expect(role).not.toHaveProperty("rules");
    expect(hooks.webhooks).toEqual([{ clientConfig: {} }, { clientConfig: { caBundle: "Y2E=" } }]);
  });
});
