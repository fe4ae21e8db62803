import * as z from "zod";
import { InputError } from "../shared/errors.ts";
import { errorFor, parseStatus } from "../shared/hub/errors.ts";
import { isAddressable } from "../shared/hub/paths.ts";
import { defineResource, type Resource, resourceName } from "../shared/hub/resource.ts";
import type { Transport } from "../shared/hub/transport.ts";
import type { Target } from "../shared/runtime/pauses.ts";

const ACCEPT = ["v2", "v2beta1"]
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join(",");

const resourceSchema = z.object({
  resource: z.string(),
  responseKind: z.object({ kind: z.string() }).nullish(),
  scope: z.string(),
  shortNames: z.array(z.string()).default([]),
});
const groupsSchema = z.object({
  items: z.array(
    z.object({
      metadata: z.object({ name: z.string().default("") }),
      versions: z.array(z.object({ version: z.string(), resources: z.array(resourceSchema).default([]) })).default([]),
    }),
  ),
});

/** The resources that go by this word, as kubectl reads it: a kind, plural or short name, with or without a group. */
async function resourcesCalled(transport: Transport, word: string): Promise<Resource[]> {
  const lists = ["/api", "/apis"].map(async (path) => {
    const { status, body } = await transport({ method: "GET", path, accept: ACCEPT });
    if (status !== 200) throw errorFor("discover the hub's kinds", status, parseStatus(body));
    const groups = groupsSchema.safeParse(JSON.parse(body)).data;
    if (!groups)
      throw new InputError("cannot look up kinds: the hub lacks the aggregated discovery of Kubernetes 1.27");
    return groups.items;
  });
  const found = new Map<string, Resource>();
  for (const { metadata, versions } of (await Promise.all(lists)).flat()) {
    const group = metadata.name;
    for (const { version, resources } of versions) {
      for (const { resource: plural, responseKind, scope, shortNames } of resources) {
        const kind = responseKind?.kind ?? "";
        const names = [kind.toLowerCase(), plural, ...shortNames].flatMap((name) => [name, `${name}.${group}`]);
        const resource = defineResource({
          group,
          versions: [version],
          kind,
          plural,
          namespaced: scope === "Namespaced",
        });
        if (names.includes(word) && !found.has(resourceName(resource))) found.set(resourceName(resource), resource);
      }
    }
  }
  return [...found.values()];
}

export interface TargetOptions {
  namespace?: string | undefined;
  /** Settles a word that several groups use. */
  prefer?(resource: Resource): boolean;
}

/** The object that `KIND/NAME` means on this hub. It need not exist. */
export async function findTarget(
  transport: Transport,
  argument: string,
  { namespace, prefer = () => false }: TargetOptions,
): Promise<{ target: Target; resource: Resource }> {
  const [word = "", name, extra] = argument.split("/");
  if (!word || !isAddressable(name) || extra !== undefined) {
    throw new InputError(
      `"${argument}" is not KIND/NAME, such as clustermanagementaddon/log-shipper. A namespace goes in -n`,
    );
  }
  const all = await resourcesCalled(transport, word.toLowerCase());
  const choices = [all.filter(prefer), all.filter(({ group }) => group === ""), all].find(({ length }) => length > 0);
  const [resource, another] = choices ?? [];
  if (!resource) throw new InputError(`the hub has no kind "${word}"`);
  if (another) throw new InputError(`"${word}" is ambiguous: use ${all.map(resourceName).join(" or ")}`);
  const { group, kind, namespaced } = resource;
  if (namespaced && !isAddressable(namespace)) throw new InputError(`each ${kind} is in a namespace: give it with -n`);
  return { resource, target: { group, kind, namespace: namespaced ? namespace : undefined, name } };
}
