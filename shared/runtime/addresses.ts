import type { Selection } from "../hub/paths.ts";
import { selectionQuery } from "../hub/paths.ts";
import type { Metadata } from "../hub/resource.ts";

/** What a request's path names. */
export interface Address {
  apiVersion: string;
  plural: string;
  namespace: string | undefined;
  name: string | undefined;
  subresource: string | undefined;
  query: URLSearchParams;
}

const PATH =
  /^\/(?:api\/([^/?]+)|apis\/([^/?]+\/[^/?]+))(?:\/namespaces\/([^/?]+)(?=\/(?!(?:status|finalize)(?:\?|$))))?\/([^/?]+)(?:\/([^/?]+))?(?:\/([^/?]+))?(?:\?(.*))?$/;

/** The reverse of `resourcePath`. Undefined for discovery and other paths that name no resource. */
export function addressOf(path: string): Address | undefined {
  const [, core, grouped, namespace, plural, name, subresource, query] = PATH.exec(path) ?? [];
  if (!plural) return undefined;
  return {
    apiVersion: core ?? grouped ?? "",
    plural,
    namespace: namespace && decodeURIComponent(namespace),
    name: name && decodeURIComponent(name),
    subresource,
    query: new URLSearchParams(query),
  };
}

type Matcher = (metadata: Pick<Metadata, "name" | "namespace" | "labels">) => boolean;

const TERM = /^(!?)\s*([^\s!=<>(]+)\s*(?:(==?|!=|<|>)\s*(.*)|\s(in|notin)\s*\((.*)\))?$/;

function labelTerm(term: string): Matcher {
  const [, absent, key, operator, value = "", setOperator, set] = TERM.exec(term.trim()) ?? [];
  if (!key) throw new Error(`"${term}" is no label selector`);
  const values = new Set(set?.split(",").map((each) => each.trim()) ?? [value]);
  const negated = Boolean(absent) || operator === "!=" || setOperator === "notin";
  return ({ labels = {} }) => {
    const actual = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (operator === "<") return Number(actual) < Number(value);
    if (operator === ">") return Number(actual) > Number(value);
    return (actual !== undefined && (!(operator ?? setOperator) || values.has(actual))) !== negated;
  };
}

/** Judges objects as the API server would for a query that `selectionQuery` made. */
export function queryMatcher(query: URLSearchParams): Matcher {
  const terms = (query.get("labelSelector")?.match(/(?:[^,(]|\([^)]*\))+/g) ?? []).map(labelTerm);
  const name = query.get("fieldSelector")?.slice("metadata.name=".length).replace(/\\(.)/g, "$1");
  return (metadata) => (name === undefined || name === metadata.name) && terms.every((term) => term(metadata));
}

export function selectionMatcher(selection: Selection): Matcher {
  const matches = queryMatcher(selectionQuery(selection));
  return (metadata) => (selection.namespace ?? metadata.namespace) === metadata.namespace && matches(metadata);
}
