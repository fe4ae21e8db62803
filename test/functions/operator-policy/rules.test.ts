import * as fc from "fast-check";
import { expect, test } from "vitest";
import { uncoveredCsvs } from "../../../functions/operator-policy/approval.ts";
import { differences } from "../../../functions/operator-policy/compare.ts";
import controller from "../../../functions/operator-policy/controller.ts";
import { InvalidPolicy } from "../../../functions/operator-policy/invalid.ts";
import { operatorKey, packagesIn } from "../../../functions/operator-policy/names.ts";
import { failureOf } from "../../../functions/operator-policy/resolution.ts";
import { parseSpec } from "../../../functions/operator-policy/spec.ts";
import { propertiesOf } from "../../../local/olm/catalog.ts";
import { isValidLabel } from "../../../shared/index.ts";
import { accounts } from "../../../shared/rbac.ts";

const options = { seed: 6, numRuns: 500 };
const minimal = { complianceType: "musthave", upgradeApproval: "Automatic", subscription: { name: "a" } };
const specOf = (more) => parseSpec({ spec: { ...minimal, ...more }, sensitive: false, versionsIncomplete: false });

test("a spec gets the CRD's defaults, even from a server that applies none", () => {
  expect(specOf({ removalBehavior: { subscriptions: "Keep" } })).toMatchObject({
    remediationAction: "inform",
    removalBehavior: {
      operatorGroups: "DeleteIfUnused",
      subscriptions: "Keep",
      clusterServiceVersions: "Delete",
      customResourceDefinitions: "Keep",
    },
    complianceConfig: {
      deploymentsUnavailable: "NonCompliant",
      catalogSourceUnhealthy: "Compliant",
      upgradesAvailable: "Compliant",
    },
  });
  expect(() => specOf({ removalBehavior: { subscriptions: "keep" } })).toThrow(
    "spec.removalBehavior.subscriptions must be one of Delete, Keep",
  );
});

test("any JSON in a spec is accepted or called invalid", async () => {
  const field = fc.constantFrom("subscription", "operatorGroup", "versions", "removalBehavior", "complianceConfig");
  const property = fc.property(field, fc.jsonValue(), (name, value) => {
    try {
      expect(specOf({ [name]: value }).subscription.name).toBeTypeOf("string");
    } catch (error) {
      expect(error).toBeInstanceOf(InvalidPolicy);
    }
  });
  await fc.assert(property, options);
});

test("an operator key is always a valid label name", async () => {
  const label = fc.stringMatching(/^[a-z]([a-z-]{0,61}[a-z])?$/, { size: "max" });
  await fc.assert(
    fc.property(label, label, (name, namespace) => isValidLabel(operatorKey({ name, namespace }))),
    options,
  );
});

test("no plan passes that holds a version outside a party's policy, whatever depends on what", async () => {
  const name = fc.constantFrom("a", "b", "c");
  const bundle = fc.record({ name, version: fc.constantFrom(1, 2), requires: fc.array(name, { maxLength: 3 }) });
  let passed = 0;
  const property = fc.property(
    fc.array(bundle, { minLength: 1, maxLength: 4 }),
    fc.subarray(["a", "b"]),
    (bundles, governed) => {
      const csv = (each) => `${each.name}.v${each.version}`;
      const plan = {
        spec: { clusterServiceVersionNames: bundles.map(csv) },
        status: { bundleLookups: bundles.map((each) => ({ identifier: csv(each), properties: propertiesOf(each) })) },
      };
      const parties = governed.map((each) => ({
        subscription: { spec: { name: each }, status: { currentCSV: `${each}.v1` } },
        spec: specOf({ versions: [`${each}.v1`] }),
      }));
      if (uncoveredCsvs(plan, parties).length > 0) return;
      passed++;
      expect(bundles.filter((each) => governed.includes(each.name) && each.version === 2)).toEqual([]);
      expect(governed).not.toEqual([]);
    },
  );
  await fc.assert(property, options);
  expect(passed).toBeGreaterThan(10);
});

const failing = (message) => ({
  metadata: { name: "web", namespace: "ns" },
  spec: { name: "web" },
  status: { conditions: [{ type: "ResolutionFailed", status: "True", reason: "ConstraintsNotSatisfiable", message }] },
});

test.each([
  ["subscription web exists", "unsatisfiable"],
  ["from package web", "unsatisfiable"],
  ["subscription ns/web: no", "unsatisfiable"],
  ["by a subscription subscription web, and", "unsatisfiable"],
  ["subscription web-2 exists, package my-web, package web.x", "foreign"],
  ["subscription other/web exists", "foreign"],
])("OLM's message %j is %s", (message, kind) => expect(failureOf(failing(message)).kind).toBe(kind));

test("noise in OLM's message or a bundle's properties names nothing", async () => {
  const noise = fc.oneof(fc.string({ unit: "binary" }), fc.json());
  await fc.assert(
    fc.property(
      noise,
      (text) => failureOf(failing(text)).kind === "foreign" && packagesIn(text, "olm.package").length === 0,
    ),
    options,
  );
});

test("a spec never differs from itself, and an empty label value counts", async () => {
  await fc.assert(
    fc.property(
      fc.dictionary(fc.string(), fc.jsonValue()),
      (spec) => Object.keys(differences(spec, spec)).length === 0,
    ),
    options,
  );
  expect(differences({ config: { nodeSelector: { a: "" } } }, { config: { nodeSelector: { b: "" } } })).toHaveProperty(
    "config",
  );
  expect(differences({ staticProvidedAPIs: false }, { staticProvidedAPIs: true })).toEqual({
    staticProvidedAPIs: false,
  });
  expect(differences({ targetNamespaces: [] }, { targetNamespaces: ["a"] })).toEqual({});
});

test("Secrets are granted nowhere by default, and only ever by namespace", () => {
  const grants = (settings) =>
    accounts([{ controller, settings: controller.settings.parse(settings), assets: {} }])
      .flatMap(({ permissions }) => permissions)
      .filter(({ resource }) => resource.plural === "secrets")
      .map(({ namespace }) => namespace);
  expect(grants({})).toEqual([]);
  expect(grants({ lookupNamespaces: ["a"], secretNamespaces: ["b"] })).toEqual(["a", "b"]);
  expect(() => grants({ lookupResources: ["secrets"] })).toThrow(/secretNamespaces/);
});
