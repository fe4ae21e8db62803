import { hasStatus, metadataOf, Secrets } from "../../shared/index.ts";
import { applyUnit, failToRender } from "./apply.ts";
import type { Catalog } from "./catalog.ts";
import { allEntries, describeEntry, type Entry, type Inventory, idOf } from "./inventory.ts";
import { type Pass, skip } from "./pass.ts";
import { isNamespace, removeDropped } from "./remove.ts";
import { namespaceOf } from "./resources.ts";
import { CRDS, ROLES, type Source } from "./sources.ts";
import { claim, retarget, survey, type Unit } from "./survey.ts";

/** Gives every component a record, in catalogue order. Those that the catalogue has lost come last. */
function arrange({ records }: Inventory, names: readonly string[]): void {
  const earlier = new Map(records);
  records.clear();
  for (const name of new Set([...names, ...earlier.keys()])) {
    records.set(name, earlier.get(name) ?? { objects: [], dropped: [] });
  }
}

async function checkPullSecret({ step, hub, outcome }: Pass): Promise<void> {
  const [name, namespace] = [hub.spec?.imagePullSecret, namespaceOf(hub)];
  try {
    if (!name || (await step.hub.get(metadataOf(Secrets), { name, namespace }))) return;
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    const message = `Secret ${namespace}/${name} is used unchecked. To have it checked, list ${namespace} under controllers.hub-installer.pullSecretNamespaces.`;
    return step.event(hub, { type: "Normal", reason: "PullSecretUnchecked", message });
  }
  const message = `Secret ${namespace}/${name}, named by spec.imagePullSecret, does not exist.`;
  outcome.problem ??= { reason: "RequirementsNotMet", message };
}

/** The unit's objects, but for those that an earlier component renders too: two would undo each other's writes. */
function ownEntries(pass: Pass, { source, record }: Unit, renderedBy: Map<string, string>): Entry[] {
  return record.objects.filter((entry) => {
    const first = renderedBy.get(idOf(entry));
    if (first === undefined) return renderedBy.set(idOf(entry), source.name);
    entry.applied = undefined;
    const detail = `${source.name} renders it too, and the version of ${first} is used`;
    if (!isNamespace(entry)) skip(pass, describeEntry(entry), { reason: "Duplicate", detail });
    return false;
  });
}

/** Applies one unit. While another is awaited, it is only repaired. True if it is applied at its current inputs. */
async function installUnit(pass: Pass, unit: Unit, entries: readonly Entry[], awaited?: string): Promise<boolean> {
  const { step, outcome } = pass;
  const { source, record, changed, error } = unit;
  if (error !== undefined) {
    if (source.name === CRDS) outcome.problem ??= { reason: "FailedRenderingCRD", message: error };
    else failToRender(pass, unit, error);
    return false;
  }
  if (changed && awaited) {
    step.note(`${source.name} waits for ${awaited}.`);
    return false;
  }
  const failures = outcome.failures.length;
  if (await applyUnit(pass, unit, entries)) {
    record.inputs = source.inputs;
    if (entries.length > 0) step.note(`${source.name} is applied: ${entries.length} objects.`);
    return true;
  }
  // The catalogue's folders are no components, and every component counts on them.
  const own = [CRDS, ROLES].includes(source.name) ? outcome.failures.splice(failures) : [];
  const message = own.map((failure) => failure.message).sort()[0];
  if (message) outcome.problem ??= { reason: "FailedDeployingComponent", message };
  return false;
}

/** In catalogue order, applies what is enabled and removes what is not. Then prunes what the charts dropped. */
export async function install(pass: Pass, catalog: Catalog, sources: readonly Source[]): Promise<void> {
  const { step, inventory, live, outcome } = pass;
  const names = [CRDS, ROLES, ...catalog.components.map(({ name }) => name)];
  arrange(inventory, names);
  const units = new Map((await survey(pass, sources)).map((unit) => [unit.source.name, unit]));
  for (const [name, record] of inventory.records) if (!units.has(name)) retarget(record, []);
  await live.read(allEntries(inventory));
  for (const unit of units.values()) claim(pass, unit);
  await inventory.save(step);

  outcome.surveyed = true;
  // What the catalogue seems to have dropped may have moved to a chart that did not render.
  const unrendered = [...units.values()].find(({ error }) => error !== undefined)?.source.name;
  const mayPrune = (name: string): boolean => !unrendered || (names.includes(name) && !units.has(name));
  if (unrendered) step.note(`Nothing that the catalogue dropped is pruned until ${unrendered} renders.`);
  const renderedBy = new Map<string, string>();
  const applied = new Set<string>();
  let awaited: string | undefined;
  for (const [name, record] of inventory.records) {
    if (name === ROLES) await checkPullSecret(pass);
    if (outcome.problem) awaited = `this to be put right: ${outcome.problem.message.replace(/\.$/, "")}`;
    const unit = units.get(name);
    if (unit) {
      if (await installUnit(pass, unit, ownEntries(pass, unit, renderedBy), awaited)) applied.add(name);
    } else if (!awaited && mayPrune(name) && (await removeDropped(pass, record, (entry) => !isNamespace(entry)))) {
      awaited = `${name} to be removed`;
    }
  }
  outcome.applied = applied.size === units.size;

  // An old object goes only once its successors are in place, and a namespace only after what we put in it.
  const settled = [...inventory.records].filter(
    ([name]) => !awaited && mayPrune(name) && (applied.has(name) || !units.has(name)),
  );
  for (const [name, record] of settled) {
    if (units.has(name)) await removeDropped(pass, record, (entry) => !isNamespace(entry));
  }
  for (const [name, record] of settled) {
    await removeDropped(pass, record, isNamespace);
    if (!names.includes(name) && record.dropped.length === 0) inventory.records.delete(name);
  }
  await inventory.save(step);
}
