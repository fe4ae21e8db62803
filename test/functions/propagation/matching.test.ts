import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { runKeys, sweepKey, targetKeys, templateKey } from "../../../functions/propagation/keys.ts";
import { bestMatch, preemptors, rankOf } from "../../../functions/propagation/matching.ts";
import { inheritedFrom, toPolicy } from "../../../functions/propagation/policy.ts";
import { compileSelector, selects } from "../../../functions/propagation/selector.ts";
import { Scope, settingsSchema } from "../../../functions/propagation/settings.ts";
import { splitKey } from "../../../shared/index.ts";
import { MAX_KEY_LENGTH } from "../../../shared/keys.ts";
import { CONFIG_MAPS, DEPLOYMENTS } from "./support.ts";

fc.configureGlobal({ seed: 5, numRuns: 400 });

const settings = settingsSchema.parse({ preemption: true });
const scope = Scope.of(settings);
const deployments = scope.kinds.get("apps/v1 Deployment");
const app = { ...DEPLOYMENTS, metadata: { namespace: "a", name: "app", labels: { tier: "web", empty: "" } } };

function policy(name, spec = {}, metadata = {}) {
  const object = { metadata: { name, namespace: "a", uid: name, ...metadata } };
  return toPolicy({ ...object, spec: { resourceSelectors: [DEPLOYMENTS], ...spec } }, settings);
}
const by = (more) => ({ resourceSelectors: [{ ...DEPLOYMENTS, ...more }] });
const CLUSTER = { namespace: undefined };

describe("selectors", () => {
  const expression = (key, operator, values?) => ({ labelSelector: { matchExpressions: [{ key, operator, values }] } });

  test.each([
    [{}, 1],
    [{ apiVersion: "apps/v2" }, 0],
    [{ kind: "deployment" }, 0],
    [{ namespace: "b" }, 0],
    [{ name: "app", ...expression("", "Nonsense") }, 3],
    [{ name: "other" }, 0],
    [{ labelSelector: {} }, 2],
    [{ labelSelector: { matchLabels: { tier: "web", empty: "" } } }, 2],
    [{ labelSelector: { matchLabels: { absent: "" } } }, 0],
    [expression("tier", "In", ["db", "web"]), 2],
    [expression("tier", "NotIn", ["web"]), 0],
    [expression("absent", "NotIn", ["web"]), 2],
    [expression("empty", "Exists"), 2],
    [expression("constructor", "Exists"), 0],
    [expression("absent", "DoesNotExist"), 2],
    [expression("absent", "DoesNotExist", ["x"]), 0],
    [expression("absent", "NotIn", []), 0],
    [expression("absent", "NotIn", ["a b"]), 0],
    [expression("a..b/c", "DoesNotExist"), 0],
    [expression("absent", "notin", ["x"]), 0],
  ])("%j has rank %i", (selector, rank) => {
    expect(rankOf(policy("p", by(selector)), app)).toBe(rank);
  });

  test("any text compiles, and a malformed selector matches nothing", async () => {
    const text = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("tier", "web", "In", "NotIn", "DoesNotExist"));
    const expressions = fc.array(
      fc.record({ key: text, operator: text, values: fc.array(text, { maxLength: 2 }) }, { requiredKeys: [] }),
      { maxLength: 2 },
    );
    await fc.assert(
      fc.property(expressions, (matchExpressions) => {
        const selector = compileSelector({ ...DEPLOYMENTS, labelSelector: { matchExpressions } }, "a");
        expect(Boolean(selector.problem) && selects(selector, app)).toBe(false);
        expect(selector.problem ?? "").not.toMatch(/[^ -\u{10ffff}]/u);
      }),
    );
  });
});

