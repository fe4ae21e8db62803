import type { Addon } from "../api/addon.ts";
import type { SigningRequest } from "../api/certificate.ts";
import type { CustomSigner } from "../api/config.ts";
import { CSR_USER } from "../api/names.ts";
import { AUTHENTICATED, defaultSubject } from "./subjects.ts";
import type { RequestedSubject } from "./x509.ts";

/** Files requests on behalf of clusters that connect over gRPC, and names them in an annotation. */
const GRPC_SERVER = "system:serviceaccount:open-cluster-management-hub:grpc-server-sa";

function isFromCluster({ spec, metadata }: SigningRequest, cluster: string): boolean {
  const requester = (spec.username === GRPC_SERVER ? metadata.annotations?.[CSR_USER] : spec.username) ?? "";
  const prefix = `system:open-cluster-management:${cluster}:`;
  // Every add-on agent's name has the prefix of a cluster called "cluster".
  return requester.startsWith(prefix) && !requester.slice(prefix.length).includes(":addon:");
}

/**
 * Why a request must stay pending, if it must. The expected subject comes from the template and the add-on's name,
 * never from its status, which the agent can write.
 */
export function objection(
  request: SigningRequest,
  subject: RequestedSubject,
  addon: Addon,
  signer: CustomSigner | undefined,
): string | undefined {
  const cluster = addon.metadata.namespace ?? "";
  if (!isFromCluster(request, cluster)) return `it was not made by cluster ${cluster}`;
  const defaults = defaultSubject(addon);
  const { user, groups, organizationUnit, organizationUnits = organizationUnit ?? [] } = signer?.subject ?? {};
  const expectedUser = user || defaults.user;
  const expectedGroups = groups?.length ? groups : defaults.groups;
  if (subject.commonNames.length !== 1 || subject.commonNames[0] !== expectedUser)
    return `its common name is not ${expectedUser}`;
  if (subject.organizations.some((group) => group !== AUTHENTICATED && !expectedGroups.includes(group))) {
    return "it asks for an organisation that is not registered";
  }
  if (!signer && !expectedGroups.every((group) => subject.organizations.includes(group)))
    return "it lacks one of the add-on's groups";
  if (signer && subject.units.some((unit) => !organizationUnits.includes(unit)))
    return "it asks for a unit that is not registered";
  return undefined;
}
