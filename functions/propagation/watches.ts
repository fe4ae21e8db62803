import { type KubeObject, metadataOf, type Resource, type Watch, watch } from "../../shared/index.ts";
import { controllerOf } from "./binding.ts";
import { claimsOn } from "./claims.ts";
import { BOUND, TRACKED } from "./fingerprint.ts";
import { dependentsKey, policyKey, STRAYS_KEY, sweepKey, targetKeys, templateKey } from "./keys.ts";
import { type Kind, kindId } from "./kinds.ts";
import { revisionOf, toPolicy } from "./policy.ts";
import * as api from "./resources.ts";
import { Scope, type Settings } from "./settings.ts";
import { editedAt } from "./write-times.ts";

/** Changes with every write but those to the status. A kind without generations gives no way to tell. */
function apartFromStatus(object: KubeObject): unknown {
  const { resourceVersion, generation, ...metadata } = object.metadata;
  return generation ? [generation, editedAt(object), { ...metadata, managedFields: undefined }] : resourceVersion;
}

function policyWatches(settings: Settings, resource: Resource<api.PolicyObject>): Watch[] {
  const scope = Scope.of(settings);
  return [
    watch({
      resource,
      keys: ({ metadata }) => [policyKey(metadata)],
      bulkKeys: ({ metadata }) => [policyKey(metadata), STRAYS_KEY],
    }),
    watch({
      resource,
      keys: (object) => targetKeys(scope, toPolicy(object, settings)),
      digest: revisionOf,
      demands: ({ spec }: api.PolicyObject) => (spec?.resourceSelectors ?? []).map(kindId),
    }),
  ];
}

function templateWatch(scope: Scope, kind: Kind): Watch {
  const matters = (object: KubeObject): boolean => !scope.exclusion(object) || claimsOn(object.metadata).length > 0;
  return watch({
    resource: metadataOf(kind),
    onDemand: kind.id,
    optional: true,
    keys: (object) => (matters(object) ? [templateKey(kind, object.metadata.namespace, object.metadata.name)] : []),
    bulkKeys: (object) => (matters(object) ? [sweepKey(kind, object.metadata.namespace)] : []),
    digest: apartFromStatus,
    ownMark: ({ metadata }) => metadata.labels?.[TRACKED],
  });
}

function bindingWatch(scope: Scope, resource: Resource): Watch {
  const keysBy =
    (key: (kind: Kind, namespace: string | undefined, name: string) => string) =>
    ({ metadata }: KubeObject): string[] => {
      const owner = controllerOf(metadata);
      const kind = owner && scope.kinds.get(kindId(owner));
      return kind?.namespaced === resource.namespaced ? [key(kind, metadata.namespace, owner?.name ?? "")] : [];
    };
  return watch({
    resource: metadataOf(resource),
    keys: keysBy(templateKey),
    bulkKeys: keysBy((kind, namespace) => sweepKey(kind, namespace)),
    digest: apartFromStatus,
    ownMark: ({ metadata }) => metadata.annotations?.[BOUND] && `${metadata.annotations[BOUND]} ${metadata.generation}`,
  });
}

export function watches(settings: Settings): Watch[] {
  const scope = Scope.of(settings);
  const existence = (resource: Resource, on: "override" | "priority"): Watch =>
    watch({
      resource: metadataOf(resource),
      optional: true,
      keys: ({ metadata }) => [dependentsKey(on, metadata)],
      digest: () => true,
    });
  return [
    ...policyWatches(settings, api.Policies),
    ...policyWatches(settings, api.ClusterPolicies),
    ...[...scope.kinds.values()].map((kind) => templateWatch(scope, kind)),
    bindingWatch(scope, api.Bindings),
    bindingWatch(scope, api.ClusterBindings),
    existence(api.Overrides, "override"),
    existence(api.ClusterOverrides, "override"),
    ...(settings.priorityScheduling ? [existence(api.PriorityClasses, "priority")] : []),
    ...[api.Customizations, api.InterpreterWebhooks].map((resource) =>
      watch({ resource: metadataOf(resource), optional: true, keys: () => [dependentsKey("interpreter")] }),
    ),
  ];
}
