import { isNamespaceEnding, isTrue, type Result, sameJson } from "../../../shared/index.ts";
import {
  type Addon,
  ClusterManagementAddOns,
  ManagedClusterAddOns,
  type Management,
  type Reference,
} from "../api/addon.ts";
import { type Cluster, ManagedClusters } from "../api/cluster.ts";
import { AddOnDeploymentConfigs, AddOnTemplates, type Template } from "../api/config.ts";
import { referenceFor } from "../api/versions.ts";
import type { Work } from "../api/work.ts";
import { isKind, isManaged, isTemplateAddon } from "../configs.ts";
import { nextLook } from "../patience.ts";
import { register } from "../registration/register.ts";
import { ensureTokens } from "../registration/tokens.ts";
import type { AddonStep } from "../settings.ts";
import { deploy } from "../template/deploy.ts";
import { setHealth } from "../template/health.ts";
import { isMeantFor, type Output, readReferent, renderReferences } from "../template/inputs.ts";
import { carries } from "../template/works.ts";
import { type Assignment, assign } from "./assignment.ts";
import { FEEDBACK, needsOnlyStatus, passOnFeedback } from "./feedback.ts";
import { readWorks } from "./find-works.ts";
import { createAddon, updateMetadata } from "./metadata.ts";
import { setProgress } from "./progress.ts";
import { nextReferences } from "./references.ts";
import { StatusWriter, verdict } from "./status-writer.ts";
import { tearDown } from "./teardown.ts";
import { notConfigured } from "./waiting.ts";

const TEMPLATE_KINDS = [AddOnDeploymentConfigs, AddOnTemplates];

/** What one add-on should become, worked out before anything is written. */
interface Target {
  management: Management;
  cluster: Cluster | undefined;
  assignment: Assignment;
  references: Reference[];
  /** The very template that the references name, even while the add-on waits for a newer one. */
  template: Template | undefined;
  /** Empty unless a template may be deployed now, or should be and cannot. */
  output: Output;
}

async function findTarget(
  step: AddonStep,
  subject: { management: Management; cluster: Cluster | undefined; name: string; addon: Addon | undefined },
): Promise<Target> {
  const { management, cluster, addon } = subject;
  const { shared } = step.hub;
  const template = isTemplateAddon(management);
  const assignment = isManaged(management)
    ? await assign(step, { management, cluster: subject.name, addon })
    : { selected: false };
  const references = await nextReferences(shared, addon, { admitted: assignment.admitted, template });
  const configured = assignment.admitted || (!assignment.waiting && isTrue(addon?.status?.conditions, "Configured"));
  const target = { management, cluster, assignment, references, template: undefined, output: {} };
  if (!template || !cluster || cluster.metadata.deletionTimestamp) return target;
  const { object, admitted } = (await readReferent(shared, AddOnTemplates, references)) ?? {};
  if (object && addon && !assignment.admitted && !isMeantFor(object, addon, management)) return target;
  const output = configured
    ? await renderReferences(shared, references, { addon: management.metadata.name, cluster })
    : {};
  return {
    ...target,
    template: admitted ? object : undefined,
    output: output.admitted || output.problem ? output : {},
  };
}

/** Publishes the references and `Configured`. Returns whether the desired configs changed. */
function publish(writer: StatusWriter, { management, assignment, references }: Target): boolean {
  const { addon, status } = writer;
  const desired = (list: readonly Reference[] = []): unknown => list.map(({ desiredConfig }) => desiredConfig);
  const changed = !sameJson(desired(references), desired(status.configReferences));
  status.configReferences = references.length > 0 ? references.map((each) => referenceFor(addon, each)) : undefined;
  if (assignment.admitted)
    writer.set(verdict("Configured", true, "ConfigurationsConfigured", "The desired configs are published."));
  if (assignment.waiting) writer.set(notConfigured(assignment.waiting));
  if (!isTemplateAddon(management)) return changed;
  status.healthCheck = { mode: "Customized" };
  if (!TEMPLATE_KINDS.every((kind) => status.supportedConfigs?.some((each) => isKind(each, kind)))) {
    status.supportedConfigs = TEMPLATE_KINDS.map(({ group, plural }) => ({ group, resource: plural }));
  }
  return changed;
}

async function converge(step: AddonStep, addon: Addon, target: Target, existing: Work[]): Promise<Result> {
  const { management, cluster, assignment, template, output } = target;
  const { rendering } = output;
  const writer = new StatusWriter(step, addon);
  const managed = isManaged(management);
  const admitted = publish(writer, target);
  const granted = [await ensureTokens(step, writer)];
  if (template) granted.push(await register(step, writer, template));
  if (rendering) writer.status.namespace = rendering.namespace;
  if (admitted && rendering) {
    // Admission is on record before any Work changes. The same write says all that holds until the agent answers.
    if (managed) setProgress(writer, existing, true);
    await writer.flush();
  }
  const { works, refusal } = rendering ? await deploy(step, writer.addon, rendering, existing) : { works: existing };
  const problem = output.problem ?? refusal;
  if (isTemplateAddon(management)) await setHealth(writer, works, async () => cluster, problem);
  if (managed) setProgress(writer, works, admitted && !rendering);
  await writer.flush();
  step.note(
    problem
      ? `Its Works are left as they are: ${problem}.`
      : (writer.condition("Progressing")?.message ?? "Its own controller manages it."),
  );
  const refused = refusal !== undefined || granted.includes(false);
  return { requeueAt: refused ? nextLook(step.now()) : assignment.grace?.until };
}

/** The step for one add-on on one cluster. Only it creates the add-on, admits it and renders its Works. */
export async function reconcileCluster(step: AddonStep, name: string, namespace: string): Promise<Result | undefined> {
  const { hub } = step;
  const readCluster = (): Promise<Cluster | undefined> => hub.shared.get(ManagedClusters, { name: namespace });
  const [management, addon] = await Promise.all([
    hub.shared.get(ClusterManagementAddOns, { name }),
    hub.get(ManagedClusterAddOns, { namespace, name }),
    step.part !== FEEDBACK && readCluster(),
  ]);
  if (addon?.metadata.deletionTimestamp) return tearDown(step, addon, await readCluster());
  if (!management || management.metadata.deletionTimestamp) {
    step.note(`ClusterManagementAddOn ${name} is gone or being deleted, so nothing is installed or changed.`);
    const writer = addon && new StatusWriter(step, addon);
    if (writer) await ensureTokens(step, writer).then(() => writer.flush());
    return undefined;
  }
  const works = addon ? await readWorks(hub, management, addon) : [];
  if (addon && step.part === FEEDBACK && needsOnlyStatus(addon, works)) {
    return passOnFeedback(step, management, addon, works);
  }
  const cluster = await readCluster();
  const target = await findTarget(step, { management, cluster, name: namespace, addon });
  const { assignment, output } = target;
  const inputs = { management, cluster, rendering: output.rendering, reassigningSince: assignment.grace?.since };
  if (addon) {
    // A hook stays for as long as the agent that it cleans up after.
    const rendering =
      output.rendering?.hook || works.every((work) => carries(work, target.references)) ? output.rendering : undefined;
    return converge(step, await updateMetadata(step, addon, { ...inputs, rendering }), target, works);
  }
  if (!assignment.selected || cluster?.metadata.deletionTimestamp) return undefined;
  const created = await createAddon(step, namespace, inputs).catch((error: unknown) => {
    if (isNamespaceEnding(error)) return undefined;
    throw error;
  });
  // Works left by an earlier add-on of this name show up as a conflict, and the repeated step takes them over.
  return created && converge(step, created, target, works);
}
