import pRetry from "p-retry";
import type { Hub } from "../../shared/hub/client.ts";
import { isConflict } from "../../shared/hub/errors.ts";
import type { KubeObject, ObjectName, Resource } from "../../shared/hub/resource.ts";

/** Deletes an object whatever its finalizers say. Resolves to its last state, if it existed. */
export function destroy(admin: Hub, resource: Resource, id: ObjectName): Promise<KubeObject | undefined> {
  const attempt = async (): Promise<KubeObject | undefined> => {
    const object = await admin.get(resource, id);
    if (!object) return undefined;
    const held = object.metadata.finalizers?.length;
    await admin.delete(
      resource,
      held ? await admin.patch(resource, object, { metadata: { finalizers: null } }) : object,
    );
    return object;
  };
  return pRetry(attempt, { minTimeout: 0, shouldRetry: ({ error }) => isConflict(error) });
}

/** Creates an object again with a new UID, as restoring a backup does, unless something else already has. */
export async function restore(admin: Hub, resource: Resource, object: KubeObject): Promise<void> {
  const metadata = { ...object.metadata, uid: undefined, resourceVersion: undefined };
  try {
    const created = await admin.create(resource, { ...object, metadata });
    if (object.status) await admin.updateStatus(resource, { ...created, status: object.status });
  } catch (error) {
    if (!isConflict(error)) throw error;
  }
}
