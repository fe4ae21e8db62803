import pLimit from "p-limit";
import {
  type Addon,
  type AddonStatus,
  ManagedClusterAddOns,
  type Management,
} from "../../functions/addons/api/addon.ts";
import { ManagedClusters } from "../../functions/addons/api/cluster.ts";
import type { Template } from "../../functions/addons/api/config.ts";
import { CONFIG_HASHES } from "../../functions/addons/api/names.ts";
import { ManifestWorks, type Work } from "../../functions/addons/api/work.ts";
import { verdict } from "../../functions/addons/cluster/status-writer.ts";
import { configId, referenceTo } from "../../functions/addons/configs.ts";
import { specHash } from "../../functions/addons/spec-hash.ts";
import { render } from "../../functions/addons/template/render.ts";
import { workFor } from "../../functions/addons/template/works.ts";
import { templateConfig } from "../../local/fleet.ts";
import { type Hub, ownedBy, timestamp } from "../../shared/index.ts";

/** The probe that makes only the necessary writes, 16 at a time, from memory, with no queue and no logic. */
export class Floor {
  readonly #hub: Hub;
  readonly #reads: boolean;
  readonly #limit = pLimit(16);
  readonly #addons = new Map<string, Addon>();
  readonly #works = new Map<string, Work>();
  readonly #answers = new Map<string, (work: Work) => void>();

  /** With `reads`, it first reads what a step that remembers nothing must: its add-on, Work and cluster. */
  constructor(hub: Hub, { reads }: { reads: boolean }) {
    this.#hub = hub;
    this.#reads = reads;
  }

  /** To be told of every change to a Work. */
  seen(work: Work): void {
    const answered = work.status?.conditions?.[0]?.observedGeneration === work.metadata.generation;
    if (answered) this.#answers.get(`${work.metadata.namespace}/${work.metadata.name}`)?.(work);
  }

  async deploy(management: Management, template: Template, cluster: string): Promise<void> {
    const hub = this.#hub;
    const { name } = management.metadata;
    const workName = `addon-${name}-deploy-0`;
    const id = `${cluster}/${workName}`;
    const config = { ...templateConfig(name), hash: specHash(template) };
    const reference = referenceTo(config);
    const status = (done: boolean): AddonStatus => ({
      configReferences: [{ ...reference, lastAppliedConfig: done ? reference.desiredConfig : undefined }],
      conditions: ["Configured", "RegistrationApplied", "ManifestApplied", "Available", "Progressing"].map((type) => ({
        ...verdict(type, type !== "Progressing" || !done, "Probe", "Written by the floor probe."),
        lastTransitionTime: timestamp(Date.now()),
      })),
    });
    const readAddon = (): Promise<unknown> => hub.get(ManagedClusterAddOns, { namespace: cluster, name });
    const readWork = (): Promise<unknown> => hub.get(ManifestWorks, { namespace: cluster, name: workName });
    const readCluster = (): Promise<unknown> => hub.get(ManagedClusters, { name: cluster });
    const answer = new Promise<Work>((resolve) => this.#answers.set(id, resolve));
    const admitted = await this.#limit(async () => {
      if (this.#reads) await Promise.all([readAddon(), this.#works.has(id) && readWork(), readCluster()]);
      const metadata = { name, namespace: cluster, ownerReferences: [ownedBy(management)] };
      const existing = this.#addons.get(id) ?? (await hub.create(ManagedClusterAddOns, { metadata, spec: {} }));
      const addon = await hub.updateStatus(ManagedClusterAddOns, { ...existing, status: status(false) });
      const { manifests, options } = render({
        addon: name,
        template,
        config: undefined,
        cluster: { apiVersion: "", kind: "", metadata: { ...addon.metadata, name: cluster } },
      });
      const work = this.#works.get(id);
      const draft = workFor(addon, workName, { ...options, workload: { manifests } }, work);
      draft.metadata.annotations = { [CONFIG_HASHES]: JSON.stringify({ [configId(config)]: config.hash }) };
      await (work
        ? hub.update(ManifestWorks, { ...draft, status: undefined } as Work)
        : hub.create(ManifestWorks, draft));
      return addon;
    });
    this.#works.set(id, await answer);
    await this.#limit(async () => {
      if (this.#reads) await Promise.all([readAddon(), readWork()]);
      this.#addons.set(id, await hub.updateStatus(ManagedClusterAddOns, { ...admitted, status: status(true) }));
    });
  }
}
