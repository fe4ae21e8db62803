import { InputError } from "../errors.ts";
import { errorFor, parseStatus } from "./errors.ts";
import { type Connection, httpTransport } from "./transport.ts";

/** Fails with one clear message unless the hub answers and accepts the credential. */
export async function checkHub(connection: Connection): Promise<void> {
  const { status, body } = await httpTransport(connection)({ method: "GET", path: "/api" });
  // Every authenticated user may read this path, so a 403 means that we were taken for nobody.
  if (status === 401 || status === 403) {
    throw new InputError(
      `the hub at ${connection.server} refused the credential (${status}): is it missing or expired?`,
    );
  }
  if (status !== 200) throw errorFor(`use the hub at ${connection.server}`, status, parseStatus(body));
}
