import pMap from "p-map";
import { type KubeObject, MissingApiError, PausedError } from "../../shared/index.ts";
import { allEntries, type ComponentRecord, describeEntry, type Entry, idOf } from "./inventory.ts";
import { CONCURRENCY } from "./live.ts";
import { groupKind } from "./manifests.ts";
import { ourFields, type Skip, standingOf } from "./ownership.ts";
import { mustYield, type Pass, refusalMessage, skip } from "./pass.ts";
import { namespaceOf } from "./resources.ts";
import { asksToBeKept } from "./shape.ts";
import { removeWaves } from "./waves.ts";

const SYSTEM_NAMESPACE = /^(default|hubstep|kube-(system|public|node-lease))$/;

/** `forget` takes it out of the inventory. `left` stays there, but holds nothing up. */
type State = "forget" | "left" | "waiting" | "failed";

export function isNamespace(entry: Entry): boolean {
  return groupKind(entry) === "Namespace";
}

function isKept({ hub }: Pass, entry: Entry): boolean {
  if (entry.keep) return true;
  return isNamespace(entry) && (!entry.created || entry.name === namespaceOf(hub) || SYSTEM_NAMESPACE.test(entry.name));
}

function objection({ hub }: Pass, object: KubeObject): Skip | undefined {
  const standing = standingOf(object, hub);
  if (typeof standing === "object") return standing;
  // Under Adopt, ours may have lost its labels. One that we never wrote is another object under the same name.
  if (standing === "ours" || ourFields(object).length > 0) return undefined;
  return { reason: "Unlabelled", detail: "the installer neither created nor adopted it" };
}

function mayExist({ live }: Pass, entry: Entry): boolean {
  const { object, error } = live.of(entry);
  return Boolean(object ?? error);
}

/** Deleting a namespace deletes all that is in it. */
function occupant(pass: Pass, namespace: string): Entry | undefined {
  for (const { objects, dropped } of pass.inventory.records.values()) {
    const found = [...objects, ...dropped.filter((entry) => mayExist(pass, entry))].find(
      (entry) => entry.namespace === namespace,
    );
    if (found) return found;
  }
  return undefined;
}

async function removeEntry(pass: Pass, entry: Entry): Promise<State> {
  const { step, live, outcome } = pass;
  const name = describeEntry(entry);
  const { resource, object, error } = live.of(entry);
  if (isKept(pass, entry) && !entry.namespace) {
    if (object && isNamespace(entry) && !entry.created) step.note(`${name} stays: the installer did not create it.`);
    return "forget";
  }
  if (error) throw error;
  if (!resource || !object) return "forget";
  if (entry.keep || asksToBeKept(object.metadata.annotations)) return entry.namespace ? "left" : "forget";
  const tenant = isNamespace(entry) ? occupant(pass, entry.name) : undefined;
  const reason =
    objection(pass, object) ?? (tenant && { reason: "InUse", detail: `it holds ${describeEntry(tenant)}` });
  if (reason) {
    skip(pass, name, reason);
    return "left";
  }
  if (mustYield(pass)) return "waiting";
  let remaining: KubeObject | undefined = object;
  if (!object.metadata.deletionTimestamp) {
    step.note(`${name} is no longer wanted, and is deleted.`);
    await step.hub.delete(resource, object);
    outcome.deleted++;
    remaining = await live.refresh(entry);
  }
  if (remaining?.metadata.uid !== object.metadata.uid) return "forget";
  const { finalizers = [], deletionTimestamp } = remaining.metadata;
  const message = `${name} is still being deleted${finalizers.length > 0 ? ` (finalizers: ${finalizers.join(", ")})` : ""}`;
  step.note(`${message}.`);
  outcome.blockers.push({ message, since: deletionTimestamp ? Date.parse(deletionTimestamp) : step.now() });
  return "waiting";
}

async function tryRemove(pass: Pass, entry: Entry): Promise<State> {
  try {
    return await removeEntry(pass, entry);
  } catch (error) {
    if (error instanceof MissingApiError) return "forget";
    if (error instanceof PausedError) {
      skip(pass, describeEntry(entry), { reason: "Paused", detail: error.message });
      return "waiting";
    }
    const message = refusalMessage(error, entry);
    pass.step.note(`${describeEntry(entry)} cannot be removed: ${message}`);
    pass.outcome.blockers.push({ message });
    return "failed";
  }
}

/**
 * Deletes the chosen ones among a record's dropped objects, a wave at a time. One that another component wants is
 * handed over instead. True if it must wait for an object to go.
 */
export async function removeDropped(
  pass: Pass,
  record: ComponentRecord,
  chosen: (entry: Entry) => boolean,
): Promise<boolean> {
  const candidates = record.dropped.filter(chosen);
  if (candidates.length === 0) return false;
  const wanted = new Map(
    [...pass.inventory.records.values()].flatMap(({ objects }) => objects.map((e) => [idOf(e), e])),
  );
  const forgotten = new Set<Entry>();
  const deletable = new Set(allEntries(pass.inventory).flatMap(({ created, name }) => (created ? [name] : [])));
  for (const entry of candidates) {
    const heir = wanted.get(idOf(entry));
    if (heir) {
      heir.owned ||= entry.owned;
      heir.created ||= entry.created;
    }
    // A skipped object is remembered only while it stands in the way of deleting its namespace.
    const guards = deletable.has(entry.namespace ?? "") && mayExist(pass, entry);
    if (heir || !(entry.owned || guards)) forgotten.add(entry);
  }
  let states: State[] = [];
  for (const wave of removeWaves(candidates.filter((entry) => entry.owned && !forgotten.has(entry)))) {
    states = await pMap(wave, (entry) => tryRemove(pass, entry), { concurrency: CONCURRENCY });
    for (const [index, entry] of wave.entries()) if (states[index] === "forget") forgotten.add(entry);
    if (states.includes("waiting") || states.includes("failed")) break;
  }
  record.dropped = record.dropped.filter((entry) => !forgotten.has(entry));
  return states.includes("waiting");
}
