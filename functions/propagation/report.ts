import {
  describeObject,
  type Finding,
  type HubReader,
  type KubeObject,
  metadataOf,
  sameJson,
} from "../../shared/index.ts";
import { ifServed } from "./absent.ts";
import { controllerOf, withPolicy } from "./binding.ts";
import { Blocked } from "./blocked.ts";
import { claimsOn, ID_LABELS, sameClaim } from "./claims.ts";
import { HELD } from "./fingerprint.ts";
import { policyFields } from "./inputs.ts";
import { kindId } from "./kinds.ts";
import type { Policy } from "./policy.ts";
import { problemsOf } from "./policy-problems.ts";
import { type BindingSpec, Bindings, ClusterBindings, type Inherited } from "./resources.ts";
import { Scope, type Settings } from "./settings.ts";
import { allPolicies } from "./sweep.ts";

interface Context {
  hub: HubReader;
  settings: Settings;
}

/** The specs of the bindings that a policy has placed, by their template's UID. */
async function placedBindings(hub: HubReader): Promise<Map<string | undefined, BindingSpec>> {
  const specs = new Map<string | undefined, BindingSpec>();
  for (const resource of [Bindings, ClusterBindings]) {
    for await (const { items } of hub.pages(resource)) {
      for (const { metadata, spec } of items) if (spec?.placement) specs.set(controllerOf(metadata)?.uid, spec);
    }
  }
  return specs;
}

/** The claimed templates' metadata, by policy ID. */
async function claimedTemplates({ hub, settings }: Context, policies: Policy[]): Promise<Map<string, KubeObject[]>> {
  const selected = new Set(policies.flatMap(({ selectors }) => selectors.map(kindId)));
  const kinds = [...Scope.of(settings).kinds.values()].filter(({ id }) => selected.has(id));
  const lists = await Promise.all(
    kinds.flatMap((kind) =>
      ID_LABELS.map((label) => ifServed(hub.list(metadataOf(kind), { labels: { [label]: true } }))),
    ),
  );
  const templates = new Map(lists.flatMap((list) => list ?? []).map((each) => [each.metadata.uid, each]));
  return Map.groupBy(templates.values(), ({ metadata }) => claimsOn(metadata)[0]?.id ?? "");
}

async function templateFindings(
  { hub, settings }: Context,
  policy: Policy,
  templates: readonly KubeObject[],
  specs: ReadonlyMap<string | undefined, BindingSpec>,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  const wanted = new Map<boolean, Inherited>();
  for (const template of templates) {
    const namespaced = template.metadata.namespace !== undefined;
    const fields = wanted.get(namespaced) ?? (await policyFields(hub, settings, policy, namespaced));
    wanted.set(namespaced, fields);
    const spec = specs.get(template.metadata.uid);
    if (spec && sameJson(spec, withPolicy(spec, fields))) continue;
    const object = describeObject(template);
    if (policy.lazy && (spec || template.metadata.annotations?.[HELD])) {
      const message = `waits for its next edit to ${spec ? "take the changes of" : "be bound by"} ${policy.title}`;
      findings.push({ topic: "waiting lazy changes", object, message });
    } else {
      const message = `its binding does not follow ${policy.title} yet; if that lasts, see its Events`;
      findings.push({ topic: "pending templates", object, message });
    }
  }
  if (!policy.lazy) return findings;
  const waiting = findings.filter(({ topic }) => topic === "waiting lazy changes").length;
  const total = templates.length;
  const message = `${waiting} of ${total} templates wait for their next edit`;
  const summary = { topic: "lazy policies", object: policy.title, message, progress: { done: total - waiting, total } };
  return [summary, ...findings];
}

/** Who waits is worked out on demand, so that changing a lazy policy costs no write. */
export async function report(context: Context): Promise<Finding[]> {
  const { hub, settings } = context;
  const policies = await allPolicies(hub, settings);
  const [specs, claimed] = await Promise.all([placedBindings(hub), claimedTemplates(context, policies)]);
  const findings: Finding[][] = [];
  for (const policy of policies) {
    const about = (topic: string, message: string): Finding[] => [{ topic, object: policy.title, message }];
    const held = (claimed.get(policy.id) ?? []).filter(({ metadata }) => sameClaim(policy, claimsOn(metadata)[0]));
    if (policy.terminating) {
      findings.push(about("policy deletions", `${held.length} templates are still to be released`));
      continue;
    }
    for (const { message } of await problemsOf(hub, settings, policy)) findings.push(about("policy problems", message));
    findings.push(
      await templateFindings(context, policy, held, specs).catch((error: unknown) =>
        error instanceof Blocked ? about("policy problems", error.message) : Promise.reject(error),
      ),
    );
  }
  return findings.flat();
}
