import * as fc from "fast-check";
import { expect, test } from "vitest";
import { BOUND, fingerprintOf, storedFingerprint, unedited } from "../../../functions/propagation/fingerprint.ts";
import { sameJson } from "../../../shared/index.ts";
import { CONFIG_MAPS } from "./support.ts";

fc.configureGlobal({ seed: 5, numRuns: 200 });

const of = (more = {}, metadata = {}) =>
  fingerprintOf(
    { ...CONFIG_MAPS, metadata: { name: "a", uid: "1", ...metadata }, data: { a: "1" }, ...more },
    undefined,
  );
const stored = (text) => storedFingerprint({ annotations: { [BOUND]: text } }, BOUND);

test("version 1 keeps its meaning, or an upgrade would take every template for edited", () => {
  expect(
    of({}, { generation: 2, labels: { a: "b" }, creationTimestamp: "2027-01-01T00:00:00Z" }),
  ).toMatchInlineSnapshot(`
    {
      "content": "cb8270e9887d7e76f4792748aa2dcf2b",
      "edited": 1798761600000,
      "generation": 2,
      "metadata": "45cbaad503e14c27a5e916ba2f7cf1cf",
      "shipped": "1689ad2224d2ebff83bcff4629948598",
      "v": 1,
    }
  `);
});

test("what Karmada, the hub and hubstep write is no edit", async () => {
  const keys = fc.constantFrom("a.karmada.io/b", "hubstep.io/held", "propagationpolicy.karmada.io/name");
  const map = fc.dictionary(keys, fc.string());
  const metadata = fc.record({
    labels: map,
    annotations: map,
    generation: fc.nat(),
    resourceVersion: fc.string(),
    managedFields: fc.jsonValue(),
  });
  await fc.assert(fc.property(metadata, fc.jsonValue(), (theirs, status) => unedited(of(), of({ status }, theirs))));
});

test("members get Karmada's labels, so those count as something to ship", () => {
  expect(of({}, { labels: { "a.karmada.io/b": "c" } }).shipped).not.toBe(of().shipped);
  expect(of({ status: {} }, { resourceVersion: "9", labels: { "hubstep.io/a": "b" } }).shipped).toBe(of().shipped);
});

test("content has the same fingerprint exactly when it is the same", async () => {
  const data = fc.dictionary(fc.constantFrom("a", "b", "__proto__"), fc.constantFrom("", "1", 1, [], null));
  await fc.assert(fc.property(data, data, (a, b) => unedited(of({ data: a }), of({ data: b })) === sameJson(a, b)));
});

test("a stored fingerprint reads back, and anything else counts as none", async () => {
  expect(stored(JSON.stringify(of()))).toEqual(of());
  expect(stored(JSON.stringify({ ...of(), v: 2 }))).toBeUndefined();
  await fc.assert(fc.property(fc.oneof(fc.string(), fc.json()), (text) => stored(text) === undefined));
});
