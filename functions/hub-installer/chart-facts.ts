import type { Kind } from "./settings.ts";

/** What a chart's source shows without rendering it. */
export interface ChartFacts {
  /** Kinds that it can produce, whatever condition surrounds them. */
  kinds: Kind[];
  /** The `group/version` and `group/version/Kind` that it may ask `.Capabilities` about. */
  apis: string[];
  usesKubeVersion: boolean;
  /** Whether two renders of the same values may differ. */
  random: boolean;
}

/** Ends a document, a named template, or a file in a packed subchart. */
const BOUNDARY = /^---|\{\{-?\s*define\s|\0+/m;
const API_VERSION_LINE = /^apiVersion: *["']?((?:[a-z0-9.-]+\/)?v\d\w*)["']?\s*(?:#.*)?$/gm;
const KIND_LINE = /^kind: *["']?([A-Z][A-Za-z0-9]*)["']?\s*(?:#.*)?$/gm;
const API_LITERAL = /"([a-z0-9][a-z0-9.-]*\/v\d[a-z0-9]*(?:\/[A-Z]\w*)?)"/g;
const GENERATOR =
  /\b(rand(Alpha|AlphaNum|Ascii|Bytes|Int|Numeric)|gen(CA|PrivateKey|SelfSignedCert|SignedCert)\w*|uuidv4|htpasswd|bcrypt|encryptAES)\b|[{(|]-?\s*now\b/;

function captures(text: string, pattern: RegExp): string[] {
  return Array.from(text.matchAll(pattern), ([, found = ""]) => found);
}

function kindsIn(document: string): Kind[] {
  if (/helm\.sh\/hook["']?: *["']?test/.test(document)) return [];
  const apiVersions = captures(document, API_VERSION_LINE);
  return captures(document, KIND_LINE)
    .filter((kind) => kind !== "List")
    .flatMap((kind) => apiVersions.map((apiVersion) => ({ apiVersion, kind })));
}

export function chartFacts(sources: readonly string[]): ChartFacts {
  const text = sources.join("\0");
  return {
    kinds: text.split(BOUNDARY).flatMap(kindsIn),
    apis: text.includes("APIVersions") ? [...new Set(captures(text, API_LITERAL))].sort() : [],
    usesKubeVersion: /kubeVersion/i.test(text),
    random: GENERATOR.test(text),
  };
}
