import { metadataOf, type Resource, type Watch, watch } from "../../../shared/index.ts";
import { ClusterManagementAddOns, type Management } from "../api/addon.ts";
import { clustersOf, PlacementDecisions, Placements } from "../api/cluster.ts";
import { AddOnDeploymentConfigs, AddOnTemplates } from "../api/config.ts";
import { LIFECYCLE } from "../api/names.ts";
import { defaultConfigs, defaultReferencesField } from "../api/versions.ts";
import { hashedResource, isTemplateAddon, placementsOf, usesPlacements } from "../configs.ts";
import { placementOf } from "../decisions.ts";
import { rollsOutAtOnce } from "../fleet/strategy.ts";
import { arrivalKey, fleetKey, rolloutKey } from "../keys.ts";
import { configSignals, signal } from "./signals.ts";

/** The hashes in the status that an add-on's own controller supplies. */
function foreignHashes(management: Management): unknown {
  const { status } = management;
  const progressions = status?.installProgressions?.flatMap(({ configReferences = [] }) => configReferences) ?? [];
  return [...(status?.[defaultReferencesField(management)] ?? []), ...progressions]
    .filter(
      (reference) => reference.desiredConfig?.specHash && !(isTemplateAddon(management) && hashedResource(reference)),
    )
    .map(({ desiredConfig }) => desiredConfig);
}

function configWatch(resource: Resource): Watch {
  const { group, plural } = resource;
  return {
    resource: metadataOf(resource),
    keys: () => [],
    digest: ({ metadata }) => metadata.generation,
    signals: ({ metadata: { namespace, name } }) => [signal.config({ group, resource: plural, namespace, name })],
  };
}

/** What decides which clusters get an add-on, and with which configs. */
export const FLEET_WATCHES: Watch[] = [
  watch({
    resource: ClusterManagementAddOns,
    keys: ({ metadata }) => [fleetKey(metadata.name)],
    digest: (management) => [
      management.metadata.generation,
      management.metadata.annotations?.[LIFECYCLE],
      foreignHashes(management),
    ],
    follows: (management) => [
      ...configSignals(defaultConfigs(management)),
      ...placementsOf(management).flatMap((placement) => [
        signal.placement(placement),
        ...configSignals(placement.configs),
      ]),
    ],
  }),
  watch({
    resource: ClusterManagementAddOns,
    keys: () => [],
    digest: (management) => [
      management.metadata.annotations?.[LIFECYCLE],
      usesPlacements(management),
      isTemplateAddon(management),
    ],
    signals: ({ metadata }) => [signal.management(metadata.name)],
    // A new one's survey finds the add-ons that exist already.
    expected: () => true,
  }),
  watch({
    resource: ClusterManagementAddOns,
    // Only a progressive rollout waits on its add-ons.
    keys: (management) =>
      placementsOf(management).every(rollsOutAtOnce) ? [] : [rolloutKey(management.metadata.name)],
    digest: () => null,
    follows: ({ metadata }) => [signal.progress(metadata.name)],
  }),
  watch({ resource: metadataOf(Placements), keys: () => [], signals: ({ metadata }) => [signal.placement(metadata)] }),
  watch({
    resource: PlacementDecisions,
    keys: () => [],
    signals: (decision) => [signal.placement(placementOf(decision))],
    arrivals: (decision) => clustersOf(decision).map((cluster) => arrivalKey(decision.metadata, cluster)),
  }),
  configWatch(AddOnTemplates),
  configWatch(AddOnDeploymentConfigs),
];
