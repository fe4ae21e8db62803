import { isRefusal } from "../../../shared/index.ts";
import type { Addon } from "../api/addon.ts";
import type { Work } from "../api/work.ts";
import type { AddonStep } from "../settings.ts";
import type { Rendering } from "./render.ts";
import { applyWorks, isDeployWork } from "./works.ts";

export interface Deployment {
  /** All of the add-on's Works, as they now are. */
  works: Work[];
  /** Why the hub would not take one. */
  refusal?: string;
}

/** Writes the deploy Works. The hub's refusal is a result to report, since retrying at once would not help. */
export async function deploy(
  { hub }: AddonStep,
  addon: Addon,
  rendering: Rendering,
  works: Work[],
): Promise<Deployment> {
  const groups = Object.groupBy(works, (work) => (isDeployWork(work, addon.metadata.name) ? "ours" : "others"));
  try {
    return { works: [...(await applyWorks(hub, addon, rendering, groups)), ...(groups.others ?? [])] };
  } catch (error) {
    if (isRefusal(error)) return { works, refusal: error.message };
    throw error;
  }
}
