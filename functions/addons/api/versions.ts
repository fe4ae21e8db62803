import type { KubeObject } from "../../../shared/index.ts";
import type { Addon, AddonStatus, ConfigKind, ConfigName, Management, Reference } from "./addon.ts";
import { KUBE_CLIENT_SIGNER, NO_DEFAULT } from "./names.ts";

/** All that differs between v1alpha1 and v1beta1. Everything else is written once, for both. */

export type Subject = {
  user?: string | undefined;
  groups?: string[] | undefined;
  organizationUnits?: string[] | undefined;
};

export interface Registration {
  signerName: string;
  subject: Subject | undefined;
}

function isAlpha({ apiVersion }: KubeObject): boolean {
  return apiVersion.endsWith("/v1alpha1");
}

/** The kinds of config that an add-on lists, with or without a default. */
export function listedKinds({ spec }: Management): ConfigKind[] {
  return spec?.defaultConfigs ?? spec?.supportedConfigs ?? [];
}

export function defaultConfigs({ spec }: Management): ConfigName[] {
  const configs =
    spec?.defaultConfigs ??
    spec?.supportedConfigs?.map(({ group, resource, defaultConfig }) => ({
      group,
      resource,
      name: "",
      ...defaultConfig,
    }));
  return configs?.filter(({ name }) => name !== "" && name !== NO_DEFAULT) ?? [];
}

export function defaultReferencesField(management: Management): "defaultConfigReferences" | "defaultconfigReferences" {
  return isAlpha(management) ? "defaultconfigReferences" : "defaultConfigReferences";
}

/** v1alpha1 repeats each config's name beside `desiredConfig`. */
export function referenceFor(addon: Addon, reference: Reference): Reference {
  const { name, namespace } = reference.desiredConfig ?? {};
  return isAlpha(addon) ? { ...reference, name, namespace } : reference;
}

/** What the agent chose: `csr` or `token`, and the subject that is registered for its hub client. */
export function kubeClientOf({ status }: Addon): { driver?: string | undefined; subject?: Subject | undefined } {
  const clients = status?.registrations?.flatMap(({ kubeClient, signerName, subject }) => {
    if (kubeClient) return [kubeClient];
    return signerName === KUBE_CLIENT_SIGNER ? [{ driver: status.kubeClientDriver, subject }] : [];
  });
  return clients?.find(({ driver }) => driver === "token") ?? clients?.[0] ?? {};
}

/** Groups that this API version's default subjects carry besides the add-on's own. */
export function implicitGroups(addon: Addon): string[] {
  return isAlpha(addon) ? ["system:authenticated"] : [];
}

export function registrationsFor(addon: Addon, registrations: readonly Registration[]): AddonStatus["registrations"] {
  if (registrations.length === 0) return undefined;
  const { driver } = kubeClientOf(addon);
  return registrations.map(({ signerName, subject }) => {
    if (isAlpha(addon)) {
      const { organizationUnits: organizationUnit, ...rest } = subject ?? {};
      return { signerName, subject: subject && { ...rest, ...(organizationUnit && { organizationUnit }) } };
    }
    return signerName === KUBE_CLIENT_SIGNER
      ? { type: "kubeClient", kubeClient: { driver, subject } }
      : { type: "customSigner", customSigner: { signerName, subject } };
  });
}
