import { COPIED_FROM, Csvs, OperatorDeployments, PROPERTIES } from "../../functions/operator-policy/resources.ts";
import { CustomResourceDefinitions } from "../../shared/hub/builtin.ts";
import type { Hub } from "../../shared/hub/client.ts";
import { defineResource } from "../../shared/hub/resource.ts";
import { generateCrd } from "../crds.ts";
import { type Package, propertiesOf } from "./catalog.ts";

/** One version of a package. */
export interface Bundle {
  csv: string;
  of: Package;
}

/** OLM's label on an operator's parts. It is worked out here too, so that tests check the controller's against it. */
function componentLabel(name: string, namespace: string): string {
  let key = `${name}.${namespace}`.substring(0, 63);
  while (!/[a-z0-9]$/.test(key)) key = key.slice(0, -1);
  return `operators.coreos.com/${key}`;
}

/** Creates a bundle's CSV, Deployment and CRD, all healthy. With `copiedFrom`, only a copy of its CSV. */
export async function installBundle(
  hub: Hub,
  { csv, of }: Bundle,
  namespace: string,
  copiedFrom?: string,
): Promise<void> {
  const labels = { [componentLabel(of.name, copiedFrom ?? namespace)]: "" };
  const selector = { matchLabels: { app: of.name } };
  const template = {
    metadata: { labels: selector.matchLabels },
    spec: { containers: [{ name: "operator", image: "example.com/operator" }] },
  };
  const stored = await hub.apply(Csvs, {
    metadata: {
      name: csv,
      namespace,
      labels: { ...labels, ...(copiedFrom && { [COPIED_FROM]: copiedFrom }) },
      annotations: { [PROPERTIES]: propertiesOf(of), "olm.operatorNamespace": copiedFrom ?? namespace },
    },
    spec: {
      displayName: of.name,
      install: { strategy: "deployment", spec: { deployments: [{ name: of.name, spec: { selector, template } }] } },
    },
  });
  if (!copiedFrom) {
    const ownerReferences = [{ apiVersion: stored.apiVersion, kind: stored.kind, name: csv, uid: stored.metadata.uid }];
    const metadata = { name: of.name, namespace, labels: { ...labels, "olm.owner": csv }, ownerReferences };
    await hub.apply(OperatorDeployments, { metadata, spec: { selector, template } });
  }
  if (!copiedFrom && of.crd) {
    const group = `${of.name}.example.com`;
    const crd = generateCrd(
      defineResource({ group, versions: ["v1"], kind: "Operand", plural: of.crd, namespaced: true }),
    );
    await hub.apply(
      CustomResourceDefinitions,
      { ...crd, metadata: { ...crd.metadata, labels } },
      { manager: namespace },
    );
  }
  const reason = copiedFrom ? "Copied" : "InstallSucceeded";
  await hub.updateStatus(Csvs, {
    ...stored,
    status: { phase: "Succeeded", reason, message: "the operator is running" },
  });
}
