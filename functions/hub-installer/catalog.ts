import { hash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { gunzipSync } from "node:zlib";
import { CORE_SCHEMA, load, mergeTag } from "js-yaml";
import * as z from "zod";
import { describeObject, InputError, messageOf, readYamlFile, sha256 } from "../../shared/index.ts";
import { type ChartFacts, chartFacts } from "./chart-facts.ts";
import { CLUSTER_ROLE, CRD, groupKind, type Manifest, parseManifests } from "./manifests.ts";

const MAX_COMPONENTS = 100;
const MAX_FILE_BYTES = 32 * 2 ** 20;

function label(longest: number): z.ZodString {
  const message = "must be lowercase letters, digits and hyphens";
  return z
    .string()
    .regex(/^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/, message)
    .max(longest);
}

const componentSchema = z.strictObject({
  // Helm's limit on the name of a release.
  name: label(53),
  enabled: z.boolean(),
  namespaces: z.array(label(63)).default([]),
});

const catalogSchema = z.strictObject({
  version: z
    .string({
      error: ({ input }) => (typeof input === "number" ? "must be text: put the number in quotes" : undefined),
    })
    .regex(/^[A-Za-z0-9]+([.+-][A-Za-z0-9]+)*$/, "must be a version, such as 1.2.0")
    .max(63),
  components: z
    .array(componentSchema)
    .max(MAX_COMPONENTS)
    .superRefine((components, context) => {
      for (const [index, { name }] of components.entries()) {
        if (components.findIndex((other) => other.name === name) === index) continue;
        context.addIssue({ code: "custom", path: [index, "name"], message: `${name} is listed twice` });
      }
    }),
});

export interface Component extends z.infer<typeof componentSchema>, ChartFacts {
  directory: string;
  digest: string;
}

/** A folder of plain manifests of one kind. It is parsed on demand, since CRDs run to megabytes. */
export interface Folder {
  digest: string;
  read(): Manifest[];
}

export interface Catalog {
  version: string;
  digest: string;
  components: Component[];
  crds: Folder;
  roles: Folder;
}

interface File {
  path: string;
  bytes: Buffer;
}

function filesUnder(path: string): File[] {
  const stats = statSync(path);
  if (!stats.isDirectory()) {
    if (stats.size > MAX_FILE_BYTES) throw new InputError(`${path} is larger than 32 MiB`);
    return [{ path, bytes: readFileSync(path) }];
  }
  const names = readdirSync(path).filter((name) => name !== ".git");
  return names.sort().flatMap((name) => filesUnder(join(path, name)));
}

function digestOf(directory: string, files: readonly File[]): string {
  return sha256(JSON.stringify(files.map(({ path, bytes }) => [relative(directory, path), hash("sha256", bytes)])));
}

function textOf({ path, bytes }: File): string {
  return new TextDecoder().decode(
    path.endsWith(".tgz") ? gunzipSync(bytes, { maxOutputLength: MAX_FILE_BYTES }) : bytes,
  );
}

function readComponent(root: string, listed: z.infer<typeof componentSchema>): Component {
  const directory = join(root, "charts", listed.name);
  const chartFile = join(directory, "Chart.yaml");
  if (!existsSync(chartFile)) throw new InputError(`component ${listed.name} has no chart: ${chartFile} is missing`);
  const files = filesUnder(directory);
  const sources = files.filter(({ path }) => /(^|\/)(templates\/|Chart\.yaml$)|\.tgz$/.test(relative(directory, path)));
  return { ...listed, ...chartFacts(sources.map(textOf)), directory, digest: digestOf(directory, files) };
}

function manifestFiles(directory: string): File[] {
  return existsSync(directory) ? filesUnder(directory).filter(({ path }) => /\.(ya?ml|json)$/i.test(path)) : [];
}

function readFolder(directory: string, wanted: string): Folder {
  const files = manifestFiles(directory);
  function read(): Manifest[] {
    const origins = new Map<string, string>();
    return files.flatMap((file) =>
      parseManifests(textOf(file), file.path).map((manifest) => {
        const problem = `${file.path}: ${describeObject(manifest)}`;
        const twin = origins.get(manifest.metadata.name);
        if (groupKind(manifest) !== wanted) throw new InputError(`${problem} is not a ${wanted}`);
        if (twin) throw new InputError(`${problem} is also in ${twin}`);
        origins.set(manifest.metadata.name, file.path);
        return manifest;
      }),
    );
  }
  return { digest: digestOf(directory, files), read };
}

export async function readCatalog(root: string): Promise<Catalog> {
  const { version, components: listed } = await readYamlFile(join(root, "catalog.yaml"), catalogSchema);
  try {
    const components = listed.map((component) => readComponent(root, component));
    const crds = readFolder(join(root, "crds"), CRD);
    const roles = readFolder(join(root, "roles"), CLUSTER_ROLE);
    const digest = sha256(JSON.stringify([version, listed, [...components, crds, roles].map((each) => each.digest)]));
    return { version, digest, components, crds, roles };
  } catch (error) {
    throw error instanceof InputError
      ? error
      : new InputError(`cannot read the catalogue ${root}: ${messageOf(error)}`);
  }
}

/** What `readCatalog` reads of a catalogue that it has accepted. Anything else in the folder may be private. */
export function catalogPaths(root: string): string[] {
  const text = readFileSync(join(root, "catalog.yaml"), "utf8");
  const { components } = catalogSchema.parse(load(text, { schema: CORE_SCHEMA.withTags(mergeTag) }));
  const manifests = ["crds", "roles"].flatMap((folder) => manifestFiles(join(root, folder)));
  return [
    "catalog.yaml",
    ...components.map(({ name }) => join("charts", name)),
    ...manifests.map(({ path }) => relative(root, path)),
  ];
}

let latest: { id: string; catalog: Catalog } | undefined;

/** The catalogue that start-up checked, read once for each process. */
export async function loadCatalog(root: string, digest: string | undefined): Promise<Catalog> {
  const id = JSON.stringify([root, digest]);
  const loaded = latest?.id === id ? latest : { id, catalog: await readCatalog(root) };
  latest = loaded;
  return loaded.catalog;
}
