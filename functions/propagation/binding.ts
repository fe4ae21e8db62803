import { randomUUID } from "node:crypto";
import {
  type Draft,
  groupOf,
  type KubeObject,
  type Metadata,
  type OwnerReference,
  ownedBy,
} from "../../shared/index.ts";
import { type Claim, claimMarks, type Entries } from "./claims.ts";
import { BOUND, type Fingerprint, storedFingerprint } from "./fingerprint.ts";
import { present, replicasOf } from "./replicas.ts";
import type { Binding, BindingSpec, Inherited } from "./resources.ts";
import type { Settings } from "./settings.ts";

export function bindingName(kind: string, name: string): string {
  return `${name.replaceAll(":", ".")}-${kind}`.toLowerCase();
}

export function controllerOf({ ownerReferences }: Metadata): OwnerReference | undefined {
  return ownerReferences?.find(({ controller }) => controller);
}

/** Whether a binding of the template's name is for this very template. One that was orphaned goes by its spec. */
export function belongsTo({ metadata, spec }: Binding, template: KubeObject): boolean {
  const owner = controllerOf(metadata);
  if (owner) return owner.uid === template.metadata.uid;
  const { apiVersion = "", kind, name } = spec?.resource ?? {};
  return (
    groupOf(apiVersion) === groupOf(template.apiVersion) && kind === template.kind && name === template.metadata.name
  );
}

/** The spec with a policy's fields in place of its own. `suspension.scheduling` is not the policy's. */
export function withPolicy(spec: BindingSpec | undefined, fields: Inherited): BindingSpec {
  const { dispatching, dispatchingOnClusters } = fields.suspension ?? {};
  return { ...spec, ...fields, suspension: present({ ...spec?.suspension, dispatching, dispatchingOnClusters }) };
}

function affinityGroups({ placement }: BindingSpec, { labels = {} }: Metadata): object | undefined {
  const group = (key = ""): string | undefined => (Object.hasOwn(labels, key) ? `${key}=${labels[key]}` : undefined);
  const { affinity, antiAffinity } = placement?.workloadAffinity ?? {};
  return present({
    affinityGroup: group(affinity?.groupByLabelKey),
    antiAffinityGroup: group(antiAffinity?.groupByLabelKey),
  });
}

function merged(current: Entries | undefined, wanted: Entries): Record<string, string> {
  return present({ ...current, ...wanted }) as Record<string, string>;
}

export interface Refresh {
  template: KubeObject;
  fingerprint: Fingerprint;
  claim: Claim;
  /** Undefined keeps the policy fields that the binding has. */
  fields: Inherited | undefined;
  /** The template's version before this step wrote to it. */
  versionRead: string;
  settings: Settings;
}

/** The binding as a refresh leaves it. Whatever other components own is carried over. */
export function refreshed(binding: Binding | undefined, refresh: Refresh): Draft {
  const { template, fingerprint, claim, fields, versionRead, settings } = refresh;
  const { apiVersion, kind, metadata } = template;
  const { name, namespace, uid } = metadata;
  const spec = fields ? withPolicy(binding?.spec, fields) : { ...binding?.spec };
  // A new version makes Karmada render the template again, so it advances only when members would get something new.
  const stored = storedFingerprint(binding?.metadata, BOUND);
  const version = spec.resource?.resourceVersion;
  const rendered = version && (stored ? stored.shipped === fingerprint.shipped : version === versionRead);
  const idLabel = `${namespace ? "" : "cluster"}resourcebinding.karmada.io/permanent-id`;
  const finalizer = `karmada.io/${namespace ? "" : "cluster-resource-"}binding-controller`;
  const { labels, annotations, finalizers = [] } = binding?.metadata ?? {};
  const marks = claimMarks(claim);
  return {
    ...binding,
    metadata: {
      ...binding?.metadata,
      name: bindingName(kind, name),
      namespace,
      labels: merged(labels, { ...marks.labels, [idLabel]: labels?.[idLabel] || randomUUID() }),
      annotations: merged(annotations, {
        ...marks.annotations,
        [BOUND]: stored && rendered ? annotations?.[BOUND] : JSON.stringify(fingerprint),
      }),
      finalizers: [...new Set([...finalizers, finalizer])],
      ownerReferences: [ownedBy(template)],
    },
    spec: {
      ...spec,
      resource: {
        apiVersion,
        kind,
        namespace,
        name,
        uid,
        resourceVersion: rendered ? version : metadata.resourceVersion,
      },
      ...replicasOf(template, settings),
      components: undefined,
      workloadAffinityGroups: namespace && settings.workloadAffinity ? affinityGroups(spec, metadata) : undefined,
    },
  };
}
