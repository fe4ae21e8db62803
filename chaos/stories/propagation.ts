import controller from "../../functions/propagation/controller.ts";
import { Bindings, Policies } from "../../functions/propagation/resources.ts";
import { invariant, type Run, type Story, untouched } from "../../local/index.ts";
import { Deployments, type Draft, type KubeObject, Namespaces, sameJson } from "../../shared/index.ts";

const FOREIGN_FINALIZER = "example.com/audit";
const labels = { fleet: "yes" };

const placementOn = (cluster: string): object => ({ clusterAffinity: { clusterNames: [cluster] } });

function policy(namespace: string, name: string, cluster: string, more: object = {}): Draft {
  const resourceSelectors = [{ apiVersion: "apps/v1", kind: "Deployment", labelSelector: { matchLabels: labels } }];
  return { metadata: { namespace, name }, spec: { resourceSelectors, placement: placementOn(cluster), ...more } };
}

function workload(namespace: string, name: string, image = "app:1"): Draft {
  const template = { metadata: { labels }, spec: { containers: [{ name, image }] } };
  const metadata = { namespace, name, ...(name !== "local" && { labels }) };
  return { metadata, spec: { replicas: 2, selector: { matchLabels: labels }, template } };
}

function placed(run: Run, name: string, cluster: string): Promise<void> {
  return run.until(`${name} is placed on ${cluster}`, () =>
    run
      .list(Bindings)
      .some(({ spec }) => spec?.resource?.name === name && sameJson(spec.placement, placementOn(cluster))),
  );
}

const versionOf = (object: KubeObject | undefined): number => Number(object?.metadata.resourceVersion);

const lazyChangesWait = invariant({
  name: "no lazy change fires early",
  resource: Bindings,
  violatedBy({ before, object: { spec } }, moment) {
    if (!before || sameJson(before.spec?.placement, spec?.placement)) return false;
    const change = moment.changes(Policies).find(({ object }) => sameJson(object.spec?.placement, spec?.placement));
    const edit = moment
      .changes(Deployments)
      .findLast(
        (each) => each.object.metadata.name === spec?.resource?.name && !sameJson(each.object.spec, each.before?.spec),
      );
    return !(versionOf(edit?.object) > versionOf(change?.object));
  },
});

const othersWritesSurvive = invariant({
  name: "no write of another's is undone",
  resource: Policies,
  violatedBy: ({ before, object, byController }) =>
    byController &&
    Boolean(before?.metadata.finalizers?.includes(FOREIGN_FINALIZER)) &&
    !object.metadata.finalizers?.includes(FOREIGN_FINALIZER),
});

function story(name: string, play: (run: Run, namespace: string) => Promise<void>, own: Story["invariants"]): Story {
  return {
    name,
    controller,
    settings: { kinds: ["Deployment"] },
    scope: name,
    resources: [Policies, Deployments, Bindings],
    recreatable: [Bindings],
    setUp: (admin) => admin.apply(Namespaces, { metadata: { name } }),
    play: (run) => play(run, name),
    invariants: [untouched(Deployments, ({ metadata }) => metadata.name === "local"), ...own],
    // A fingerprint's hashes of metadata cover the UID.
    mask: (text) => text.replace(/(\\"(metadata|shipped|edited)\\":)[^,}]+/g, "$1_"),
  };
}

const lazyEdit = story(
  "propagation-lazy-edit",
  async (run, namespace) => {
    const { admin } = run;
    const lazy = { activationPreference: "Lazy" };
    run.begin();
    await admin.apply(Policies, policy(namespace, "lazy", "east", lazy));
    for (const name of ["edited", "resting", "local"]) await admin.apply(Deployments, workload(namespace, name));
    for (const name of ["edited", "resting"]) await placed(run, name, "east");
    await admin.apply(Policies, policy(namespace, "lazy", "west", lazy));
    await run.pass(1);
    await admin.apply(Deployments, workload(namespace, "edited", "app:2"));
    await placed(run, "edited", "west");
  },
  [lazyChangesWait],
);

const handover = story(
  "propagation-handover",
  async (run, namespace) => {
    const { admin } = run;
    const heir = { namespace, name: "heir" };
    run.begin();
    run.race(/^PATCH .*propagationpolicies\/heir$/, () =>
      admin.apply(Policies, { metadata: { ...heir, finalizers: [FOREIGN_FINALIZER] } }, { manager: "audit" }),
    );
    await admin.apply(Policies, policy(namespace, "first", "east"));
    await admin.apply(Policies, policy(namespace, heir.name, "west"));
    for (const name of ["app", "local"]) await admin.apply(Deployments, workload(namespace, name));
    await placed(run, "app", "east");
    await run.until("both policies are admitted", () => run.list(Policies).every(({ metadata }) => metadata.labels));
    for (const each of run.list(Policies)) if (each.metadata.name === "first") await admin.delete(Policies, each);
    await placed(run, "app", "west");
    await run.until("the first policy is gone", () => run.list(Policies).length === 1);
  },
  [othersWritesSurvive],
);

export default [lazyEdit, handover];
