import pMap from "p-map";
import {
  groupOf,
  HubError,
  InputError,
  type KubeObject,
  MissingApiError,
  PausedError,
  type Resource,
} from "../../shared/index.ts";
import { APPLIED_HASH } from "./annotations.ts";
import { describeEntry, type Entry, idOf } from "./inventory.ts";
import { CONCURRENCY } from "./live.ts";
import { CRD, groupKind, type Manifest } from "./manifests.ts";
import { fingerprint, labelsOf, standingOf } from "./ownership.ts";
import { fail, mustYield, type Pass, refusalMessage, skip } from "./pass.ts";
import type { Unit } from "./survey.ts";
import { applyWaves } from "./waves.ts";
import { create, keepGenerated, otherStorageClass, update } from "./write.ts";

/** Kinds whose CRDs another installer brings, perhaps later. */
const OPTIONAL_KINDS = new Set(["ClusterManagementAddOn", "AddOnTemplate", "InternalHubComponent"]);
const CRD_SETTLING_MS = 30_000;

/** `pending` leaves the component unapplied, and `failed` also stops its later waves. */
type State = "done" | "pending" | "failed";

function wait({ step, outcome }: Pass, entry: Entry, what: string): State {
  step.note(`${describeEntry(entry)} waits for ${what}.`);
  outcome.waiting = true;
  return "pending";
}

/** Whether we have only just installed a CRD of this group, which the hub may not serve yet. */
function isComing({ step, inventory, live }: Pass, entry: Entry): boolean {
  return [...inventory.records.values()]
    .flatMap(({ objects }) => objects)
    .filter((each) => groupKind(each) === CRD && each.name.endsWith(`.${groupOf(entry.apiVersion)}`))
    .some((crd) => step.now() - Date.parse(live.of(crd).object?.metadata.creationTimestamp ?? "") < CRD_SETTLING_MS);
}

function unserved(pass: Pass, { source }: Unit, entry: Entry): State {
  if (isComing(pass, entry)) return wait(pass, entry, "the hub to serve its new CRD");
  // Its namespace may be only a guess.
  const name = describeEntry({ ...entry, namespace: undefined });
  const detail = `the hub does not serve ${entry.apiVersion} ${entry.kind}`;
  if (OPTIONAL_KINDS.has(entry.kind)) {
    skip(pass, name, { reason: "MissingAPI", detail });
    pass.outcome.missingApi = true;
    return "done";
  }
  fail(pass, { ...entry, component: source.name, message: `cannot apply ${name}: ${detail}` });
  return "pending";
}

async function manifestOf(unit: Unit, entry: Entry): Promise<Manifest> {
  const found = (await unit.rendered()).get(idOf(entry));
  if (found) return found.manifest;
  unit.record.inputs = undefined;
  throw new InputError(`it no longer renders ${describeEntry(entry)}, though its inputs are the same`);
}

function settle({ live }: Pass, unit: Unit, entry: Entry, object: KubeObject): void {
  live.set(entry, object);
  entry.storageClass = undefined;
  if (entry.mode !== "create") entry.applied = entry.mode === "run" ? unit.source.inputs : fingerprint(object);
}

async function isUpToDate(unit: Unit, entry: Entry, object: KubeObject): Promise<boolean> {
  if (entry.applied !== (entry.mode === "run" ? unit.source.inputs : fingerprint(object))) return false;
  if (!unit.changed) return true;
  return (
    object.metadata.annotations?.[APPLIED_HASH] === (await manifestOf(unit, entry)).metadata.annotations[APPLIED_HASH]
  );
}

async function updateEntry(pass: Pass, unit: Unit, entry: Entry, resource: Resource, seen: KubeObject): Promise<void> {
  const { step, outcome } = pass;
  let manifest = await manifestOf(unit, entry);
  const twin = (await unit.renderedAgain())?.get(idOf(entry))?.manifest;
  const needsWhole = twin || /^(PersistentVolumeClaim|StatefulSet)$/.test(entry.kind);
  const object = needsWhole ? await step.hub.get(resource, entry) : seen;
  if (object?.metadata.resourceVersion !== seen.metadata.resourceVersion) {
    throw new HubError(409, "Conflict", `${describeEntry(entry)} changed while it was read`);
  }
  entry.storageClass = otherStorageClass(manifest, object);
  if (entry.storageClass) return;
  if (twin) manifest = keepGenerated(manifest, twin, object) as Manifest;
  step.note(`${describeEntry(entry)} ${unit.changed ? "differs from its chart" : "was edited"}, and is updated.`);
  settle(pass, unit, entry, await update(step, resource, manifest, object));
  outcome.updated++;
}

async function converge(pass: Pass, unit: Unit, entry: Entry): Promise<State> {
  const { step, hub, live, outcome } = pass;
  const { object, error } = live.of(entry);
  if (error) throw error;
  const resource = live.of(entry).resource && (await live.resolve(entry));
  if (!resource) return unserved(pass, unit, entry);
  if (!object) {
    if (entry.mode === "run" && entry.applied === unit.source.inputs) return "done";
    step.note(`${describeEntry(entry)} is missing, and is created for ${unit.source.name}.`);
    const made = await create(step, resource, await manifestOf(unit, entry));
    settle(pass, unit, entry, made);
    outcome.created.push({ entry, resource, object: made });
    return "done";
  }
  const standing = standingOf(object, hub);
  if (typeof standing === "object") {
    skip(pass, describeEntry(entry), standing);
    return "done";
  }
  if (object.metadata.deletionTimestamp) return wait(pass, entry, "its deletion to finish, to be created again");
  if (entry.mode === "create") {
    if (standing === "ours") return "done";
    live.set(entry, await step.hub.patch(resource, object, { metadata: { labels: labelsOf(hub) } }));
    outcome.updated++;
    return "done";
  }
  if (!entry.storageClass && (standing === "adoptable" || !(await isUpToDate(unit, entry, object)))) {
    await updateEntry(pass, unit, entry, resource, object);
  }
  if (entry.storageClass) {
    const detail = `its storage class is ${entry.storageClass}, which cannot be changed`;
    skip(pass, describeEntry(entry), { reason: "StorageClassDiffers", detail });
  }
  return "done";
}

export function failToRender(pass: Pass, { source: { name } }: Unit, message: string): void {
  fail(pass, { component: name, name, kind: "Chart", message: `cannot render ${name}: ${message}` });
}

async function applyEntry(pass: Pass, unit: Unit, entry: Entry): Promise<State> {
  if (mustYield(pass)) return "pending";
  try {
    return await converge(pass, unit, entry);
  } catch (error) {
    if (error instanceof MissingApiError) return unserved(pass, unit, entry);
    if (error instanceof PausedError) {
      skip(pass, describeEntry(entry), { reason: "Paused", detail: error.message });
      return "pending";
    }
    if (error instanceof InputError) failToRender(pass, unit, error.message);
    else fail(pass, { ...entry, component: unit.source.name, message: refusalMessage(error, entry) });
    return "failed";
  }
}

/** Applies these entries of a unit, a wave at a time. True if none is left to do. */
export async function applyUnit(pass: Pass, unit: Unit, entries: readonly Entry[]): Promise<boolean> {
  let complete = true;
  for (const wave of applyWaves(entries)) {
    const states = await pMap(wave, (entry) => applyEntry(pass, unit, entry), { concurrency: CONCURRENCY });
    if (states.includes("failed")) return false;
    complete &&= !states.includes("pending");
  }
  return complete;
}
