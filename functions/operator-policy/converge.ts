import { type Draft, hasStatus, type KubeObject, Namespaces, type Resource } from "../../shared/index.ts";
import { differences, isSubset } from "./compare.ts";
import { fail, pass, REASONS, related } from "./findings.ts";
import { attempt, type Pass } from "./pass.ts";
import { CREATED_BY } from "./resources.ts";

type Specified = KubeObject & { spec?: Record<string, unknown> | undefined };

export interface Wanted {
  metadata: Draft["metadata"] & { name: string };
  spec: Record<string, unknown>;
}

export async function createNamespace({ step, namespace }: Pass): Promise<void> {
  try {
    await step.hub.create(Namespaces, { metadata: { name: namespace } });
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
  }
}

/** Reports an absent object and, if `allowed`, creates it. */
export async function create<T extends Specified>(
  context: Pass,
  resource: Resource<T>,
  { metadata, spec }: Wanted,
  allowed: boolean,
): Promise<T | undefined> {
  const { step, findings, policy } = context;
  const { kind } = resource;
  const missing = fail(`${kind}Missing`, `the ${kind} is missing`);
  const annotations = { ...metadata.annotations, [CREATED_BY]: policy.metadata.uid };
  const write = (): Promise<T> => step.hub.create(resource, { metadata: { ...metadata, annotations }, spec });
  const { result, refusal = "" } = allowed ? await attempt(context, write) : {};
  if (!result) {
    findings.set(kind, { ...missing, message: missing.message + refusal }, [
      related(resource, metadata, false, REASONS.missing),
    ]);
    return undefined;
  }
  findings.repaired(kind, missing);
  findings.recognise(result);
  findings.set(kind, pass(`${kind}Created`, `the ${kind} was created`), [
    related(resource, result, true, REASONS.created),
  ]);
  return result;
}

export function reportMatch({ findings }: Pass, resource: Resource, live: KubeObject): void {
  const { kind } = resource;
  findings.set(kind, pass(`${kind}Matches`, `the ${kind} matches the policy`), [
    related(resource, live, true, REASONS.found),
  ]);
}

/** Compares an object with the policy, and under enforce updates it. A plain match is left to the caller to report. */
export async function converge<T extends Specified>(
  context: Pass,
  resource: Resource<T>,
  wanted: Wanted,
  live: T,
): Promise<{ state: "matches" | "updated" | "differs"; object: T }> {
  const { step, findings, enforce } = context;
  const { kind } = resource;
  findings.recognise(live);
  const changes = differences(wanted.spec, live.spec);
  const marks = (["labels", "annotations"] as const).filter(
    (field) => enforce && !isSubset(wanted.metadata[field], live.metadata[field]),
  );
  const fields = [...Object.keys(changes), ...marks];
  if (fields.length === 0) return { state: "matches", object: live };

  const mismatch = fail(`${kind}Mismatch`, `the ${kind} differs from the policy in ${fields.join(", ")}`);
  const marked = marks.map((field) => [field, { ...live.metadata[field], ...wanted.metadata[field] }]);
  const next = {
    ...live,
    metadata: { ...live.metadata, ...Object.fromEntries(marked) },
    spec: { ...live.spec, ...changes },
  };
  const { result, refusal = "" } = enforce ? await attempt(context, () => step.hub.update(resource, next)) : {};
  // The stored result settles a doubtful difference: the server may have added defaults, or dropped a field.
  const kept = result && isSubset(differences(changes, result.spec), result.spec);
  if (!kept) {
    const cause = result ? ", and the cluster does not store the policy's values" : refusal;
    findings.set(kind, { ...mismatch, message: mismatch.message + cause }, [
      related(resource, live, false, REASONS.mismatch),
    ]);
    return { state: "differs", object: result ?? live };
  }
  if (result.metadata.resourceVersion === live.metadata.resourceVersion) return { state: "matches", object: live };
  findings.repaired(kind, mismatch);
  findings.set(kind, pass(`${kind}Updated`, `the ${kind} was updated`), [
    related(resource, result, true, REASONS.updated),
  ]);
  return { state: "updated", object: result };
}
