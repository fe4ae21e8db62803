import * as z from "zod";
import type { KubeObject } from "../../shared/index.ts";
import { DEFAULT_KINDS, type Kind, kindEntry, toKind } from "./kinds.ts";

function anchored(pattern: string): RegExp | undefined {
  try {
    return new RegExp(`^(?:${new RegExp(pattern).source})$`);
  } catch {
    return undefined;
  }
}

const gate = (name: string, on: boolean, effect: string): z.ZodDefault<z.ZodBoolean> =>
  z.boolean().default(on).describe(`${effect} Karmada's feature gate ${name}.`);

export const settingsSchema = z
  .strictObject({
    kinds: z.array(kindEntry).default(DEFAULT_KINDS).describe("The kinds of template that the account may touch."),
    extraKinds: z
      .array(kindEntry)
      .default([])
      .describe("Kinds to add to `kinds`, such as Secret or a custom resource."),
    lazy: z.boolean().default(false).describe("Treat every policy as if it had `activationPreference: Lazy`."),
    skippedNamespaces: z
      .array(z.string().refine(anchored, "not a regular expression"))
      .default(["kube-.*"])
      .describe("Regular expressions. Templates in a namespace whose whole name matches one are left alone."),
    preemption: gate("PolicyPreemption", false, "Honour `preemption: Always`."),
    priorityScheduling: gate("PriorityBasedScheduling", true, "Give bindings their policy's `schedulePriority`."),
    workloadAffinity: gate("WorkloadAffinity", false, "Give bindings their `workloadAffinityGroups`."),
    resourceQuotaEstimate: gate("ResourceQuotaEstimate", false, "Add namespace and priority class to requirements."),
  })
  .superRefine(
    ({ kinds, extraKinds }, context) => {
      const all = [...kinds, ...extraKinds].map(toKind);
      for (const [name, same] of Map.groupBy(all, ({ group, kind }) => (group ? `${kind}.${group}` : kind))) {
        if (new Set(same.map(({ id, plural, namespaced }) => `${id} ${plural} ${namespaced}`)).size === 1) continue;
        context.addIssue({ code: "custom", path: ["extraKinds"], message: `${name} is listed twice, differently` });
      }
    },
    { when: ({ issues }) => issues.length === 0 },
  );
export type Settings = z.infer<typeof settingsSchema>;

const RESERVED_NAMESPACES = /^(karmada-(system|cluster|es-.*)|hubstep)$/;
const CLAIMED_BY = "resourcetemplate.karmada.io/claimed-by";

/** Which objects are templates, under some settings. */
export class Scope {
  static readonly #made = new WeakMap<Settings, Scope>();
  /** By `Kind.id`. */
  readonly kinds: ReadonlyMap<string, Kind>;
  readonly #skipped: readonly (RegExp | undefined)[];

  private constructor({ kinds, extraKinds, skippedNamespaces }: Settings) {
    this.kinds = new Map([...kinds, ...extraKinds].map(toKind).map((kind) => [kind.id, kind]));
    this.#skipped = [RESERVED_NAMESPACES, ...skippedNamespaces.map(anchored)];
  }

  static of(settings: Settings): Scope {
    const scope = Scope.#made.get(settings) ?? new Scope(settings);
    Scope.#made.set(settings, scope);
    return scope;
  }

  skips(namespace: string | undefined): boolean {
    return Boolean(namespace) && this.#skipped.some((pattern) => pattern?.test(namespace as string));
  }

  /** Why an object of a listed kind is not ours to propagate, if it is not. */
  exclusion({ kind, metadata: { name, namespace, labels } }: KubeObject): string | undefined {
    if (this.skips(namespace)) return `the namespace ${namespace} is skipped`;
    if (labels?.[CLAIMED_BY]) return `its label ${CLAIMED_BY} gives it to another controller`;
    const isApiServers = namespace === "kube-system" && name === "extension-apiserver-authentication";
    return isApiServers && kind === "ConfigMap" ? "it belongs to the API server" : undefined;
  }
}
