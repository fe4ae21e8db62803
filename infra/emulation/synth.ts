import { execFile } from "node:child_process";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { ownModule } from "../own-module.ts";
import { OPERATOR } from "./gateway.ts";
import { REGION } from "./template.ts";

/** An environment in which the AWS SDK can reach only this loopback endpoint, as this identity. */
export function awsEnvironment(endpoint = "http://127.0.0.1:9", identity = OPERATOR): Record<string, string> {
  return {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: identity,
    AWS_SECRET_ACCESS_KEY: "local",
    AWS_REGION: REGION,
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_CONFIG_FILE: "/dev/null",
    AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
  };
}

/** Runs the app that cdk.json names, and writes its cdk.out to `outdir`. Without a file, it is the example. */
export async function synthesize(configFile: string | undefined, outdir: string): Promise<void> {
  const env = { ...process.env, ...awsEnvironment(), HUBSTEP_CONFIG: configFile, CDK_OUTDIR: outdir };
  await promisify(execFile)(process.execPath, [ownModule("infra/app")], { env, cwd: dirname(outdir) });
}
