import type { Template } from "../api/config.ts";
import { KUBE_CLIENT_SIGNER } from "../api/names.ts";
import { registrationsFor } from "../api/versions.ts";
import { type StatusWriter, verdict } from "../cluster/status-writer.ts";
import type { AddonStep } from "../settings.ts";
import { ensureBinding, type Grant, grantsOf } from "./bindings.ts";
import { explainRefusal } from "./refusal.ts";
import { bindable, registrationsOf } from "./subjects.ts";

const TYPE = "RegistrationApplied";

/** Publishes a template's registrations and binds its hub permissions. Resolves to false if the hub refused one. */
export async function register({ hub }: AddonStep, writer: StatusWriter, template: Template): Promise<boolean> {
  const { addon } = writer;
  const cluster = addon.metadata.namespace ?? "";
  const registrations = registrationsOf(addon, template);
  writer.status.registrations = registrationsFor(addon, registrations);
  const subjects = bindable(
    registrations.find(({ signerName }) => signerName === KUBE_CLIENT_SIGNER)?.subject,
    cluster,
  );
  let grant: Grant | undefined;
  try {
    for (grant of grantsOf(template, cluster)) {
      if (subjects.length === 0) {
        writer.set(verdict(TYPE, false, "PermissionConfigPending", "Waiting for the agent to publish its subject."));
        return true;
      }
      await ensureBinding(hub, addon, grant, subjects);
    }
  } catch (error) {
    const advice = `List ${grant?.role.kind} ${grant?.role.name} under controllers.addons.grants.roles`;
    writer.set(verdict(TYPE, false, "SetPermissionFailed", explainRefusal(error, advice)));
    return false;
  }
  writer.set(verdict(TYPE, true, "SetPermissionApplied", "The agent's registration and permissions are in place."));
  return true;
}
