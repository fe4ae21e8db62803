import {
  findCondition,
  InputError,
  isTrue,
  type KubeObject,
  messageOf,
  nextTick,
  type ObjectName,
  qualifiedName,
  type Result,
  Secrets,
  timestamp,
} from "../../../shared/index.ts";
import { type Addon, ClusterManagementAddOns, ManagedClusterAddOns } from "../api/addon.ts";
import { CertificateSigningRequests, type SigningRequest } from "../api/certificate.ts";
import { ManagedClusters } from "../api/cluster.ts";
import { AddOnTemplates, type CustomSigner, type Template } from "../api/config.ts";
import { ADDON_NAME, CLUSTER_NAME, KUBE_CLIENT_SIGNER } from "../api/names.ts";
import { StatusWriter, verdict } from "../cluster/status-writer.ts";
import type { AddonStep, Settings } from "../settings.ts";
import { isMeantFor, readReferent } from "../template/inputs.ts";
import { objection } from "./approval.ts";
import { explainRefusal } from "./refusal.ts";

/** Present only while a certificate cannot be approved or signed. */
const TYPE = "CertificateIssued";
const RETRY_MS = 60_000;

export function requesterOf({ metadata: { name, labels } }: KubeObject): ObjectName | undefined {
  const [addon, cluster] = [labels?.[ADDON_NAME], labels?.[CLUSTER_NAME]];
  return addon && cluster && name.startsWith("addon-") ? { name: addon, namespace: cluster } : undefined;
}

export function isSettled({ status }: SigningRequest): boolean {
  return Boolean(
    status?.certificate || findCondition(status?.conditions, "Denied") || findCondition(status?.conditions, "Failed"),
  );
}

export function caSecretOf(
  { signingCA }: CustomSigner,
  { managerNamespace }: Settings,
): { namespace: string; name: string } {
  return { namespace: signingCA.namespace || managerNamespace, name: signingCA.name };
}

async function templateOf({ hub }: AddonStep, addon: Addon): Promise<Template | undefined> {
  const template = (await readReferent(hub.shared, AddOnTemplates, addon.status?.configReferences))?.object;
  const management = await hub.shared.get(ClusterManagementAddOns, { name: addon.metadata.name });
  return template && isMeantFor(template, addon, management) ? template : undefined;
}

async function signWith(step: AddonStep, request: SigningRequest, signer: CustomSigner): Promise<void> {
  const id = caSecretOf(signer, step.settings);
  const secret = await step.hub.get(Secrets, id);
  if (!secret) throw new InputError(`the signing CA, Secret ${qualifiedName(id)}, does not exist`);
  const { sign } = await import("./x509.ts");
  const pem = await sign(request.spec.request, secret.data ?? {}, step.now()).catch((error: unknown) => {
    throw new InputError(`cannot sign with Secret ${qualifiedName(id)}: ${messageOf(error)}`);
  });
  const status = { ...request.status, certificate: Buffer.from(pem).toString("base64") };
  await step.hub.updateStatus(CertificateSigningRequests, { ...request, status });
}

async function issue(
  step: AddonStep,
  pending: SigningRequest,
  addon: Addon,
  signer: CustomSigner | undefined,
): Promise<boolean> {
  let request = pending;
  if (!isTrue(request.status?.conditions, "Approved")) {
    // The X.509 library is slow to load, and most invocations see no request.
    const { requestedSubject } = await import("./x509.ts");
    const reason = objection(request, requestedSubject(request.spec.request), addon, signer);
    if (reason) {
      step.note(`The request stays pending, because ${reason}.`);
      return false;
    }
    const approved = {
      ...verdict(
        "Approved",
        true,
        "AutoApprovedByHubCSRApprovingController",
        "The request matches the add-on's registration.",
      ),
      lastUpdateTime: timestamp(step.now()),
    };
    const status = { ...request.status, conditions: [...(request.status?.conditions ?? []), approved] };
    request = await step.hub.update(CertificateSigningRequests, { ...request, status }, { subresource: "approval" });
  }
  if (signer) await signWith(step, request, signer);
  return true;
}

/** Approves a template add-on's certificate request if it is what the template registers, and signs for custom signers. */
export async function reconcileCertificate(step: AddonStep, name: string): Promise<Result | undefined> {
  const { hub } = step;
  const request = await hub.get(CertificateSigningRequests, { name });
  const requester = request && !isSettled(request) && requesterOf(request);
  if (!request || !requester) return undefined;
  const [addon, cluster] = await Promise.all([
    hub.get(ManagedClusterAddOns, requester),
    hub.get(ManagedClusters, { name: requester.namespace ?? "" }),
  ]);
  const { signerName } = request.spec;
  const registration = (addon && cluster && (await templateOf(step, addon)))?.spec.registration?.find(
    ({ type, customSigner }) =>
      type === "KubeClient" ? signerName === KUBE_CLIENT_SIGNER : signerName === customSigner?.signerName,
  );
  if (!addon || !registration) {
    step.note(
      `No template add-on ${requester.name} on an existing cluster ${requester.namespace} registers signer ${signerName}.`,
    );
    return undefined;
  }
  const signer = registration.type === "KubeClient" ? undefined : registration.customSigner;
  const writer = new StatusWriter(step, addon);
  try {
    if (await issue(step, request, addon, signer)) writer.unset(TYPE);
  } catch (error) {
    const secret = signer
      ? ` and Secret ${qualifiedName(caSecretOf(signer, step.settings))} under grants.caSecrets`
      : "";
    const message = explainRefusal(error, `List ${signerName} under controllers.addons.grants.signers${secret}`);
    step.note(message);
    // The hub's words name the request, which would make each new one rewrite the status.
    writer.set(verdict(TYPE, false, "CertificateNotIssued", message.replaceAll(name, "…")));
    await writer.flush();
    return { requeueAt: nextTick(step.now(), RETRY_MS) };
  }
  await writer.flush();
  return undefined;
}
