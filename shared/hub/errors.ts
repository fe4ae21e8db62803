import * as z from "zod";

/** The hub answered, and refused. */
export class HubError extends Error {
  override name = "HubError";
  readonly status: number;
  /** The Kubernetes `Status` reason, such as `Forbidden` or `AlreadyExists`. */
  readonly reason: string;

  constructor(status: number, reason: string, message: string) {
    super(message);
    this.status = status;
    this.reason = reason;
  }
}

/** The hub does not serve a resource at all. This is never evidence that an object is gone. */
export class MissingApiError extends Error {
  override name = "MissingApiError";

  constructor(resource: string) {
    super(`the hub does not serve ${resource}: install its CRD`);
  }
}

/** The hub is down, throttling, or refusing our credential. No key is to blame, so it uses up no attempts. */
export class HubUnavailableError extends Error {
  override name = "HubUnavailableError";
  readonly status: number | undefined;
  readonly retryAfterMs: number;

  constructor(message: string, status?: number, retryAfterMs = 0) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is HubError {
  return error instanceof HubError && statuses.includes(error.status);
}

/** The object changed, appeared or vanished since it was read. The runtime repeats the step with fresh reads. */
export function isConflict(error: unknown): error is HubError {
  return hasStatus(error, 409);
}

/** The hub rejects this request as it stands (invalid, forbidden, too large): report it in the object's status. */
export function isRefusal(error: unknown): error is HubError {
  return hasStatus(error, 400, 403, 413, 422);
}

/** A create was refused because its namespace is being deleted. */
export function isNamespaceEnding(error: unknown): boolean {
  return hasStatus(error, 403) && /being terminated/.test(error.message);
}

const statusSchema = z.object({
  reason: z.string().default(""),
  message: z.string().default(""),
  details: z.object({ name: z.string().optional() }).optional(),
});
export type Status = z.infer<typeof statusSchema>;

/** Reads an error body. Proxies and unknown paths answer in plain text. */
export function parseStatus(body: string): Status {
  try {
    return statusSchema.parse(JSON.parse(body));
  } catch {
    return { reason: "", message: body.trim().slice(0, 200) };
  }
}

const STORAGE_TROUBLE = /etcdserver|rpc error|context deadline exceeded|connection refused|storage is \(re\)init/;

/** The error for a failed response. `action` says what was tried, such as `create Secret team/db`. */
export function errorFor(action: string, code: number, status: Status, retryAfter?: string): Error {
  const message = `cannot ${action}: ${status.message || `HTTP ${code}`}`;
  if (code === 401) return new HubUnavailableError(`cannot ${action}: the hub refused the credential (401)`, code);
  const storage =
    code === 500 &&
    (status.reason === "ServerTimeout" || STORAGE_TROUBLE.test(status.message)) &&
    !/webhook|too large|larger than max/.test(status.message);
  return storage || code === 429 || code > 501
    ? new HubUnavailableError(message, code, (Number(retryAfter) || 0) * 1000)
    : new HubError(code, status.reason, message);
}
