import * as z from "zod";
import { describeIssues, type KubeObject, stringMap } from "../../shared/index.ts";
import { Blocked } from "./blocked.ts";
import { kindId } from "./kinds.ts";
import { formatQuantity, parseQuantity } from "./quantity.ts";
import type { Settings } from "./settings.ts";

const containerSchema = z.object({
  restartPolicy: z.string().optional(),
  resources: z.object({ requests: stringMap.optional(), limits: stringMap.optional() }).optional(),
});

const podSchema = z.object({
  containers: z.array(containerSchema).default([]),
  initContainers: z.array(containerSchema).default([]),
  overhead: stringMap.default({}),
  priorityClassName: z.string().optional(),
  nodeSelector: stringMap.optional(),
  tolerations: z.array(z.unknown()).optional(),
  affinity: z
    .object({ nodeAffinity: z.object({ requiredDuringSchedulingIgnoredDuringExecution: z.unknown() }).partial() })
    .partial()
    .optional(),
});
type Pod = z.infer<typeof podSchema>;

const template = z.object({ spec: podSchema });
const replicated = z.object({ replicas: z.int().default(0), template });
const job = z
  .object({ parallelism: z.int().default(0), completions: z.int().optional(), template })
  .transform((spec) => ({ ...spec, replicas: Math.min(spec.parallelism, spec.completions ?? spec.parallelism) }));

const WORKLOADS = new Map<string, z.ZodType<z.infer<typeof replicated>>>([
  ["apps/v1 Deployment", replicated],
  ["apps/v1 ReplicaSet", replicated],
  ["apps/v1 StatefulSet", replicated],
  ["batch/v1 Job", job],
  ["v1 Pod", podSchema.transform((spec) => ({ replicas: 1, template: { spec } }))],
]);

const larger = (a: bigint, b: bigint): bigint => (a > b ? a : b);

function requestOf(pod: Pod, resource: string): string | undefined {
  const scale = resource === "cpu" ? 3 : 0;
  const amount = (text = "0"): bigint => {
    const parsed = parseQuantity(text, scale);
    if (parsed === undefined) throw new Blocked("InvalidTemplate", `its amount of ${resource} is out of range`);
    return parsed;
  };
  const of = ({ resources }: Pod["containers"][number]): bigint =>
    amount(resources?.requests?.[resource] ?? resources?.limits?.[resource]);
  // A restartable init container keeps running, beside later init containers and then beside the main ones.
  let sidecars = 0n;
  let startup = 0n;
  for (const container of pod.initContainers) {
    startup = larger(startup, sidecars + of(container));
    if (container.restartPolicy === "Always") sidecars += of(container);
  }
  const running = pod.containers.reduce((sum, container) => sum + of(container), sidecars);
  const total = larger(running, startup) + amount(pod.overhead[resource]);
  const binary = /^(memory$|ephemeral-storage$|hugepages-)/.test(resource);
  return total > 0n ? formatQuantity(total, scale, binary) : undefined;
}

/** The object without its undefined fields, or undefined if none is left. */
export function present<T extends object>(fields: T | undefined): T | undefined {
  const entries = Object.entries(fields ?? {}).filter(([, value]) => value !== undefined);
  return entries.length > 0 ? (Object.fromEntries(entries) as T) : undefined;
}

function requirementsOf(pod: Pod): object | undefined {
  const names = [...pod.containers, ...pod.initContainers]
    .flatMap(({ resources }) => [resources?.requests ?? {}, resources?.limits ?? {}])
    .concat(pod.overhead)
    .flatMap(Object.keys);
  return present({
    resourceRequest: present(Object.fromEntries([...new Set(names)].map((name) => [name, requestOf(pod, name)]))),
    nodeClaim: present({
      nodeSelector: present(pod.nodeSelector),
      tolerations: pod.tolerations?.length ? pod.tolerations : undefined,
      hardNodeAffinity: pod.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution,
    }),
  });
}

export interface Replicas {
  replicas: number | undefined;
  replicaRequirements: object | undefined;
}

/** How many replicas a template has, and what each needs. Kinds that are no workloads have neither. */
export function replicasOf(object: KubeObject, settings: Settings): Replicas {
  const parsed = WORKLOADS.get(kindId(object))?.safeParse(object.spec);
  if (!parsed) return { replicas: undefined, replicaRequirements: undefined };
  if (!parsed.success) throw new Blocked("InvalidTemplate", `its spec is malformed: ${describeIssues(parsed.error)}`);
  const pod = parsed.data.template.spec;
  const requirements = requirementsOf(pod);
  const quota = settings.resourceQuotaEstimate && {
    namespace: object.metadata.namespace,
    priorityClassName: pod.priorityClassName,
  };
  return {
    replicas: parsed.data.replicas || undefined,
    replicaRequirements: requirements && { ...requirements, ...quota },
  };
}
