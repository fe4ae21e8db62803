import * as z from "zod";
import { conditionSchema, defineResource, objectSchema } from "../../../shared/index.ts";

const requestSchema = objectSchema.extend({
  spec: z.looseObject({ request: z.string(), signerName: z.string(), username: z.string().optional() }),
  status: z
    .looseObject({ conditions: z.array(conditionSchema).optional(), certificate: z.string().optional() })
    .optional(),
});
export type SigningRequest = z.infer<typeof requestSchema>;

export const CertificateSigningRequests = defineResource({
  group: "certificates.k8s.io",
  versions: ["v1"],
  kind: "CertificateSigningRequest",
  plural: "certificatesigningrequests",
  namespaced: false,
  schema: requestSchema,
});
