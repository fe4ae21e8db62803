import { metadataOf, type Resource, RoleBindings, type Watch, watch } from "../../../shared/index.ts";
import { CertificateSigningRequests } from "../api/certificate.ts";
import { ADDON_NAME, TEMPLATE_NAME, TOKEN_INFRASTRUCTURE } from "../api/names.ts";
import { certificateKey, clusterKey, grantKey } from "../keys.ts";
import { isSettled, requesterOf } from "../registration/certificates.ts";
import { GRANT_RESOURCES, granteeOf } from "../registration/revoke.ts";
import { signal } from "./signals.ts";

function grantWatch(resource: Resource, labels: Watch["labels"]): Watch {
  return {
    resource: metadataOf(resource),
    labels,
    keys(object) {
      const grantee = granteeOf(object);
      return grantee
        ? [grantKey(resource.kind, object.metadata), clusterKey(grantee.name, grantee.namespace ?? "")]
        : [];
    },
    follows: (object) => [granteeOf(object) ?? []].flat().map(signal.addon),
  };
}

/** What agents ask for, and what they were granted. */
export const REGISTRATION_WATCHES: Watch[] = [
  watch({
    resource: CertificateSigningRequests,
    labels: { [ADDON_NAME]: true },
    keys: (request) => (isSettled(request) ? [] : [certificateKey(request.metadata.name)]),
    follows: (request) => [requesterOf(request) ?? []].flat().map(signal.addon),
    pace: "prompt",
  }),
  grantWatch(RoleBindings, { [TEMPLATE_NAME]: true }),
  ...GRANT_RESOURCES.map((resource) => grantWatch(resource, { [TOKEN_INFRASTRUCTURE]: "true" })),
];
