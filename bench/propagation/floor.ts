import pMap from "p-map";
import { refreshed } from "../../functions/propagation/binding.ts";
import { claimMarks } from "../../functions/propagation/claims.ts";
import { fingerprintOf } from "../../functions/propagation/fingerprint.ts";
import { type Binding, Bindings } from "../../functions/propagation/resources.ts";
import { settingsSchema } from "../../functions/propagation/settings.ts";
import { Deployments, type Draft, type Hub, type KubeObject } from "../../shared/index.ts";
import { NAMESPACE, placementOn, WRITERS } from "./workload.ts";

/** The necessary writes alone, from memory: no reads, no queue, and bodies that were built before the clock started. */
export function floorProbe(hub: Hub, templates: readonly KubeObject[]): (cluster: string) => Promise<void> {
  const settings = settingsSchema.parse({});
  const prepared = templates.map((template) => {
    const name = template.metadata.labels?.policy ?? "";
    const claim = { id: name, name, namespace: NAMESPACE };
    const fingerprint = fingerprintOf(template, undefined);
    const draft = refreshed(undefined, { template, fingerprint, claim, fields: {}, versionRead: "", settings });
    const { "hubstep.io/bound": _, ...annotations } = draft.metadata.annotations ?? {};
    return { template, marks: claimMarks(claim), draft: { ...draft, metadata: { ...draft.metadata, annotations } } };
  });
  let bindings: Binding[] | undefined;
  return async (cluster) => {
    const placed = <T extends Draft>(binding: T): T => ({
      ...binding,
      spec: { ...(binding.spec as object), placement: placementOn(cluster) },
    });
    const bind = async ({ template, marks, draft }: (typeof prepared)[number]): Promise<Binding> => {
      await hub.patch(Deployments, template, { metadata: marks });
      return hub.create(Bindings, placed(draft));
    };
    bindings = await (bindings
      ? pMap(bindings, (binding) => hub.update(Bindings, placed(binding)), WRITERS)
      : pMap(prepared, bind, WRITERS));
  };
}
