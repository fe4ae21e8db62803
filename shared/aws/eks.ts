import type { SQSClient } from "@aws-sdk/client-sqs";
import { SignatureV4 } from "@smithy/signature-v4";

/** Any SDK client's resolved configuration will do. */
type Identity = Pick<SQSClient["config"], "credentials" | "region" | "sha256">;

/** EKS takes a presigned call to STS as a bearer token, for 15 minutes. Making one sends no request. */
export async function eksToken(cluster: string, { credentials, region, sha256 }: Identity): Promise<string> {
  const name = await region();
  const hostname = `sts.${name}.amazonaws.com${name.startsWith("cn-") ? ".cn" : ""}`;
  const { query } = await new SignatureV4({ service: "sts", region: name, credentials, sha256 }).presign(
    {
      method: "GET",
      protocol: "https:",
      hostname,
      path: "/",
      query: { Action: "GetCallerIdentity", Version: "2011-06-15" },
      headers: { host: hostname, "x-k8s-aws-id": cluster },
    },
    { expiresIn: 60 },
  );
  const url = `https://${hostname}/?${new URLSearchParams(query as Record<string, string>)}`;
  return `k8s-aws-v1.${Buffer.from(url).toString("base64url")}`;
}
