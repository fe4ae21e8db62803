import * as z from "zod";
import { describeIssues } from "../errors.ts";

const jsonMap = z
  .string()
  .default("{}")
  .transform((text) => JSON.parse(text) as unknown)
  .pipe(z.record(z.string(), z.string()));

const environmentSchema = z.object({
  HUBSTEP_STACK: z.string(),
  /** The URLs of the queues that this unit may send to, by name. */
  HUBSTEP_QUEUES: jsonMap,
  /** The ARNs of the secrets that this unit may use, by role. */
  HUBSTEP_SECRETS: jsonMap,
});

/** What the stack tells a deployed unit through its environment: the names that only AWS can give. */
export type Environment = z.infer<typeof environmentSchema>;
export type EnvironmentInput = z.input<typeof environmentSchema>;

/** Where the hub is. It is compiled into the bundles, since an environment has no room for certificates. */
export interface HubAddress {
  server: string;
  ca: string | undefined;
  eksCluster?: string | undefined;
}

export function readEnvironment(): Environment {
  const result = environmentSchema.safeParse(process.env);
  if (!result.success) throw new Error(`the environment is incomplete: ${describeIssues(result.error)}`);
  return result.data;
}

/** Options for every AWS client. By default, the SDK waits on a silent connection for longer than a function lives. */
export const CLIENT_OPTIONS = {
  requestHandler: { connectionTimeout: 3000, requestTimeout: 8000, throwOnRequestTimeout: true },
};
