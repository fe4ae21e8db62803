import { createHash, createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { SQSClient } from "@aws-sdk/client-sqs";
import { expect, onTestFinished, test, vi } from "vitest";
import { tokenSource } from "../../shared/aws/credentials.ts";
import { HubUnavailableError } from "../../shared/index.ts";

const credentials = { accessKeyId: "AKID", secretAccessKey: "secret", sessionToken: "a+b/c=" };
const sqs = new SQSClient({ region: "eu-west-1", credentials });

test("an EKS token is a presigned call to STS that signs the cluster's name", async () => {
  const token = await tokenSource(
    "addons",
    { server: "https://hub", eksCluster: "prod" },
    { HUBSTEP_SECRETS: {} },
    sqs,
  )();
  expect(token).toMatch(/^k8s-aws-v1\.[\w-]+$/);
  const { host, searchParams: query } = new URL(Buffer.from(token.split(".")[1], "base64url").toString());
  expect([host, query.get("Action"), query.get("X-Amz-Security-Token")]).toEqual([
    "sts.eu-west-1.amazonaws.com",
    "GetCallerIdentity",
    "a+b/c=",
  ]);

  // Signature Version 4, as STS would check it.
  const signature = query.get("X-Amz-Signature");
  query.delete("X-Amz-Signature");
  query.sort();
  const sha256 = (text) => createHash("sha256").update(text).digest("hex");
  const hmac = (key, text) => createHmac("sha256", key).update(text).digest();
  const request = ["GET", "/", query, `host:${host}`, "x-k8s-aws-id:prod", "", "host;x-k8s-aws-id", sha256("")].join(
    "\n",
  );
  const scope = query.get("X-Amz-Credential").split("/").slice(1);
  const signed = ["AWS4-HMAC-SHA256", query.get("X-Amz-Date"), scope.join("/"), sha256(request)].join("\n");
  expect(scope.slice(1)).toEqual(["eu-west-1", "sts", "aws4_request"]);
  expect(hmac(scope.reduce(hmac, "AWS4secret"), signed).toString("hex")).toBe(signature);
});

test("a token is sent only to its own hub, and a garbled secret is never quoted", async () => {
  let SecretString = JSON.stringify({
    v: 1,
    server: "https://old",
    token: "t",
    anchor: "a",
    issuedAt: 0,
    expiresAt: 1,
  });
  const server = createServer((_request, response) => response.end(JSON.stringify({ SecretString })));
  await once(server.listen(0, "127.0.0.1"), "listening");
  vi.stubEnv("AWS_ENDPOINT_URL", `http://127.0.0.1:${server.address().port}`);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close().closeAllConnections();
  });
  const tokenFor = (hub) => tokenSource("addons", { server: hub }, { HUBSTEP_SECRETS: { addons: "id" } }, sqs)();
  const none = (hub) => new HubUnavailableError(`addons has no token for ${hub}: run hubstep bootstrap`);
  expect(await tokenFor("https://old")).toBe("t");
  await expect(tokenFor("https://new")).rejects.toThrow(none("https://new"));
  SecretString = "hunter2";
  await expect(tokenFor("https://old")).rejects.toThrow(none("https://old"));
});
