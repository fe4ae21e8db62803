import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { BUILT_IN } from "../../functions/controllers.ts";
import { loadConfig } from "../../infra/config.ts";

const scratch = mkdtempSync(join(tmpdir(), "hubstep-declaration-"));
afterAll(() => rmSync(scratch, { recursive: true }));
let count = 0;

/** Loads a sound controller with these fields written over it. */
function load(fields) {
  const module = join(scratch, `${count++}.mjs`);
  const widgets = JSON.stringify(join(import.meta.dirname, "../support/widgets.ts"));
  const text = `import { widgetController } from ${widgets};
    export default { ...widgetController().controller, ${fields} };`;
  writeFileSync(module, text);
  return loadConfig({ modules: [module] });
}

test.each([
  ["settings: undefined", /\d\.mjs: settings: expected a zod schema/],
  ["watches: []", /\d\.mjs: watches: expected a function/],
  ["name: undefined", /\d\.mjs: name: required/],
  ['name: "My Widgets"', /\d\.mjs: controller name "My Widgets" must be/],
])("a declaration with %s is refused by file and field", (fields, message) =>
  expect(load(fields)).rejects.toThrow(message),
);

test.each(["/a/", "new Date()", "new Set()", "Infinity", "() => 1", "1n"])(
  "a setting of %s is refused, since it would not reach a function",
  (value) =>
    expect(load(`prepare: async () => ({ rules: [{ match: ${value} }] })`)).rejects.toThrow(
      "controllers.widgets.rules.0.match: the controller's schema must give plain JSON here",
    ),
);

test("plain settings load, the built-in controllers' among them", async () => {
  const { controllers } = await load('prepare: async () => ({ a: [0, "", false, null, {}], b: undefined })');
  expect(controllers[0].settings).toEqual({ a: [0, "", false, null, {}] });
  const only = Object.keys(BUILT_IN);
  const overrides = { "hub-installer": { catalog: join(import.meta.dirname, "../../examples/catalog") } };
  expect((await loadConfig({ only, overrides })).controllers).toHaveLength(only.length);
});
