import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join, relative } from "node:path";
import { buildSync } from "esbuild";
import * as z from "zod";

const versions = z.record(z.string(), z.string()).default({});
const manifestSchema = z.object({ dependencies: versions, peerDependencies: versions, devDependencies: versions });

const NOT_FOR_USERS = /(^|\/)(test|bench|emulation)\/|\.test\.|\.map$/;

export function readManifest(directory: string): z.infer<typeof manifestSchema> {
  return manifestSchema.parse(JSON.parse(readFileSync(join(directory, "package.json"), "utf8")));
}

/** The packages that these modules and their relative imports load, at once or later. */
function importedPackages(entryPoints: string[]): Set<string> {
  const { metafile } = buildSync({
    entryPoints,
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    splitting: true,
    outdir: "unwritten",
    write: false,
    metafile: true,
  });
  const paths = Object.values(metafile.inputs).flatMap(({ imports }) =>
    imports.filter(({ external }) => external).map(({ path }) => path),
  );
  const bare = paths.filter((path) => !isBuiltin(path) && !path.startsWith("."));
  return new Set(bare.map((path) => path.split("/", path.startsWith("@") ? 2 : 1).join("/")));
}

/** What is wrong with an installed package: files that users do not need, local paths, and wrong dependencies. */
export function packageFaults(directory: string, localPaths: readonly string[]): string[] {
  const files = readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => relative(directory, join(parentPath, name)))
    .filter((file) => !file.startsWith("node_modules/"));
  const { dependencies, peerDependencies } = readManifest(directory);
  const declared = new Set(Object.keys({ ...dependencies, ...peerDependencies }));
  const used = importedPackages(files.filter((file) => file.endsWith(".js")).map((file) => join(directory, file)));
  return [
    ...files.filter((file) => NOT_FOR_USERS.test(file)).map((file) => `${file} is not for users`),
    ...files.flatMap((file) => {
      const text = readFileSync(join(directory, file), "utf8");
      return localPaths.filter((path) => text.includes(`${path}/`)).map((path) => `${file} names ${path}`);
    }),
    ...[...used.difference(declared)].map((name) => `${name} is imported, but is no dependency`),
    ...[...declared.difference(used)]
      .filter((name) => !name.startsWith("@types/"))
      .map((name) => `${name} is a dependency, but nothing imports it`),
  ];
}
