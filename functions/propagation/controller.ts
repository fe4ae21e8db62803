import {
  defineController,
  type HubReader,
  PermanentError,
  type Permission,
  type Result,
  type Step,
  splitKey,
} from "../../shared/index.ts";
import { kindNamed, STRAYS_KEY } from "./keys.ts";
import { canPropagate, kindId } from "./kinds.ts";
import { reconcilePolicy } from "./policy-step.ts";
import { report } from "./report.ts";
import * as api from "./resources.ts";
import { Scope, type Settings, settingsSchema } from "./settings.ts";
import { allPolicies, findDependents, findStrays, sweep } from "./sweep.ts";
import { reconcileTemplates } from "./templates.ts";
import { watches } from "./watches.ts";

/**
 * Where owner references are policed, blocking an owner's deletion needs its `finalizers` subresource, and giving an
 * orphaned binding an owner needs `delete`. The controller itself deletes nothing.
 */
function permissions(settings: Settings): Permission[] {
  return [
    ...[api.Policies, api.ClusterPolicies].map((resource) => ({ resource, verbs: ["patch"] })),
    ...[api.Bindings, api.ClusterBindings].map((resource) => ({
      resource,
      verbs: ["create", "update", "patch", "delete"],
    })),
    ...[...Scope.of(settings).kinds.values()].flatMap((resource) => [
      { resource, verbs: ["patch"] },
      { resource, subresource: "finalizers", verbs: ["update"] },
    ]),
  ];
}

async function reconcile(step: Step<Settings>): Promise<Result | undefined> {
  const [type, ...parts] = splitKey(step.key);
  const [first, second, ...rest] = parts;
  if (type === "policy" && second) return reconcilePolicy(step, { namespace: first || undefined, name: second });
  if (type === "dependents") return findDependents(step, parts);
  if (type === STRAYS_KEY) return findStrays(step);
  if (type !== "template" && type !== "sweep") {
    throw new PermanentError("expected a key such as template/Deployment.apps/NAMESPACE/NAME or policy/NAMESPACE/NAME");
  }
  const kind = kindNamed(Scope.of(step.settings), first);
  if (!kind) return void step.note(`${first} is not among the kinds in the config file.`);
  const namespace = (kind.namespaced && second) || undefined;
  if (type === "sweep") return sweep(step, kind, namespace, rest[0]);
  return reconcileTemplates(step, { kind, namespace, names: rest });
}

/** Adds the kinds that policies already select. Access to Secrets is never proposed. */
async function propose({ hub, settings }: { hub: HubReader; settings: Settings }): Promise<Partial<Settings>> {
  const selectors = (await allPolicies(hub, settings)).flatMap((policy) => policy.selectors);
  const extraKinds = [...settings.extraKinds];
  const listed = new Set([...Scope.of(settings).kinds.values()].map(({ group, kind }) => `${kind}.${group}`));
  for (const { apiVersion = "", kind = "" } of new Map(selectors.map((each) => [kindId(each), each])).values()) {
    const served = canPropagate({ apiVersion, kind }) ? await hub.resolve(apiVersion, kind) : undefined;
    const name = `${kind}.${served?.group}`;
    if (!served || listed.has(name) || name === "Secret.") continue;
    listed.add(name);
    extraKinds.push({ apiVersion, kind, plural: served.plural, namespaced: served.namespaced });
  }
  return extraKinds.length > settings.extraKinds.length ? { extraKinds } : {};
}

export default defineController({
  name: "propagation",
  description: "Binds templates to Karmada's propagation policies, with lazy activation that survives restarts",
  settings: settingsSchema,
  resources: [
    api.Policies,
    api.ClusterPolicies,
    api.Bindings,
    api.ClusterBindings,
    api.Overrides,
    api.ClusterOverrides,
    api.Customizations,
    api.InterpreterWebhooks,
  ],
  watches,
  permissions,
  metrics: [
    { name: "BlockedTemplates", description: "Steps that found a template that cannot be bound until someone acts" },
    {
      name: "StuckPolicyDeletions",
      description: "Policies whose templates are not all released five minutes after their deletion",
      alarm: true,
    },
  ],
  reconcile,
  report,
  propose,
});
