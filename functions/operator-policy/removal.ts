import {
  CustomResourceDefinitions as Crds,
  type KubeObject,
  metadataOf,
  type ObjectName,
  type Resource,
} from "../../shared/index.ts";
import { CHANNELS_SKIPPED } from "./advisories.ts";
import { DEPRECATIONS, fail, MINOR_CHANNEL, pass, REASONS, related } from "./findings.ts";
import { listCrds, reportCrds } from "./health.ts";
import { operatorLabel } from "./names.ts";
import { isPolicyGroup, reportTooMany, wantedGroup } from "./operator-group.ts";
import { attempt, type Pass } from "./pass.ts";
import { Csvs, OperatorGroups, type Related, Subscriptions } from "./resources.ts";

interface Removal {
  resource: Resource;
  objects: readonly KubeObject[];
  /** What stands in `relatedObjects` when there are none. */
  absent: ObjectName;
  /** Why they stay, if they do. */
  keep: string | false;
  /** False while something else must go first. */
  ready?: boolean;
}

const BY_POLICY = "removalBehavior says so";

type Fate = "gone" | "kept" | "present" | "terminating";

/** Reports one kind and, under enforce, deletes it. */
async function remove(context: Pass, { resource, objects, absent, keep, ready = true }: Removal): Promise<Fate> {
  const { step, findings, enforce } = context;
  const { kind } = resource;
  const subject = `${kind} ${objects.map(({ metadata }) => metadata.name).join(", ")}`;
  const entries = (compliant: boolean | undefined, reason: string): Related[] =>
    objects.map((object) => related(resource, object, compliant, reason));
  for (const object of objects) findings.recognise(object);
  if (objects.length === 0) {
    findings.set(kind, pass(`${kind}NotPresent`, `there is no ${kind}`), [
      related(resource, absent, true, REASONS.absent),
    ]);
    return "gone";
  }
  if (keep) {
    findings.set(
      kind,
      pass(`${kind}Kept`, `${subject} stays because ${keep}`),
      entries(undefined, `The ${kind} is kept`),
    );
    return "kept";
  }
  const present = fail(`${kind}Present`, `${subject} should not exist`);
  const doomed = objects.filter(({ metadata }) => !metadata.deletionTimestamp);
  const deleteAll = async (): Promise<boolean> => {
    for (const object of doomed) await step.hub.delete(resource, object);
    const left = await Promise.all(doomed.map(({ metadata }) => step.hub.get(metadataOf(resource), metadata)));
    return doomed.length === objects.length && !left.some((object) => object?.metadata.deletionTimestamp);
  };
  const { result: gone, refusal = "" } = enforce && ready ? await attempt(context, deleteAll) : {};
  if (gone === undefined) {
    findings.set(kind, { ...present, message: present.message + refusal }, entries(false, REASONS.unwanted));
    return "present";
  }
  if (doomed.length > 0) findings.repaired(kind, present);
  if (gone) findings.set(kind, pass(`${kind}Deleted`, `${subject} was deleted`), entries(true, REASONS.deleted));
  else
    findings.set(
      kind,
      fail(`${kind}Deleting`, `${subject} is waiting for finalizers`),
      entries(false, "Deletion is not finished"),
    );
  return gone ? "gone" : "terminating";
}

async function removeGroup(context: Pass, subscriptionGone: boolean): Promise<void> {
  const { step, spec, name, namespace, live } = context;
  const groups = await step.hub.list(OperatorGroups, { namespace });
  if (groups.length > 1) return reportTooMany(context, groups);
  const objects = groups.filter((group) => isPolicyGroup(context, group));
  const subscriptions = objects.length > 0 ? await step.hub.list(metadataOf(Subscriptions), { namespace }) : [];
  const used =
    subscriptions.some(({ metadata }) => metadata.name !== name) ||
    (!!live && spec.removalBehavior.subscriptions === "Keep");
  const keep =
    (spec.removalBehavior.operatorGroups === "Keep" && BY_POLICY) ||
    (used && "a Subscription uses it") ||
    (!!objects[0]?.metadata.ownerReferences?.length && "it has an owner");
  if (objects.length > 0 && !keep && !subscriptionGone)
    step.note("The OperatorGroup goes only after the Subscription.");
  await remove(context, {
    resource: OperatorGroups,
    objects,
    absent: wantedGroup(context).metadata,
    keep,
    ready: subscriptionGone,
  });
}

/** A mustnothave pass. The Subscription goes first, or OLM would put back what is deleted after it. */
export async function checkRemoval(context: Pass): Promise<void> {
  const { step, findings, spec, name, namespace, live } = context;
  const keeps = (what: keyof typeof spec.removalBehavior): string | false =>
    spec.removalBehavior[what] === "Keep" && BY_POLICY;
  findings.status.subscriptionInterventionTime = undefined;
  findings.condition(DEPRECATIONS, undefined);
  findings.condition(MINOR_CHANNEL, CHANNELS_SKIPPED);
  for (const kind of ["InstallPlan", "Deployment", "CatalogSource"]) {
    findings.set(kind, pass(`${kind}NotApplicable`, `mustnothave ignores the ${kind}`), []);
  }
  const fate = await remove(context, {
    resource: Subscriptions,
    objects: live ? [live] : [],
    absent: { name, namespace },
    keep: keeps("subscriptions"),
  });
  const ready = fate !== "present";
  const csvs = await step.hub.list(metadataOf(Csvs), { namespace, labels: operatorLabel(context) });
  await remove(context, {
    resource: Csvs,
    objects: csvs,
    absent: { name: "-", namespace },
    keep: keeps("clusterServiceVersions"),
    ready,
  });
  const crds = await listCrds(context);
  if (crds.length === 0) reportCrds(findings, crds);
  else
    await remove(context, {
      resource: Crds,
      objects: crds,
      absent: { name: "-" },
      keep: keeps("customResourceDefinitions"),
      ready,
    });
  await removeGroup(context, fate === "gone");
}
