import * as z from "zod";
import { InputError } from "../../../shared/index.ts";
import type { DeploymentSpec, Registries, Template } from "../api/config.ts";
import { identify, type Manifest } from "./manifest.ts";

const list = z.array(z.unknown()).nullish();
const containerSchema = z.looseObject({
  name: z.string(),
  image: z.string().optional(),
  env: list,
  volumeMounts: list,
});
const podSchema = z.looseObject({
  containers: z.array(containerSchema),
  initContainers: z.array(containerSchema).nullish(),
  volumes: list,
});
type Pod = z.infer<typeof podSchema>;

const podOwnerSchema = z.looseObject({ spec: z.looseObject({ template: z.looseObject({ spec: podSchema }) }) });
const barePodSchema = z.looseObject({ spec: podSchema });

export const HUB_KUBECONFIG_PATH = "/managed/hub-kubeconfig/kubeconfig";
export const CA_BUNDLE_KEY = "ca-bundle.crt";

/** What an agent's pods are given. */
export interface Decoration {
  addon: string;
  template: Template;
  config: DeploymentSpec;
  variables: ReadonlyMap<string, string>;
  /** The built-in variables that apply, in the order of their environment entries. */
  builtIn: readonly string[];
  registries: Registries;
}

export function proxyConfigMapName(addon: string): string {
  return `${addon}-proxy-ca`;
}

export function mirrorImage(image: string, registries: Registries): string {
  const trim = (prefix = ""): string => prefix.replace(/\/$/, "");
  const match = registries.findLast(({ source }) => image.startsWith(trim(source)));
  if (!match) return image;
  const [source, mirror] = [trim(match.source), trim(match.mirror)];
  if (source) return mirror + image.slice(source.length);
  const lastSegment = image.slice(image.lastIndexOf("/") + 1);
  return mirror ? `${mirror}/${lastSegment}` : lastSegment;
}

function mounts({ addon, template, config }: Decoration): { name: string; mountPath: string; source: object }[] {
  const credentials = (template.spec.registration ?? []).map(({ type, customSigner }) => {
    if (type === "KubeClient") {
      const source = { secret: { secretName: `${addon}-hub-kubeconfig` } };
      return { name: "hub-kubeconfig", mountPath: "/managed/hub-kubeconfig", source };
    }
    if (!customSigner) throw new InputError(`a registration of type ${type} has no customSigner`);
    const signer = customSigner.signerName.replaceAll("/", "-");
    const source = { secret: { secretName: `${addon}-${signer}-client-cert` } };
    return { name: `cert-${signer.replaceAll(".", "-")}`, mountPath: `/managed/${signer}`, source };
  });
  const source = { configMap: { name: proxyConfigMapName(addon) } };
  const proxy = config.proxyConfig?.caBundle
    ? [{ name: "proxy-ca-bundle", mountPath: "/managed/proxy-ca", source }]
    : [];
  return [...new Map([...credentials, ...proxy].map((mount) => [mount.name, mount])).values()];
}

function environment({ config, variables, builtIn }: Decoration): { name: string; value: string | undefined }[] {
  const { httpProxy, httpsProxy, noProxy, caBundle } = config.proxyConfig ?? {};
  const proxies = Object.entries({ HTTP_PROXY: httpProxy, HTTPS_PROXY: httpsProxy, NO_PROXY: noProxy });
  return [
    ...builtIn.map((name) => ({ name, value: variables.get(name) })),
    ...proxies.flatMap(([name, value]) =>
      value ? [name, name.toLowerCase()].map((each) => ({ name: each, value })) : [],
    ),
    ...(caBundle ? [{ name: "CA_BUNDLE_FILE_PATH", value: `/managed/proxy-ca/${CA_BUNDLE_KEY}` }] : []),
  ];
}

function resourcesFor({ resourceRequirements = [] }: DeploymentSpec, id: readonly (string | undefined)[]): unknown {
  const matches = resourceRequirements.filter(({ containerID }) => {
    const parts = containerID.split(":");
    if (parts.length !== 3)
      throw new InputError(`containerID "${containerID}" is not <resource>:<workload>:<container>`);
    return parts.every((part, index) => part === "*" || part === id[index]);
  });
  return matches.at(-1)?.resources;
}

function append(existing: unknown[] | null | undefined, added: readonly unknown[]): unknown[] | undefined {
  return added.length > 0 ? [...(existing ?? []), ...added] : (existing ?? undefined);
}

function mirrorImages(pod: Pod, registries: Registries): void {
  for (const container of [...pod.containers, ...(pod.initContainers ?? [])]) {
    container.image &&= mirrorImage(container.image, registries);
  }
}

/** A Deployment or DaemonSet with its credentials, environment, placement, mirrors, proxy and resources. */
export function decorateWorkload(manifest: Manifest, decoration: Decoration): Manifest {
  const { config, registries } = decoration;
  const parsed = podOwnerSchema.parse(manifest);
  const pod = parsed.spec.template.spec;
  const volumes = mounts(decoration);
  const { resource, name: workload } = identify(manifest);
  for (const container of pod.containers) {
    container.env = append(container.env, environment(decoration));
    container.volumeMounts = append(
      container.volumeMounts,
      volumes.map(({ name, mountPath }) => ({ name, mountPath })),
    );
    container.resources = resourcesFor(config, [resource, workload, container.name]) ?? container.resources;
  }
  pod.volumes = append(
    pod.volumes,
    volumes.map(({ name, source }) => ({ name, ...source })),
  );
  const { nodeSelector, tolerations } = config.nodePlacement ?? {};
  if (nodeSelector) pod.nodeSelector = nodeSelector;
  if (nodeSelector || tolerations) pod.tolerations = tolerations;
  mirrorImages(pod, registries);
  return { ...manifest, spec: parsed.spec };
}

/** A hook with its images mirrored. */
export function decorateHook(manifest: Manifest, { registries }: Decoration): Manifest {
  if (manifest.kind === "Pod") {
    const { spec } = barePodSchema.parse(manifest);
    mirrorImages(spec, registries);
    return { ...manifest, spec };
  }
  const { spec } = podOwnerSchema.parse(manifest);
  mirrorImages(spec.template.spec, registries);
  return { ...manifest, spec };
}
