import { canonicalJson, isRecord, sha256 } from "../../shared/index.ts";
import { APPLIED_HASH, EDITABLE } from "./annotations.ts";
import type { Entry } from "./inventory.ts";
import { CLUSTER_ROLE, CRD, DEPLOYMENT, dig, digList, groupKind, type Manifest, parseScalar } from "./manifests.ts";
import type { DeploymentOverride, Toleration } from "./resources.ts";

export const NETWORK_POLICY = "NetworkPolicy.networking.k8s.io";
export const MARKER = "InternalHubComponent.operator.open-cluster-management.io";
export const JOB = "Job.batch";
const API_SERVICE = "APIService.apiregistration.k8s.io";

/** Hooks of install and upgrade are applied as ordinary objects. Those of test, rollback and deletion must never run. */
export function isInstalled({ metadata }: Manifest): boolean {
  const hooks = metadata.annotations["helm.sh/hook"];
  return !hooks || /install|upgrade/.test(hooks);
}

export function asksToBeKept(annotations: Readonly<Record<string, string>> = {}): boolean {
  return annotations["helm.sh/resource-policy"]?.trim().toLowerCase() === "keep";
}

/** How an object is treated from then on, which the inventory remembers so that no render is needed to know it. */
export function treatmentOf(manifest: Manifest): Pick<Entry, "mode" | "keep"> {
  const kind = groupKind(manifest);
  const { annotations } = manifest.metadata;
  const createOnly = annotations[EDITABLE] === "true" || [API_SERVICE, NETWORK_POLICY, MARKER].includes(kind);
  const expires = kind === JOB && typeof dig(manifest, "spec", "ttlSecondsAfterFinished") === "number";
  return {
    mode: expires ? "run" : createOnly ? "create" : undefined,
    keep: kind === CRD || asksToBeKept(annotations) || undefined,
  };
}

/** Sets the variables that the hub gives for a Deployment's containers, in place of any of the same name. */
export function overrideEnvironment(manifest: Manifest, overrides: readonly DeploymentOverride[]): void {
  if (groupKind(manifest) !== DEPLOYMENT) return;
  const wanted = overrides
    .filter(({ name }) => name === manifest.metadata.name)
    .flatMap((each) => each.containers ?? []);
  for (const container of digList(manifest, "spec", "template", "spec", "containers")) {
    const added = wanted.filter(({ name }) => name === container.name).flatMap(({ env = [] }) => env);
    const variables = [...digList(container, "env"), ...added.filter(({ name }) => name)];
    if (variables.length > 0) container.env = [...new Map(variables.map((each) => [each.name, each])).values()];
  }
}

/** A chart that leaves a toleration's `true` or `1` unquoted renders a value that Kubernetes refuses. */
export function restoreTolerationText(manifest: Manifest, given: readonly Toleration[]): void {
  const rendered = [["spec"], ["spec", "jobTemplate", "spec"]].flatMap((path) =>
    digList(manifest, ...path, "template", "spec", "tolerations"),
  );
  for (const field of ["key", "value"] as const) {
    for (const toleration of rendered.filter((each) => ["number", "boolean"].includes(typeof each[field]))) {
      const source = given.find((each) => parseScalar(each[field] ?? "") === toleration[field]);
      toleration[field] = source?.[field] ?? toleration[field];
    }
  }
}

export function pointConversionWebhook(crd: Manifest, namespace: string): void {
  const service = dig(crd, "spec", "conversion", "webhook", "clientConfig", "service");
  if (isRecord(service)) service.namespace = namespace;
}

/** Whether a CA bundle only holds the place for an injected one. `Cg==`, a newline, is the customary filler. */
function isBlank(bundle: unknown): boolean {
  if (typeof bundle !== "string") return !bundle;
  return /^[A-Za-z0-9+/=\s]*$/.test(bundle) && Buffer.from(bundle, "base64").toString().trim() === "";
}

/** Rewrites fields whose ownership the API server could not track, or that another controller exists to fill. */
export function normalise(manifest: Manifest): void {
  const kind = groupKind(manifest);
  delete manifest.status;
  for (const field of ["creationTimestamp", "resourceVersion", "uid", "managedFields"]) delete manifest.metadata[field];
  if (kind === CLUSTER_ROLE && manifest.aggregationRule) delete manifest.rules;
  const conversion = kind === CRD ? [dig(manifest, "spec", "conversion", "webhook")] : [];
  for (const webhook of [...digList(manifest, "webhooks"), ...conversion]) {
    const clientConfig = dig(webhook, "clientConfig");
    if (isRecord(clientConfig) && isBlank(clientConfig.caBundle)) delete clientConfig.caBundle;
  }
  const plain = Object.entries(kind === "Secret" && isRecord(manifest.stringData) ? manifest.stringData : {});
  if (plain.length > 0 && plain.every(([, text]) => typeof (text ?? "") === "string")) {
    const encoded = plain.map(([key, text]) => [key, Buffer.from(String(text ?? "")).toString("base64")]);
    manifest.data = { ...(isRecord(manifest.data) && manifest.data), ...Object.fromEntries(encoded) };
    delete manifest.stringData;
  }
}

/** Adds the hub's labels, and then a hash of the whole, by which a later pass knows that the object is current. */
export function stamp(manifest: Manifest, labels: Readonly<Record<string, string>>): void {
  Object.assign(manifest.metadata.labels, labels);
  manifest.metadata.annotations[APPLIED_HASH] = sha256(canonicalJson(manifest));
}
