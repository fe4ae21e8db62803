import { readFileSync } from "node:fs";
import { registerHooks } from "node:module";
import pMap from "p-map";
import type { LocalHub, Stage, Story } from "../local/index.ts";
import { messageOf } from "../shared/errors.ts";
import type { Context } from "./scenarios/scenario.ts";

/** A piece of the product's source, and what the checker must say once it is replaced. */
export interface Guard {
  name: string;
  file: string;
  text: string;
  replacement: string;
  story: string;
  finding: RegExp;
}

export const GUARDS: readonly Guard[] = [
  {
    name: "grace period",
    file: "functions/addons/fleet/removal-plan.ts",
    text: " + settings.graceSeconds * 1000",
    replacement: "",
    story: "addons-shuffle",
    finding: /no wanted add-on is deleted/,
  },
  {
    name: "UID precondition",
    file: "shared/hub/client.ts",
    text: "preconditions: { uid, resourceVersion }",
    replacement: "preconditions: {}",
    story: "installer-pruning",
    finding: /nothing unowned is touched/,
  },
  {
    name: "window in the deduplication ID",
    file: "functions/watcher/outbox.ts",
    text: "deduplicationId(id, this.#instance, now)",
    replacement: "deduplicationId(id, this.#instance)",
    story: "propagation-lazy-edit",
    finding: /it never came about/,
  },
  {
    name: "conditional write",
    file: "shared/hub/client.ts",
    text: "...patch.metadata, resourceVersion: object.metadata.resourceVersion",
    replacement: "...patch.metadata",
    story: "propagation-handover",
    finding: /no write of another's is undone/,
  },
  {
    name: "stored fingerprint",
    file: "functions/propagation/fingerprint.ts",
    text: "fingerprintSchema.parse(JSON.parse(text))",
    replacement: "undefined",
    story: "propagation-lazy-edit",
    finding: /it never came about that edited is placed on west/,
  },
  {
    name: "ownership check",
    file: "functions/hub-installer/ownership.ts",
    text: 'setting(hub, "resource-adoption-policy") === "Adopt"',
    replacement: "true",
    story: "installer-adoption",
    finding: /nothing unowned is touched/,
  },
  {
    name: "wait for the hook",
    file: "functions/addons/cluster/teardown.ts",
    text: "if (outcome.done) return release",
    replacement: "return release",
    story: "addons-teardown",
    finding: /no hook is skipped/,
  },
  {
    name: "count of rollout slots",
    file: "functions/addons/fleet/admission.ts",
    text: " - rest.filter(({ phase }) => HOLDS_SLOT.has(phase)).length",
    replacement: "",
    story: "addons-upgrade",
    finding: /no rollout limit is exceeded/,
  },
  {
    name: "lazy hold",
    file: "functions/propagation/activation.ts",
    text: "if (!policy.lazy) return",
    replacement: "return",
    story: "propagation-lazy-edit",
    finding: /no lazy change fires early/,
  },
  {
    name: "stored repair time",
    file: "functions/operator-policy/intervention.ts",
    text: "if (now < timeOf(findings.status))",
    replacement: "if (false)",
    story: "operator-intervention",
    finding: /no repair comes early/,
  },
];

const ROOT = new URL("..", import.meta.url).href;
/** Some guards matter only when the timing or the faults are against them. */
const MOST_SEEDS = 20;

/** The guard's file without it. Throws if the source has changed, so that it is not there exactly once. */
export function withoutGuard({ name, file, text, replacement }: Guard): string {
  const parts = readFileSync(new URL(file, ROOT), "utf8").split(text);
  if (parts.length !== 2) throw new Error(`${file} has the guard "${name}" ${parts.length - 1} times: update GUARDS`);
  return parts.join(replacement);
}

/** A module imported with `?without=N` brings its own copy of the project, in memory, which lacks that guard. */
function allowMutants(): void {
  registerHooks({
    resolve(specifier, context, next) {
      const resolved = next(specifier, context);
      const query = /\?without=\d+$/.exec(context.parentURL ?? "")?.[0];
      return query && specifier.startsWith(".") ? { ...resolved, url: resolved.url + query } : resolved;
    },
    load(url, context, next) {
      const guard = GUARDS.find(({ file }, index) => url === `${ROOT}${file}?without=${index}`);
      return { ...next(url, context), ...(guard && { source: withoutGuard(guard) }) };
    },
  });
}

/** The first line of the first violation, if any run has one. */
async function search(start: () => Promise<Stage>): Promise<string | undefined> {
  let staged: Stage | undefined;
  try {
    staged = await start();
    for (let seed = 1; seed <= MOST_SEEDS; seed++) await staged.run({ seed });
    return undefined;
  } catch (error) {
    return messageOf(error).split("\n")[0];
  } finally {
    await staged?.stop();
  }
}

/** Takes out each guard in turn, and requires that the checker finds what then goes wrong. */
export async function checkGuards(hub: LocalHub, stories: readonly Story[], report: Context["report"]): Promise<void> {
  allowMutants();
  const scopeOf = (guard: Guard): string | undefined => stories.find(({ name }) => name === guard.story)?.scope;
  await pMap(Map.groupBy(GUARDS.filter(scopeOf), scopeOf).values(), async (guards) => {
    for (const guard of guards) {
      const query = `?without=${GUARDS.indexOf(guard)}`;
      const { stage }: typeof import("../local/faults/stage.ts") = await import(`../local/faults/stage.ts${query}`);
      const { STORIES }: typeof import("./stories/index.ts") = await import(`./stories/index.ts${query}`);
      const story = STORIES.find(({ name }) => name === guard.story) as Story;
      const found = await search(() => stage(hub, story, { patienceMs: 10_000 }));
      report(`Without the ${guard.name}: ${found ?? "no violation was found"}`, guard.finding.test(found ?? ""));
    }
  });
}
