import {
  CustomResourceDefinitions,
  type KubeObject,
  metadataOf,
  Namespaces,
  type Watch,
  watch,
} from "../../shared/index.ts";
import { managerOf, packageOf, parseOverlapName, policyKey } from "./names.ts";
import { failureOf } from "./resolution.ts";
import {
  CatalogSources,
  CLUSTER_LABELS,
  COPIED_FROM,
  Csvs,
  DISABLE_TEMPLATES,
  ENCRYPTION_IV,
  InstallPlans,
  MANAGED,
  OPERATOR_LABEL_PREFIX,
  OperatorDeployments,
  OperatorGroups,
  Policies,
  Subscriptions,
} from "./resources.ts";
import { dnsLabel } from "./settings.ts";
import { topics, topicsOf } from "./topics.ts";

function none(): string[] {
  return [];
}

function inNamespace({ metadata }: KubeObject): string[] {
  return [topics.namespace(metadata.namespace)];
}

function lifecycle({ metadata }: KubeObject): unknown {
  return [metadata.generation, metadata.deletionTimestamp, metadata.ownerReferences?.length];
}

const POLICIES = watch({
  resource: Policies,
  keys: ({ metadata, status }) => [
    ...new Set([metadata, ...(status?.overlappingPolicies ?? []).map(parseOverlapName)].map(policyKey)),
  ],
  digest: (policy) => [
    lifecycle(policy),
    [DISABLE_TEMPLATES, ENCRYPTION_IV].map((name) => policy.metadata.annotations?.[name]),
    CLUSTER_LABELS.map((name) => policy.metadata.labels?.[name]),
    Boolean(policy.status?.compliant),
  ],
  follows: topicsOf,
  pace: "prompt",
});

const INPUTS = [
  watch({
    resource: Subscriptions,
    keys(subscription) {
      const manager = managerOf(subscription);
      return manager ? [policyKey(manager)] : [];
    },
    signals: inNamespace,
    digest: (subscription) => [
      lifecycle(subscription),
      subscription.metadata.labels?.[MANAGED],
      subscription.status?.currentCSV,
      subscription.status?.installedCSV,
      failureOf(subscription),
    ],
    // A repair that OLM undoes has only seconds left in its window.
    pace: (subscription) => (failureOf(subscription)?.kind === "unsatisfiable" ? "prompt" : "batched"),
  }),
  watch({ resource: metadataOf(OperatorGroups), keys: none, signals: inNamespace, digest: lifecycle }),
  watch({ resource: metadataOf(InstallPlans), keys: none, signals: inNamespace }),
  watch({
    resource: metadataOf(Csvs),
    keys: none,
    signals(csv) {
      if (csv.metadata.labels?.[COPIED_FROM] === undefined) return inNamespace(csv);
      const name = dnsLabel.safeParse(packageOf(csv)).data;
      return name ? [topics.copies(name)] : [];
    },
  }),
  watch({
    resource: OperatorDeployments,
    labels: { "olm.owner": true },
    keys: none,
    signals: (deployment) => inNamespace(deployment),
    digest: ({ status }) => Boolean(status?.unavailableReplicas),
  }),
  watch({
    resource: CatalogSources,
    keys: none,
    signals: ({ metadata }) => [topics.catalog(metadata.namespace, metadata.name)],
    digest: ({ status }) => status?.connectionState?.lastObservedState === "READY",
  }),
  watch({
    resource: metadataOf(CustomResourceDefinitions),
    keys: none,
    signals: ({ metadata }) =>
      Object.keys(metadata.labels ?? {})
        .filter((label) => label.startsWith(OPERATOR_LABEL_PREFIX))
        .map((label) => topics.operator(label.slice(OPERATOR_LABEL_PREFIX.length))),
    digest: ({ metadata }) => metadata.deletionTimestamp,
  }),
  watch({
    resource: metadataOf(Namespaces),
    keys: none,
    signals: ({ metadata }) => [topics.namespace(metadata.name)],
    digest: () => null,
  }),
];

export const WATCHES: readonly Watch[] = [POLICIES, ...INPUTS];
