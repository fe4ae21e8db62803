import { crc32 } from "node:zlib";
import { joinKey, type ObjectName } from "../../shared/index.ts";
import { type Kind, kindId } from "./kinds.ts";
import type { Policy } from "./policy.ts";
import type { Scope } from "./settings.ts";

/** Finds claims on kinds that no policy selects, and that are therefore not watched. */
export const STRAYS_KEY = "strays";

/** A run of templates is about this long, and at most twice as long. */
const RUN_LENGTH = 24;
/** Leaves room for a kind, a namespace and one more name within the longest key. */
const RUN_CHARACTERS = 1000;
/** No object has a longer name, and no key has room for one. */
const LONGEST_NAME = 512;

export function policyKey({ namespace = "", name }: ObjectName): string {
  return joinKey("policy", namespace, name);
}

function keyPart({ group, kind }: Kind): string {
  return group ? `${kind}.${group}` : kind;
}

export function kindNamed(scope: Scope, part: string | undefined): Kind | undefined {
  return scope.kinds.values().find((kind) => keyPart(kind) === part);
}

/** One or more templates of one kind and namespace. */
export function templateKey(kind: Kind, namespace: string | undefined, ...names: readonly string[]): string {
  return joinKey("template", keyPart(kind), namespace ?? "", ...names);
}

/** Every template of a kind, in a namespace or in all. `after` is the token of a later page. */
export function sweepKey(kind: Kind, namespace: string | undefined, after?: string): string {
  return joinKey("sweep", keyPart(kind), namespace ?? "", ...(after ? [after] : []));
}

/** The policies that depend on an override, a priority class or, given neither, the interpreters. */
export function dependentsKey(on: "override" | "priority" | "interpreter", object?: ObjectName): string {
  return joinKey("dependents", on, object?.namespace ?? "", object?.name ?? "");
}

/**
 * Keys for runs of templates. A run ends at a name with a certain hash, so two sweeps that overlap make mostly the same
 * keys, and the queue has them take turns instead of racing.
 */
export function runKeys(kind: Kind, templates: readonly ObjectName[]): string[] {
  const keys: string[] = [];
  let names: string[] = [];
  let characters = 0;
  templates.forEach(({ name, namespace }, index) => {
    names.push(name);
    characters += name.length + 1;
    const next = templates[index + 1];
    const full = names.length >= 2 * RUN_LENGTH || characters > RUN_CHARACTERS;
    if (next && next.namespace === namespace && !full && crc32(name) % RUN_LENGTH !== 0) return;
    keys.push(templateKey(kind, namespace, ...names));
    [names, characters] = [[], 0];
  });
  return keys;
}

/**
 * The keys that reach every template that a policy could select or hold. They do not name the policy, so the events
 * of many policies merge, and no two policies' steps compete for a template.
 */
export function targetKeys(scope: Scope, { selectors, namespace: home }: Policy): string[] {
  const keys = selectors.flatMap(({ name = "", namespace: named, ...selector }) => {
    const kind = scope.kinds.get(kindId(selector));
    const namespace = home ?? named;
    if (!kind || (namespace && (!kind.namespaced || namespace.length > 63)) || name.length > LONGEST_NAME) return [];
    return name && (namespace || !kind.namespaced) ? templateKey(kind, namespace, name) : sweepKey(kind, namespace);
  });
  return [...new Set(keys)];
}
