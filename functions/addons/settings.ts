import * as z from "zod";
import type { Step } from "../../shared/index.ts";
import { KUBE_CLIENT_SIGNER } from "./api/names.ts";

const name = z.string().regex(/^[^\s*]+$/, "expected an exact name, without spaces or wildcards");

export const settingsSchema = z.strictObject({
  graceSeconds: z
    .int()
    .min(1)
    .max(3600)
    .default(30)
    .describe("How long a cluster must be absent from every decision before its add-on is removed."),
  brake: z
    .strictObject({
      clusters: z.int().min(1).default(50).describe("The brake applies when more clusters than this leave at once…"),
      percent: z.number().min(0).max(100).default(25).describe("…and they are more than this share of the add-on's."),
      batchPercent: z.number().min(1).max(100).default(10).describe("The share of the leaving clusters in one batch."),
      pauseSeconds: z.int().min(1).max(3600).default(30).describe("The pause between batches."),
    })
    .prefault({})
    .describe("Paces a removal from many clusters, so that a bad placement edit can be paused or reverted."),
  managerNamespace: name
    .default("open-cluster-management-hub")
    .describe("Where a `signingCA` Secret is when its template gives no namespace."),
  grants: z
    .strictObject({
      tokenAddons: z.array(name).default([]).describe("Add-ons whose agents use the `token` driver."),
      roles: z
        .array(z.strictObject({ kind: z.enum(["Role", "ClusterRole"]), name }))
        .default([])
        .describe("Roles that templates' `hubPermissions` may bind."),
      signers: z.array(name).default([KUBE_CLIENT_SIGNER]).describe("Signers whose requests may be approved."),
      caSecrets: z
        .array(z.strictObject({ namespace: name, name }))
        .default([])
        .describe("The `signingCA` Secrets that may be read."),
    })
    .prefault({})
    .describe("What the account may hand on to agents. `hubstep bootstrap` proposes these from the hub."),
});
export type Settings = z.infer<typeof settingsSchema>;

export type AddonStep = Step<Settings>;
