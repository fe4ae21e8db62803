import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";

const example = join(import.meta.dirname, "../../examples/banners");
const read = (name) => readFileSync(join(example, name), "utf8");

test("docs/library.md shows each of the example's files as it is", () => {
  const blocks = read("../../docs/library.md").matchAll(/^`([\w.]+)`:\n\n```\w+\n(.*?)^```$/gms);
  const files = readdirSync(example, { withFileTypes: true }).filter((entry) => entry.isFile());
  expect(Object.fromEntries([...blocks].map(([, name, text]) => [name, text]))).toEqual(
    Object.fromEntries(files.map(({ name }) => [name, read(name)])),
  );
});

test("the example's controller is under 60 lines", () => {
  expect(read("controller.ts").split("\n").length).toBeLessThan(60);
});
