import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { stringify } from "yaml";
import * as z from "zod";
import { InputError, readYamlFile, YAML_LIMITS } from "../../shared/index.ts";

const directory = mkdtempSync(join(tmpdir(), "hubstep-yaml-"));
afterAll(() => rmSync(directory, { recursive: true }));
const file = join(directory, "a.yaml");
const schema = z.strictObject({ name: z.string(), parts: z.array(z.strictObject({ size: z.number() })).default([]) });

function read(text, against = schema) {
  writeFileSync(file, text);
  return readYamlFile(file, against);
}

const clean = "name: a\nparts:\n  - size: 1\n";

test.each([
  ["CRLF", clean.replaceAll("\n", "\r\n")],
  ["CR alone", `# top\n${clean}`.replaceAll("\n", "\r")],
  ["a BOM", `\ufeff${clean}`],
  ["comments", `# top\n${clean}  # end\n\n\n`],
  ["empty documents", `---\n# nothing\n---\n${clean}---\n`],
  ["a merge key", "<<: { name: a }\nparts: [{ size: 1 }]"],
])("a file with %s reads as a clean one", async (_what, text) => {
  expect(await read(text)).toEqual({ name: "a", parts: [{ size: 1 }] });
});

const laughs = [..."bcdefghi"].map((name, i) => `${name}: &${name} [${`*${"abcdefgh"[i]},`.repeat(9)}]`).join("\n");

test.each([
  ["a wrong type", `${clean}  - size: big\n`, "a.yaml:4: parts.1.size: Invalid input: expected number"],
  ["a misspelt key", "\r\n# c\r\nnmae: a\r\n", "a.yaml:3: nmae: unknown field; "],
  ["a missing field", `${clean}  - {}\n`, "a.yaml:4: parts.1.size: required"],
  ["an empty file", "", "a.yaml:1: name: required"],
  ["a repeated key", `${clean}name: b\n`, "a.yaml:4: name is given twice"],
  ["a tab", "parts:\n\t- size: 1\n", "a.yaml:2: Tabs are not allowed"],
  ["an unknown tag", "name: !Ref a\n", "a.yaml:1: Unresolved tag"],
  ["two documents", `${clean}---\nname: b\n`, "a.yaml:5: a second document"],
  ["UTF-16", Buffer.from(`\ufeff${clean}`, "utf16le"), "not valid for encoding utf-8"],
  ["too many bytes", "#".repeat(YAML_LIMITS.bytes + 1), "larger than 1048576 bytes"],
  ["too many tokens", `[${"1,".repeat(60_000)}]`, "more than 100000 YAML tokens"],
  ["deep nesting", `${"[".repeat(65)}${"]".repeat(65)}`, "a.yaml:1: nested more than 64"],
  ["very deep nesting", `${"[".repeat(20_000)}${"]".repeat(20_000)}`, "a.yaml:1: nested more than 64"],
  ["too many aliases", `a: &a 1\nb: [${"*a,".repeat(1001)}]`, "a.yaml:2: more than 1000 aliases"],
  ["aliases that multiply", `a: &a [1]\n${laughs}`, "Excessive alias count"],
  ["a circular alias", "a: &a [*a]", "a.yaml:1: the alias *a contains itself"],
])("%s is refused with its place and cause", async (_what, text, message) => {
  const error = await read(text).catch((error) => error);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(message);
});

test("a file at the limits is read", async () => {
  expect(await read(`${"[".repeat(64)}${"]".repeat(64)}`, z.array(z.unknown()))).toHaveLength(1);
  expect((await read(`a: &a 1\nb: [${"*a,".repeat(1000)}]`, z.looseObject({}))).b).toHaveLength(1000);
});

test("any map of text survives", async () => {
  const maps = fc.dictionary(fc.stringMatching(/^[a-z]{1,8}$/), fc.string(), { noNullPrototype: true });
  const survives = async (map) => void expect(await read(stringify(map), z.unknown())).toEqual(map);
  await fc.assert(fc.asyncProperty(maps, survives), { seed: 1, numRuns: 50 });
});
