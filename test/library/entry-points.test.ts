import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, test } from "vitest";

const root = join(import.meta.dirname, "../..");

const RECORDER = `
  import { registerHooks } from "node:module";
  const urls = [];
  registerHooks({ load: (url, context, next) => (urls.push(url), next(url, context)) });
  process.on("exit", () => console.log("\\n" + JSON.stringify(urls)));`;

/** The packages and the files of ours that Node loads. */
function loadedBy(...args) {
  const flags = ["--conditions=hubstep-source", "--import", `data:text/javascript,${encodeURIComponent(RECORDER)}`];
  const output = execFileSync(process.execPath, [...flags, ...args], { cwd: root, encoding: "utf8" });
  const urls = JSON.parse(output.trim().split("\n").at(-1)).filter((url) => url.startsWith("file:"));
  const names = urls.map((url) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(url)?.[1]);
  return { packages: [...new Set(names.filter(Boolean))].sort(), files: urls.filter((_, index) => !names[index]) };
}

const importing = (name) => loadedBy("--input-type=module", "--eval", `import "${name}"`);

describe("entry points", () => {
  test("hubstep loads neither the CDK, the emulator nor an AWS client", () => {
    const { packages, files } = importing("hubstep");
    expect(packages).toEqual(["yaml", "zod"]);
    expect(files.filter((url) => !url.startsWith(new URL("../../shared/", import.meta.url).href))).toEqual([]);
  });

  test("hubstep/cdk loads the CDK, and not the emulator", () => {
    const { packages } = importing("hubstep/cdk");
    expect(packages).toContain("aws-cdk-lib");
    expect(packages).not.toContain("fauxqs");
  });

  test("hubstep/testing loads the emulator, and not the CDK", () => {
    const { packages } = importing("hubstep/testing");
    expect(packages).toContain("fauxqs");
    expect(packages).not.toContain("aws-cdk-lib");
  });

  test("--help loads only the parser of flags", () => {
    expect(loadedBy("cli/main.ts", "--help").packages).toEqual(["commander"]);
  });
});
