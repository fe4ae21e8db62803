import { sameJson } from "../../../shared/index.ts";
import { DELETION_ORPHAN } from "../api/names.ts";
import { type ManifestConfig, sameResource, type WorkSpec } from "../api/work.ts";
import { identify, isWorkload, type Manifest } from "./manifest.ts";

const WELL_KNOWN = { type: "WellKnownStatus" };
/** The well-known feedback of a Job cannot tell one that failed from one that still runs. */
const JOB_FAILED = {
  type: "JSONPaths",
  jsonPaths: [{ name: "JobFailed", path: '.status.conditions[?(@.type=="Failed")].status' }],
};

function manifestConfigs(
  manifests: readonly Manifest[],
  given: readonly ManifestConfig[],
): ManifestConfig[] | undefined {
  const configs: ManifestConfig[] = manifests
    .filter(isWorkload)
    .map((manifest) => ({ resourceIdentifier: identify(manifest), feedbackRules: [WELL_KNOWN] }));
  for (const config of given) {
    const probe = configs.find(({ resourceIdentifier }) => sameResource(resourceIdentifier, config.resourceIdentifier));
    const known = probe?.feedbackRules ?? [];
    const added = config.feedbackRules?.filter((rule) => !known.some((other) => sameJson(rule, other))) ?? [];
    if (probe) Object.assign(probe, config, { feedbackRules: [...known, ...added] });
    else configs.push({ ...config });
  }
  return configs.length > 0 ? configs : undefined;
}

function deleteOption(
  manifests: readonly Manifest[],
  given: WorkSpec["deleteOption"],
  namespace: string,
): WorkSpec["deleteOption"] {
  // Without ttlSecondsAfterFinished: a Work that deleted itself would only be made again.
  const { propagationPolicy, selectivelyOrphans } = given ?? {};
  const listed = propagationPolicy === "SelectivelyOrphan" ? (selectivelyOrphans?.orphaningRules ?? []) : [];
  const orphaningRules = [
    ...listed.map((rule) => {
      if (!namespace) return rule;
      return rule.resource === "namespaces"
        ? { ...rule, name: namespace }
        : { ...rule, namespace: rule.namespace && namespace };
    }),
    ...manifests.filter(({ metadata }) => metadata.annotations?.[DELETION_ORPHAN] !== undefined).map(identify),
  ];
  if (propagationPolicy === "Orphan" || orphaningRules.length === 0)
    return propagationPolicy ? { propagationPolicy } : undefined;
  return { propagationPolicy: "SelectivelyOrphan", selectivelyOrphans: { orphaningRules } };
}

/** Everything in a deploy Work's spec but its manifests. `namespace` is where the config moves them, if it does. */
export function deployOptions(manifests: readonly Manifest[], agentSpec: WorkSpec, namespace: string): WorkSpec {
  return {
    manifestConfigs: manifestConfigs(manifests, agentSpec.manifestConfigs ?? []),
    deleteOption: deleteOption(manifests, agentSpec.deleteOption, namespace),
    executor: agentSpec.executor,
  };
}

export function hookSpec(hooks: readonly Manifest[], { executor }: WorkSpec): WorkSpec | undefined {
  if (hooks.length === 0) return undefined;
  const configs = hooks.map((hook) => ({
    resourceIdentifier: identify(hook),
    feedbackRules: hook.kind === "Job" ? [WELL_KNOWN, JOB_FAILED] : [WELL_KNOWN],
  }));
  return { workload: { manifests: [...hooks] }, manifestConfigs: configs, executor };
}
