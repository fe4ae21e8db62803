import type { Metadata } from "../../shared/index.ts";

/** Names a policy. A ClusterPropagationPolicy has no namespace. */
export interface Claim {
  id: string;
  namespace: string | undefined;
  name: string;
}

const PP = "propagationpolicy.karmada.io/";
const CPP = "clusterpropagationpolicy.karmada.io/";

export const ID_LABELS = [`${PP}permanent-id`, `${CPP}permanent-id`] as const;
const ANNOTATIONS = [`${PP}namespace`, `${PP}name`, `${CPP}name`] as const;

/** The label that holds the ID of a policy in this namespace, or in none. */
export function idLabel(namespace: string | undefined): string {
  return ID_LABELS[namespace ? 0 : 1];
}

/** The complete claims on a template or binding, a PropagationPolicy's first. */
export function claimsOn({ labels = {}, annotations = {} }: Metadata): Claim[] {
  const [id, clusterId] = ID_LABELS.map((key) => labels[key]);
  const [namespace, name, clusterName] = ANNOTATIONS.map((key) => annotations[key]);
  return [
    ...(id && namespace && name ? [{ id, namespace, name }] : []),
    ...(clusterId && clusterName ? [{ id: clusterId, namespace: undefined, name: clusterName }] : []),
  ];
}

export function sameClaim(a: Claim, b: Claim | undefined): boolean {
  return a.id === b?.id && a.name === b.name && a.namespace === b.namespace;
}

/** Wanted values of labels or annotations. Undefined means absent. */
export type Entries = Record<string, string | undefined>;

export interface Marks {
  labels: Entries;
  annotations: Entries;
}

/** Every claim key, set so that the object carries this claim alone, or none. */
export function claimMarks(claim: Claim | undefined): Marks {
  const [own, cluster] = claim?.namespace ? [claim, undefined] : [undefined, claim];
  return {
    labels: { [ID_LABELS[0]]: own?.id, [ID_LABELS[1]]: cluster?.id },
    annotations: { [ANNOTATIONS[0]]: own?.namespace, [ANNOTATIONS[1]]: own?.name, [ANNOTATIONS[2]]: cluster?.name },
  };
}

function changes(current: Entries = {}, wanted: Entries): Record<string, string | null> | undefined {
  const changed = Object.entries(wanted).filter(([key, value]) => current[key] !== value);
  return changed.length > 0 ? Object.fromEntries(changed.map(([key, value]) => [key, value ?? null])) : undefined;
}

/** The merge patch that gives an object these marks, unless it has them. */
export function marksPatch(metadata: Metadata, marks: Marks): { metadata: object } | undefined {
  const labels = changes(metadata.labels, marks.labels);
  const annotations = changes(metadata.annotations, marks.annotations);
  return (labels ?? annotations) && { metadata: { labels, annotations } };
}
