import { readFile } from "node:fs/promises";
import * as z from "zod";

const entrySchema = z.object({
  verb: z.string(),
  requestURI: z.string(),
  stageTimestamp: z.string(),
  user: z.object({ username: z.string().default("") }),
  objectRef: z
    .object({ resource: z.string(), subresource: z.string(), namespace: z.string(), name: z.string() })
    .partial()
    .default({}),
  responseStatus: z.object({ code: z.number() }).default({ code: 0 }),
});

/** One request, as the API server recorded it. */
export interface AuditEntry {
  user: string;
  verb: string;
  write: boolean;
  code: number;
  time: number;
  uri: string;
  resource?: string;
  subresource?: string;
  namespace?: string;
  name?: string;
}

export async function readAudit(file: string): Promise<AuditEntry[]> {
  // The last line is empty, or still being written.
  const lines = (await readFile(file, "utf8")).split("\n").slice(0, -1);
  return lines.map((line) => {
    const { verb, requestURI, stageTimestamp, user, objectRef, responseStatus } = entrySchema.parse(JSON.parse(line));
    const write = !["get", "list", "watch"].includes(verb);
    const time = Date.parse(stageTimestamp);
    return { user: user.username, verb, write, code: responseStatus.code, time, uri: requestURI, ...objectRef };
  });
}
