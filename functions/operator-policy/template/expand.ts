import { type HubReader, isRecord, MissingApiError, metadataOf } from "../../../shared/index.ts";
import { InvalidPolicy, withheld } from "../invalid.ts";
import { DISABLE_TEMPLATES, ManagedClusters, type Policy } from "../resources.ts";
import type { Settings } from "../settings.ts";
import type { Delimiters } from "./lexer.ts";
import { Budget, checkNesting, TemplateError } from "./limits.ts";
import { Lookups, type Trace } from "./lookups.ts";
import { HUB, PLAIN, render } from "./render.ts";
import { isTrueText } from "./values.ts";

const TEMPLATED = /^spec\.(versions|subscription|operatorGroup)(\.|$)/;
/** These name objects, and so appear in the policy's status. */
const SHOWN = /^spec\.(subscription|operatorGroup)(\.(name|namespace|source|sourceNamespace))?$/;

export interface Expanded {
  spec: unknown;
  /** Part of the spec came from a Secret, so no message may quote it or a reply to it. */
  sensitive: boolean;
  /** A template in `versions` read something that may not exist. */
  versionsIncomplete: boolean;
}

export function hasTemplates({ metadata, spec }: Policy): boolean {
  return !isTrueText(metadata.annotations?.[DISABLE_TEMPLATES]) && JSON.stringify(spec ?? {}).includes(PLAIN.open);
}

type Visitor = (source: string, path: string) => Promise<unknown>;

async function mapStrings(value: unknown, path: string, visit: Visitor, depth = 0): Promise<unknown> {
  checkNesting(depth);
  if (typeof value === "string") return visit(value, path);
  if (!Array.isArray(value) && !isRecord(value)) return value;
  const entries: [string, unknown][] = [];
  for (const [key, item] of Object.entries(value)) {
    entries.push([key, await mapStrings(item, `${path}.${key}`, visit, depth + 1)]);
  }
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}

async function hubContext(hub: HubReader, { clusterName }: Settings, source: string): Promise<unknown> {
  if (!source.includes("ManagedClusterLabels")) return { ManagedClusterName: clusterName };
  const cluster = await hub.get(metadataOf(ManagedClusters), { name: clusterName }).catch((error: unknown) => {
    if (!(error instanceof MissingApiError)) throw error;
  });
  if (!cluster) throw new TemplateError(`ManagedCluster ${clusterName} does not exist; check the clusterName setting`);
  return { ManagedClusterName: clusterName, ManagedClusterLabels: { ...cluster.metadata.labels } };
}

/** The policy's spec with its templates resolved, field by field: hub templates first, then the others. */
export async function expandTemplates(hub: HubReader, settings: Settings, policy: Policy): Promise<Expanded> {
  const result: Expanded = { spec: policy.spec ?? {}, sensitive: false, versionsIncomplete: false };
  if (!hasTemplates(policy)) return result;
  const budget = new Budget();
  const cluster = new Lookups(hub, settings, policy.metadata.namespace ?? "", budget);

  async function expandField(source: string, path: string): Promise<unknown> {
    const trace: Trace = { secret: false, missingKey: false };
    const run = async (template: string, delimiters: Delimiters): Promise<unknown> => {
      if (!template.includes(delimiters.open)) return template;
      const context = delimiters === HUB ? await hubContext(hub, settings, template) : undefined;
      return render(template, { delimiters, context, budget, lookups: cluster.functions(trace) });
    };
    try {
      let value = await run(source, HUB);
      // Only what the author wrote is a template. Braces that arrive as data alone stay text.
      const nested = source.replaceAll(HUB.open, "").includes(PLAIN.open);
      if (nested && TEMPLATED.test(path)) value = await mapStrings(value, path, (each) => run(each, PLAIN));
      if (trace.secret && SHOWN.test(path)) throw new TemplateError("a Secret cannot fill a field that status shows");
      result.sensitive ||= trace.secret;
      result.versionsIncomplete ||= trace.missingKey && path.startsWith("spec.versions");
      return value;
    } catch (error) {
      if (!(error instanceof TemplateError)) throw trace.secret ? withheld(error) : error;
      const detail =
        error.detail === undefined ? "" : ` (${trace.secret ? "withheld: a Secret was read" : error.detail})`;
      throw new InvalidPolicy(`the template in ${path} failed: ${error.message}${detail}`);
    }
  }

  try {
    result.spec = await mapStrings(result.spec, "spec", expandField);
  } catch (error) {
    throw error instanceof TemplateError ? new InvalidPolicy(`spec: ${error.message}`) : error;
  }
  return result;
}
