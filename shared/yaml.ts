import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  parseAllDocuments,
  visit,
} from "yaml";
import type * as z from "zod";
import { InputError, messageOf } from "./errors.ts";

/** Files past these are refused. `aliases` also bounds how far aliases of aliases may multiply. */
export const YAML_LIMITS = { bytes: 1_048_576, aliases: 1000, depth: 64, tokens: 100_000 } as const;

const MOST_ISSUES = 5;

type Path = readonly PropertyKey[];
type Refuse = (node: unknown, cause: string) => never;

/** Parsed data that remembers where each field came from. */
export interface Source {
  value: unknown;
  /** `file:line: field`, to start a message. A field that is absent gets the line of its nearest parent. */
  where(path: Path): string;
}

async function readText(file: string): Promise<string> {
  try {
    const bytes = await buffer(createReadStream(file, { end: YAML_LIMITS.bytes }));
    if (bytes.length > YAML_LIMITS.bytes) throw new Error(`it is larger than ${YAML_LIMITS.bytes} bytes`);
    // YAML takes a lone CR for a line break. The parser does not, and would read such a file as one comment.
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch (error) {
    throw new InputError(`cannot read ${file}: ${messageOf(error)}`);
  }
}

/** The parser keeps several objects for every token, so they are counted before it starts. */
function checkTokens(file: string, text: string): string {
  const { done } = new Lexer().lex(text).drop(YAML_LIMITS.tokens).next();
  if (done) return text;
  throw new InputError(`cannot read ${file}: it has more than ${YAML_LIMITS.tokens} YAML tokens`);
}

/** Finds repeated keys too, because the parser's own check takes quadratic time. */
function checkShape(document: Document, refuse: Refuse): void {
  let aliases = 0;
  visit(document, {
    Collection(_key, node, ancestors) {
      const depth = ancestors.filter(isNode).length;
      if (depth >= YAML_LIMITS.depth) refuse(node, `nested more than ${YAML_LIMITS.depth} levels deep`);
      const seen = new Set<string>();
      for (const { key } of isMap(node) ? node.items : []) {
        if (!isScalar(key)) refuse(key, "a key must be plain text");
        if (seen.has(String(key.value))) refuse(key, `${String(key.value)} is given twice`);
        seen.add(String(key.value));
      }
    },
    Alias(_key, node, ancestors) {
      if (++aliases > YAML_LIMITS.aliases) refuse(node, `more than ${YAML_LIMITS.aliases} aliases`);
      if (ancestors.some((each) => isNode(each) && !isAlias(each) && each.anchor === node.source)) {
        refuse(node, `the alias *${node.source} contains itself`);
      }
    },
  });
}

/** The deepest node on the way to a field: its key, in a map. */
function nodeAt(document: Document | undefined, path: Path): unknown {
  let found: unknown = document?.contents;
  let node = found;
  for (const step of path) {
    if (document && isAlias(node)) node = node.resolve(document);
    const pair = isMap(node) ? node.items.find(({ key }) => String(key) === String(step)) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    found = pair?.key ?? node ?? found;
  }
  return found;
}

/** Reads a UTF-8 file of one YAML document. Empty documents are ignored, and an empty file is an empty map. */
export async function openYamlFile(file: string): Promise<Source> {
  const lineCounter = new LineCounter();
  const at = (offset = 0): string => `${file}:${Math.max(1, lineCounter.linePos(offset).line)}`;
  const place = (node: unknown): string => at(isNode(node) ? node.range?.[0] : 0);
  const refuse: Refuse = (node, cause) => {
    throw new InputError(`${place(node)}: ${cause}`);
  };
  const options = { lineCounter, merge: true, prettyErrors: false, uniqueKeys: false };
  const documents = parseAllDocuments(checkTokens(file, await readText(file)), options);
  const [fault] = documents.flatMap(({ errors, warnings }) => [...errors, ...warnings]);
  if (fault) {
    const deep = fault.code === "RESOURCE_EXHAUSTION";
    throw new InputError(
      `${at(fault.pos[0])}: ${deep ? `nested more than ${YAML_LIMITS.depth} levels deep` : fault.message}`,
    );
  }
  const [document, second] = documents.filter(
    ({ contents }) => contents && !(isScalar(contents) && contents.value === null),
  );
  if (second) refuse(second.contents, "a second document, where only one is expected");
  if (document) checkShape(document, refuse);
  const where = (path: Path): string => [place(nodeAt(document, path)), fieldName(path)].filter(Boolean).join(": ");
  try {
    return { value: document?.toJS({ maxAliasCount: YAML_LIMITS.aliases + 1 }) ?? {}, where };
  } catch (error) {
    throw new InputError(`${file}: ${messageOf(error)}`);
  }
}

export function fieldName(path: Path): string {
  return path.map(String).join(".");
}

/** Checks a source's data against a schema. The error is one line, which quotes no values. */
export function checkSource<T>({ value, where }: Source, schema: z.ZodType<T>): T {
  const result = schema.safeParse(value, {
    error: ({ code, input }) => (code === "invalid_type" && input === undefined ? "required" : undefined),
  });
  if (result.success) return result.data;
  const unknown = result.error.issues.flatMap((issue) =>
    issue.code === "unrecognized_keys"
      ? issue.keys.map((key) => ({ path: [...issue.path, key], message: "unknown field" }))
      : [],
  );
  // A misspelt key comes first, since it explains why the right one is missing.
  const issues = [...unknown, ...result.error.issues.filter(({ code }) => code !== "unrecognized_keys")];
  throw new InputError(
    issues
      .slice(0, MOST_ISSUES)
      .map(({ path, message }) => `${where(path)}: ${message}`)
      .join("; "),
  );
}

/** Reads and checks a YAML file. Throws an `InputError` that names the file, line and field of each mistake. */
export async function readYamlFile<T>(file: string, schema: z.ZodType<T>): Promise<T> {
  return checkSource(await openYamlFile(file), schema);
}
