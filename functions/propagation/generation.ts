import type { KubeObject } from "../../shared/index.ts";
import type { Verdict } from "./activation.ts";
import type { Entries } from "./claims.ts";
import { BOUND, type Fingerprint, HELD, storedFingerprint, unedited } from "./fingerprint.ts";

/**
 * Keeps a stored fingerprint at its template's generation, by which a new default is told from an edit. A Deployment's
 * generation also moves when its annotations change, so our own claim would otherwise pass for an edit.
 */

function countsAnnotations({ apiVersion, kind }: KubeObject): boolean {
  return apiVersion === "apps/v1" && kind === "Deployment";
}

/** The `held` annotation to write along with `others`, at the generation that this write will leave. */
export function heldMark(
  template: KubeObject,
  fingerprint: Fingerprint,
  verdict: Verdict,
  others: Entries,
): string | undefined {
  const { annotations = {}, generation } = template.metadata;
  const fresh = verdict.store === HELD;
  if (!fresh && !verdict.keepHeld) return undefined;
  const held = fresh ? fingerprint : storedFingerprint(template.metadata, HELD);
  if (!held || generation === undefined || !countsAnnotations(template)) {
    return fresh ? JSON.stringify(fingerprint) : annotations[HELD];
  }
  const wanted = { ...others, [HELD]: JSON.stringify({ ...held, generation }) };
  const moves = Object.entries(wanted).some(([key, value]) => annotations[key] !== value);
  return JSON.stringify({ ...held, generation: generation + Number(moves) });
}

/** The `bound` annotation at the claimed template's generation, if it is behind and nothing was edited. */
export function boundMark(
  binding: KubeObject,
  fingerprint: Fingerprint,
  { metadata: { generation } }: KubeObject,
): Entries {
  const bound = storedFingerprint(binding.metadata, BOUND);
  const behind = unedited(fingerprint, bound) && bound?.generation !== generation;
  return behind ? { [BOUND]: JSON.stringify({ ...bound, generation }) } : {};
}
