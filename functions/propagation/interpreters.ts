import { describeObject, type HubReader } from "../../shared/index.ts";
import { ifServed } from "./absent.ts";
import { type Kind, kindId } from "./kinds.ts";
import { Customizations, InterpreterWebhooks } from "./resources.ts";

/** Kinds whose replicas Karmada works out with a Lua script of its own. */
const BUNDLED = new Set(
  Object.entries({
    "apps.kruise.io/v1alpha1": ["BroadcastJob", "CloneSet", "SidecarSet", "UnitedDeployment"],
    "apps.kruise.io/v1beta1": ["StatefulSet"],
    "argoproj.io/v1alpha1": ["Workflow"],
    "batch.volcano.sh/v1alpha1": ["Job"],
    "flink.apache.org/v1beta1": ["FlinkDeployment"],
    "kubeflow.org/v1": ["Notebook", "PyTorchJob", "TFJob"],
    "kubeflow.org/v2beta1": ["MPIJob"],
    "ray.io/v1": ["RayCluster", "RayJob", "RayService"],
    "sparkoperator.k8s.io/v1beta2": ["SparkApplication"],
  }).flatMap(([apiVersion, kinds]) => kinds.map((kind) => kindId({ apiVersion, kind }))),
);

function covers(list: readonly string[] = [], ...values: (string | undefined)[]): boolean {
  return list.some((entry) => entry === "*" || values.includes(entry));
}

/** What would interpret this kind's replicas in Karmada, if anything. We run none of them, and must not guess. */
export async function interpreterOf(hub: HubReader, kind: Kind): Promise<string | undefined> {
  if (BUNDLED.has(kind.id)) return "an interpreter that is bundled with Karmada";
  const [customizations, configurations] = await Promise.all([
    ifServed(hub.list(Customizations)),
    ifServed(hub.list(InterpreterWebhooks)),
  ]);
  const scripted = customizations?.find(
    ({ spec: { target = {}, customizations: scripts } = {} }) =>
      kindId(target) === kind.id && (scripts?.replicaResource || scripts?.componentResource),
  );
  const hooked = configurations?.find(({ webhooks = [] }) =>
    webhooks
      .flatMap(({ rules = [] }) => rules)
      .some(
        (rule) =>
          covers(rule.operations, "InterpretReplica", "InterpretComponent") &&
          covers(rule.apiGroups, kind.group) &&
          covers(rule.apiVersions, kind.versions[0]) &&
          covers(rule.kinds, kind.kind),
      ),
  );
  const found = scripted ?? hooked;
  return found && describeObject(found);
}
