import pMap from "p-map";
import { Policies } from "../../functions/propagation/resources.ts";
import type { LocalHub } from "../../local/hub.ts";
import { Deployments, type Draft, type KubeObject, Namespaces } from "../../shared/index.ts";

export const NAMESPACE = "bench";
export const WRITERS = { concurrency: 16 };

/** Deployments in one namespace, dealt out evenly to some number of policies. */
export interface Shape {
  size: number;
  policies: number;
}

/** What every policy says at one point of the run. */
export interface Stage {
  cluster: string;
  lazy?: boolean;
}

export function placementOn(cluster: string): { clusterAffinity: { clusterNames: string[] } } {
  return { clusterAffinity: { clusterNames: [cluster] } };
}

function deployment(index: number, { policies }: Shape): Draft {
  const labels = { app: `app-${index}` };
  const resources = { requests: { cpu: "100m", memory: "64Mi" } };
  return {
    metadata: { name: labels.app, namespace: NAMESPACE, labels: { policy: `policy-${index % policies}` } },
    spec: {
      replicas: 2,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: "app", image: "app:1", resources }] } },
    },
  };
}

export async function createTemplates({ admin }: LocalHub, shape: Shape): Promise<KubeObject[]> {
  await admin.create(Namespaces, { metadata: { name: NAMESPACE } });
  return pMap(Array(shape.size).keys(), (index) => admin.create(Deployments, deployment(index, shape)), WRITERS);
}

/** Policies carry the ID and the namespace that the webhook would give them, because the peer needs both. */
export async function applyPolicies({ admin }: LocalHub, { policies }: Shape, stage: Stage): Promise<void> {
  const policy = (name: string): Draft => ({
    metadata: { name, namespace: NAMESPACE, labels: { "propagationpolicy.karmada.io/permanent-id": name } },
    spec: {
      resourceSelectors: [
        {
          apiVersion: "apps/v1",
          kind: "Deployment",
          namespace: NAMESPACE,
          labelSelector: policies > 1 ? { matchLabels: { policy: name } } : undefined,
        },
      ],
      placement: placementOn(stage.cluster),
      activationPreference: stage.lazy ? "Lazy" : undefined,
    },
  });
  await pMap(Array(policies).keys(), (index) => admin.apply(Policies, policy(`policy-${index}`)), WRITERS);
}
