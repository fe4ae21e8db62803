import { canonicalJson, escapeAll, type KubeObject, sha256 } from "../../shared/index.ts";

/** JSON as Go's encoder writes it: sorted keys, and the characters that matter to HTML escaped. */
export function goJson(value: unknown): string {
  return escapeAll(canonicalJson(value), /[<>&\u2028\u2029]/g);
}

/** The hash that upstream gives a config, byte for byte. A different one would restart every agent at takeover. */
export function specHash(object: KubeObject): string {
  return sha256(goJson({ ...object, apiVersion: undefined, kind: undefined, metadata: undefined, status: undefined }));
}
