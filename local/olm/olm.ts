import { setTimeout as sleep } from "node:timers/promises";
import {
  Csvs,
  InstallPlans,
  OperatorGroups,
  type Subscription,
  Subscriptions,
} from "../../functions/operator-policy/resources.ts";
import type { Hub } from "../../shared/hub/client.ts";
import { isConflict } from "../../shared/hub/errors.ts";
import type { ObjectName } from "../../shared/hub/resource.ts";
import { sha256 } from "../../shared/json.ts";
import { timestamp } from "../../shared/time.ts";
import { type Bundle, installBundle } from "./bundle.ts";
import { CATALOG, type Package, propertiesOf, setCatalogState, writeManifest } from "./catalog.ts";

/**
 * A small stand-in for the Operator Lifecycle Manager. It turns Subscriptions into InstallPlans, installs approved
 * plans and offers upgrades one version at a time. It runs no pods, and its resolver knows only package names.
 */
export class Olm {
  readonly #hub: Hub;
  readonly #packages = new Map<string, Package>();
  #wordings = 0;

  constructor(hub: Hub) {
    this.#hub = hub;
  }

  /** Adds packages to the catalog, or replaces them. */
  async publish(...packages: readonly Package[]): Promise<void> {
    if (this.#packages.size === 0) await setCatalogState(this.#hub, "READY");
    for (const each of packages) {
      this.#packages.set(each.name, each);
      await writeManifest(this.#hub, each);
    }
  }

  /** Advances the Subscriptions of a namespace, or of all, until each waits for something. */
  async settle(namespace?: string): Promise<void> {
    for (let moved = true; moved; ) {
      moved = false;
      for (const subscription of await this.#hub.list(Subscriptions, { namespace })) {
        moved =
          (await this.#advance(subscription).catch((error) => isConflict(error) || Promise.reject(error))) || moved;
      }
    }
  }

  /** Settles over and over. Call the result to stop; it rejects if the stand-in failed meanwhile. */
  start(namespace?: string): () => Promise<void> {
    let stopped = false;
    const running = (async (): Promise<void> => {
      for (; !stopped; await sleep(200)) await this.settle(namespace);
    })();
    running.catch(() => undefined);
    return () => {
      stopped = true;
      return running;
    };
  }

  /** OLM's fault: the Subscription loses track of its CSV. Each call words the failure differently. */
  async forget({ name, namespace }: ObjectName, csv: string): Promise<void> {
    const clauses = [
      `subscription ${name} exists`,
      `clusterserviceversion ${csv} exists and is not referenced by a subscription`,
      `subscription ${name} requires ${CATALOG.name}/${CATALOG.namespace}/stable/${csv}`,
      `@existing/${namespace}//${csv} and candidate ${++this.#wordings} originate from package ${name}`,
    ];
    const turn = this.#wordings % clauses.length;
    const message = `constraints not satisfiable: ${[...clauses.slice(turn), ...clauses.slice(0, turn)].join(", ")}`;
    await this.fail({ name, namespace }, message, { currentCSV: null, installedCSV: null });
  }

  /** Reports a failed resolution on a Subscription, with any other changes to its status. */
  async fail(
    id: ObjectName,
    message: string,
    status: object = {},
    reason = "ConstraintsNotSatisfiable",
  ): Promise<void> {
    const subscription = await this.#hub.get(Subscriptions, id);
    if (!subscription) throw new Error(`Subscription ${id.name} does not exist`);
    await this.#setStatus(subscription, {
      ...status,
      conditions: [{ type: "ResolutionFailed", status: "True", reason, message }],
    });
  }

  async #setStatus(subscription: Subscription, status: object): Promise<true> {
    const patch = { status: { ...status, lastUpdated: timestamp(Date.now()) } };
    await this.#hub.patch(Subscriptions, subscription, patch, { subresource: "status" });
    return true;
  }

  /** Makes at most one move, and says whether it did. */
  async #advance(subscription: Subscription): Promise<boolean> {
    const hub = this.#hub;
    const { metadata, spec = {}, status = {} } = subscription;
    const { namespace = "" } = metadata;
    const { currentCSV, installedCSV } = status;
    const of = this.#packages.get(spec.name ?? "");
    const channel = of?.channels[spec.channel ?? Object.keys(of.channels)[0] ?? ""] ?? [];
    // A Subscription that lost its CSV stays stuck until something names the CSV again.
    if (status.conditions?.length && !currentCSV) return false;
    if (!of || channel.length === 0) {
      if (installedCSV || status.conditions?.length) return false;
      await this.fail(
        metadata,
        `no operators found in package ${spec.name} in the catalog referenced by subscription ${metadata.name}`,
      );
      return true;
    }
    if (currentCSV && currentCSV !== installedCSV) {
      if (!(await hub.get(Csvs, { name: currentCSV, namespace })))
        return this.#install({ csv: currentCSV, of }, subscription);
      const replaced = installedCSV && (await hub.get(Csvs, { name: installedCSV, namespace }));
      if (replaced) await hub.delete(Csvs, replaced);
      return this.#setStatus(subscription, { installedCSV: currentCSV, conditions: null });
    }
    const next = installedCSV ? channel[channel.indexOf(installedCSV) + 1] : (spec.startingCSV ?? channel.at(-1));
    if (!next || (await hub.list(OperatorGroups, { namespace })).length !== 1) return false;
    return this.#setStatus(subscription, { currentCSV: next });
  }

  #withDependencies(bundle: Bundle): Bundle[] {
    const bundles = new Map([[bundle.of.name, bundle]]);
    for (const { of } of bundles.values()) {
      for (const needed of (of.requires ?? []).flatMap((name) => this.#packages.get(name) ?? [])) {
        const csv = Object.values(needed.channels)[0]?.at(-1);
        if (csv && !bundles.has(needed.name)) bundles.set(needed.name, { csv, of: needed });
      }
    }
    return [...bundles.values()];
  }

  /** Creates the bundle's InstallPlan, or carries it out once it is approved. */
  async #install(bundle: Bundle, { metadata, spec }: Subscription): Promise<boolean> {
    const hub = this.#hub;
    const { namespace = "", uid } = metadata;
    const id = { name: `install-${sha256(uid + bundle.csv).slice(0, 5)}`, namespace };
    const bundles = this.#withDependencies(bundle);
    const existing = await hub.get(InstallPlans, id);
    if (existing?.spec.approved && existing.status?.phase === "RequiresApproval") {
      for (const each of bundles) await installBundle(hub, each, namespace);
      await hub.updateStatus(InstallPlans, { ...existing, status: { ...existing.status, phase: "Complete" } });
      return true;
    }
    if (existing) return false;
    const approval = spec?.installPlanApproval ?? "Automatic";
    const generation = (await hub.list(InstallPlans, { namespace })).length + 1;
    const clusterServiceVersionNames = bundles.map(({ csv }) => csv);
    const plan = await hub.create(InstallPlans, {
      metadata: id,
      spec: { approval, approved: approval === "Automatic", generation, clusterServiceVersionNames },
    });
    const bundleLookups = bundles.map(({ csv, of }) => ({
      identifier: csv,
      properties: propertiesOf(of),
      path: `example.com/bundles/${csv}`,
      replaces: "",
      catalogSourceRef: CATALOG,
    }));
    await hub.updateStatus(InstallPlans, {
      ...plan,
      status: { phase: "RequiresApproval", catalogSources: [CATALOG.name], bundleLookups },
    });
    return true;
  }
}
