import * as z from "zod";
import { describeIssues, InputError, isRecord, messageOf } from "../../../shared/index.ts";
import type { Cluster } from "../api/cluster.ts";
import { type DeploymentSpec, type Registries, registriesSchema, type Template } from "../api/config.ts";
import { DEFAULT_AGENT_NAMESPACE, IMAGE_REGISTRIES } from "../api/names.ts";
import type { WorkSpec } from "../api/work.ts";
import { parseOrNothing } from "../stored.ts";
import { isBinding, isHook, isWorkload, type Manifest, manifestId, manifestSchema } from "./manifest.ts";
import {
  CA_BUNDLE_KEY,
  type Decoration,
  decorateHook,
  decorateWorkload,
  HUB_KUBECONFIG_PATH,
  proxyConfigMapName,
} from "./pods.ts";
import { substituter } from "./variables.ts";
import { deployOptions, hookSpec } from "./work-options.ts";

/** The hub's webhook refuses a Work whose manifests are larger. */
export const MAX_WORK_BYTES = 500 * 1024;
/** Hooks are kept in an annotation, and an object's annotations may total 256 KiB. */
export const MAX_HOOK_BYTES = 128 * 1024;

export interface RenderInput {
  addon: string;
  cluster: Cluster;
  template: Template;
  /** Undefined without an AddOnDeploymentConfig. */
  config: DeploymentSpec | undefined;
}

export interface Rendering {
  /** In the template's order, without hooks. */
  manifests: Manifest[];
  options: WorkSpec;
  hook: WorkSpec | undefined;
  /** Where the agent finds its credentials. */
  namespace: string;
  /** The mirrors that were applied: the one input that no config hash covers. */
  registries: Registries;
}

export function byteSize(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

const annotationSchema = z.object({ registries: registriesSchema.nullish() });

function registriesFor({ cluster, config }: RenderInput): Registries {
  const text = cluster.metadata.annotations?.[IMAGE_REGISTRIES];
  if (config?.registries?.length || !text) return config?.registries ?? [];
  const parsed = annotationSchema.safeParse(parseOrNothing(text));
  if (parsed.success) return parsed.data.registries ?? [];
  throw new InputError(
    `annotation ${IMAGE_REGISTRIES} of ManagedCluster ${cluster.metadata.name} is not {"registries":[…]}`,
  );
}

function decorationFor(input: RenderInput, namespace: string): Decoration {
  const { addon, cluster, template, config = {} } = input;
  const defaults: [string, string][] = template.spec.registration ? [["HUB_KUBECONFIG", HUB_KUBECONFIG_PATH]] : [];
  const fixed: [string, string][] = [["CLUSTER_NAME", cluster.metadata.name]];
  if (namespace) fixed.push(["INSTALL_NAMESPACE", namespace]);
  const custom = (config.customizedVariables ?? []).map(({ name, value = "" }): [string, string] => [name, value]);
  const variables = new Map([...defaults, ...custom, ...fixed]);
  const builtIn = [...defaults, ...fixed].map(([name]) => name);
  return { addon, template, config, variables, builtIn, registries: registriesFor(input) };
}

function moveTo(namespace: string, manifest: Manifest): void {
  const { metadata, subjects } = manifest;
  if (metadata.namespace) metadata.namespace = namespace;
  if (manifest.kind === "Namespace") metadata.name = namespace;
  if (isBinding(manifest) && Array.isArray(subjects)) {
    for (const subject of subjects.filter(isRecord)) subject.namespace = namespace;
  }
}

function renderManifest(raw: unknown, decoration: Decoration, namespace: string): Manifest {
  let manifest = manifestSchema.parse(raw);
  if (namespace) moveTo(namespace, manifest);
  if (isWorkload(manifest)) manifest = decorateWorkload(manifest, decoration);
  else if (isHook(manifest)) manifest = decorateHook(manifest, decoration);
  const size = byteSize(manifest);
  if (size <= MAX_WORK_BYTES) return manifest;
  throw new InputError(
    `${manifest.kind} ${manifest.metadata.name} is too large: ${Math.ceil(size / 1024)} KiB, over the limit of 500 KiB`,
  );
}

/** The proxy's CA bundle, beside each workload that mounts it. */
function proxyConfigMaps({ addon, config }: Decoration, workloads: readonly Manifest[], fallback: string): Manifest[] {
  const bundle = config.proxyConfig?.caBundle;
  if (!bundle) return [];
  const data = { [CA_BUNDLE_KEY]: Buffer.from(bundle, "base64").toString() };
  const namespaces = workloads.length > 0 ? workloads.map(({ metadata }) => metadata.namespace) : [fallback];
  return namespaces.map((namespace) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: proxyConfigMapName(addon), namespace },
    data,
  }));
}

/** What a template gives one cluster. Throws an `InputError` that names the manifest and the cause. */
export function render(input: RenderInput): Rendering {
  const { template, config } = input;
  const { agentSpec = {} } = template.spec;
  const moved = config ? (config.agentInstallNamespace ?? DEFAULT_AGENT_NAMESPACE) : "";
  const decoration = decorationFor(input, moved);
  const substitute = substituter(decoration.variables);
  const all = (agentSpec.workload?.manifests ?? []).map((raw, index) => {
    try {
      return renderManifest(substitute(raw), decoration, moved);
    } catch (error) {
      const cause = error instanceof z.ZodError ? describeIssues(error) : messageOf(error);
      throw new InputError(`manifest ${index + 1} of AddOnTemplate ${template.metadata.name}: ${cause}`);
    }
  });
  const workloads = all.filter(isWorkload);
  const first = (kind: string): string | undefined => workloads.find((each) => each.kind === kind)?.metadata.namespace;
  const namespace = moved || first("Deployment") || first("DaemonSet") || DEFAULT_AGENT_NAMESPACE;
  const deployed = [...all.filter((each) => !isHook(each)), ...proxyConfigMaps(decoration, workloads, namespace)];
  // Moving to one namespace can make several manifests the same object.
  const manifests = [...new Map(deployed.map((manifest) => [manifestId(manifest), manifest])).values()];
  const hook = hookSpec(all.filter(isHook), agentSpec);
  if (hook && byteSize(hook) > MAX_HOOK_BYTES) {
    throw new InputError(`the pre-delete hooks of AddOnTemplate ${template.metadata.name} exceed the limit of 128 KiB`);
  }
  return {
    manifests,
    options: deployOptions(manifests, agentSpec, moved),
    hook,
    namespace,
    registries: decoration.registries,
  };
}