describe("choosing a policy", () => {
  test.each([
    [
      "a namespace's own policy beats any cluster policy",
      policy("z"),
      policy("a", { priority: 9, ...by({ name: "app" }) }, CLUSTER),
    ],
    ["priority beats rank", policy("z", { priority: 1 }), policy("a", by({ name: "app" }))],
    ["a name beats labels", policy("z", by({ name: "app" })), policy("a", by({ labelSelector: {} }))],
    ["labels beat a kind", policy("z", by({ labelSelector: {} })), policy("a")],
    ["the first name wins a tie", policy("a-b"), policy("a.a")],
    [
      "a terminating policy is passed over",
      policy("z", { priority: -1 }),
      policy("a", {}, { deletionTimestamp: "now" }),
    ],
  ])("%s", (_, winner, loser) => {
    expect([bestMatch([winner, loser], app), bestMatch([loser, winner], app)]).toEqual([winner, winner]);
  });

  const selector = fc.record(
    {
      apiVersion: fc.constant("apps/v1"),
      kind: fc.constantFrom("Deployment", "Deployment", "StatefulSet"),
      namespace: fc.constantFrom("a", "a", "b"),
      name: fc.constantFrom("app", "other"),
      labelSelector: fc.constantFrom({}, { matchLabels: { tier: "web" } }, { matchLabels: { tier: "db" } }),
    },
    { requiredKeys: ["apiVersion", "kind"] },
  );
  const policies = fc
    .uniqueArray(
      fc.record({
        name: fc.stringMatching(/^[a-c]{1,2}$/),
        namespace: fc.constantFrom("a", "b", undefined),
        spec: fc.record({
          priority: fc.integer({ min: -1, max: 1 }),
          preemption: fc.constantFrom("Always", "Never"),
          resourceSelectors: fc.array(selector, { maxLength: 3 }),
        }),
      }),
      { selector: ({ name, namespace }) => `${namespace}/${name}`, maxLength: 12, size: "max" },
    )
    .map((all) => all.map(({ name, namespace, spec }) => policy(name, spec, { namespace })));

  test("never depends on the order in which the policies are listed", async () => {
    const orders = policies.chain((all) =>
      fc.tuple(fc.constant(all), fc.shuffledSubarray(all, { minLength: all.length })),
    );
    await fc.assert(
      fc.property(orders, ([all, shuffled]) => {
        const best = bestMatch(all, app);
        expect(bestMatch(shuffled, app)).toBe(best);
        expect(best !== undefined).toBe(all.some((each) => rankOf(each, app) > 0));
        expect(best?.namespace).not.toBe("b");
      }),
    );
  });

  test("preemption ends after one move", async () => {
    await fc.assert(
      fc.property(policies, (all) => {
        for (const holder of all) {
          const next = bestMatch(preemptors(all, holder, app), app);
          if (!next) continue;
          expect(preemptors(all, next, app)).toEqual([]);
          expect(rankOf(next, app)).toBe(3);
          expect(Boolean(holder.namespace) && !next.namespace).toBe(false);
        }
      }),
    );
  });

  test("a cluster policy preempts only where it names the namespace", () => {
    const claimants = [{}, { namespace: "a" }].map((more) =>
      policy("p", { priority: 1, preemption: "Always", ...by({ name: "app", ...more }) }, CLUSTER),
    );
    expect(preemptors(claimants, policy("holder", {}, CLUSTER), app)).toEqual([claimants[1]]);
  });

  test("a policy's keys reach every template that it selects", async () => {
    const reaching = [
      templateKey(deployments, "a", "app"),
      sweepKey(deployments, "a"),
      sweepKey(deployments, undefined),
    ];
    await fc.assert(
      fc.property(policies, (all) => {
        for (const each of all.filter((candidate) => rankOf(candidate, app) > 0)) {
          expect(targetKeys(scope, each).filter((key) => reaching.includes(key))).not.toEqual([]);
        }
      }),
    );
  });
});

test("runs name every template once, in keys that fit a message", async () => {
  const name = fc.oneof(fc.string({ minLength: 1 }), fc.string({ minLength: 253, maxLength: 253 }));
  const templates = fc.array(fc.record({ namespace: fc.constantFrom("a", "a", "a", "b"), name }), {
    maxLength: 200,
    size: "max",
  });
  await fc.assert(
    fc.property(templates, (all) => {
      const keys = runKeys(deployments, all);
      const named = keys
        .map(splitKey)
        .flatMap(([, , namespace, ...names]) => names.map((name) => ({ namespace, name })));
      expect(named).toEqual(all);
      expect(keys.filter((key) => key.length > MAX_KEY_LENGTH)).toEqual([]);
    }),
    { numRuns: 50 },
  );
});

test("selecting a ServiceImport forces propagateDeps", () => {
  const serviceImport = { apiVersion: "multicluster.x-k8s.io/v1alpha1", kind: "ServiceImport" };
  const deps = (selector) => inheritedFrom(policy("p", { resourceSelectors: [selector] })).propagateDeps;
  expect([deps(serviceImport), deps(CONFIG_MAPS)]).toEqual([true, undefined]);
});

describe("settings", () => {
  test.each([
    [{ extraKinds: ["secrets"] }, "expected a built-in kind"],
    [{ extraKinds: [{ apiVersion: "example.com/v1", kind: "Gadget" }] }, "plural"],
    [{ extraKinds: [{ apiVersion: "example.com/v1", kind: "Gadget", plural: "*" }] }, "plural"],
    [{ extraKinds: [{ apiVersion: "work.karmada.io/v1alpha1", kind: "Work", plural: "works" }] }, "never propagated"],
    [{ extraKinds: [{ apiVersion: "apps/v2", kind: "Deployment", plural: "deployments" }] }, "listed twice"],
    [{ skippedNamespaces: ["a)(b"] }, "not a regular expression"],
    [{ lasy: true }, "lasy"],
  ])("%j is refused", (given, message) => {
    expect(settingsSchema.safeParse(given).error.issues[0].message).toContain(message);
  });

  test("parsed settings are plain JSON that parses to the same", () => {
    const parsed = settingsSchema.parse({ extraKinds: ["Secret", { apiVersion: "a.io/v1", kind: "B", plural: "bs" }] });
    expect(settingsSchema.parse(JSON.parse(JSON.stringify(parsed)))).toEqual(parsed);
  });

  test("reserved namespaces stay skipped, and patterns match whole names", () => {
    const own = Scope.of(settingsSchema.parse({ skippedNamespaces: ["a|b"] }));
    const names = ["a", "ab", "karmada-es-edge", "karmada-system", "hubstep", "kube-system"];
    expect(names.filter((name) => own.skips(name))).toEqual(["a", "karmada-es-edge", "karmada-system", "hubstep"]);
    const metadata = { namespace: "kube-system", name: "extension-apiserver-authentication" };
    expect(own.exclusion({ ...CONFIG_MAPS, metadata })).toBeDefined();
  });
});
