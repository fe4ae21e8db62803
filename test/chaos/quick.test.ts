import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hubFor } from "../../chaos/hub.ts";
import { STORIES } from "../../chaos/stories/index.ts";
import { invariant, type LocalHub, stage, Violation } from "../../local/index.ts";
import { ConfigMaps, defineController, nextTick, watch } from "../../shared/index.ts";
import { widgetController } from "../support/widgets.ts";

let hub: LocalHub;
beforeAll(async () => {
  hub = await hubFor(STORIES);
});
afterAll(() => hub?.stop());

async function staged(story, { onTestFinished }, options = undefined) {
  const result = await stage(hub, story, options);
  onTestFinished(() => result.stop());
  return result;
}

// Side by side, each takes about as long as all of them.
const SHARED = { concurrent: true, timeout: 400_000 };

describe("the built-in controllers", SHARED, () => {
  test.for([
    ["addons-upgrade", 2],
    ["addons-teardown", 3],
    ["propagation-lazy-edit", 4],
    ["operator-intervention", 5],
    ["installer-pruning", 6],
  ])("%s survives a crash before and after its first write, and schedule %i", async ([name, seed], context) => {
    const { crashPoints, run } = await staged(
      STORIES.find((story) => story.name === name),
      context,
    );
    for (const crash of crashPoints.slice(0, 2)) {
      expect([...(await run({ crash })).faults]).toEqual([[`crash ${crash.when} a write`, 1]]);
    }
    expect((await run({ seed })).faults.size).toBeGreaterThan(0);
  });
});

/** Someone else's controller. It gives the ConfigMap `<scope>` the fields `first` and `second`, in two writes. */
function storyOf(scope, { resumes = true, afterwards = async (_step, _map) => undefined, invariants = [] } = {}) {
  const id = { namespace: "default", name: scope };
  const controller = defineController({
    ...widgetController().controller,
    watches: () => [watch({ resource: ConfigMaps, name: scope, keys: () => [scope] })],
    permissions: () => [{ resource: ConfigMaps, verbs: ["patch"] }],
    async reconcile(step) {
      let map = await step.hub.get(ConfigMaps, id);
      if (!map) return undefined;
      if (!map.data?.[resumes ? "second" : "first"]) {
        for (const field of ["first", "second"])
          map = await step.hub.patch(ConfigMaps, map, { data: { [field]: "1" } });
      }
      return afterwards(step, map);
    },
  });
  async function play(run) {
    run.begin();
    await run.admin.create(ConfigMaps, { metadata: id });
    await run.until("it has begun", () => run.list(ConfigMaps)[0]?.data?.first);
  }
  return { name: scope, controller, scope, resources: [ConfigMaps], play, invariants };
}

describe("the checker, on any controller", SHARED, () => {
  test("passes one that is sound, at every crash point", async (context) => {
    const afterwards = async (step) => ({ requeueAt: nextTick(step.now(), 100_000) });
    const { crashPoints, run } = await staged(storyOf("sound", { afterwards }), context);
    expect(crashPoints).toHaveLength(4);
    for (const crash of crashPoints) expect((await run({ crash })).faults.size).toBe(1);
  });

  test("finds one that cannot resume after a crash, and gives the crash point and a trace", async (context) => {
    const { crashPoints, run } = await staged(storyOf("forgetful", { resumes: false }), context);
    const error = await run({ crash: crashPoints[1] }, { patienceMs: 2000 }).catch((error) => error);
    expect(error).toBeInstanceOf(Violation);
    expect(error.message).toMatch(/^forgetful, crash after PATCH default\/configmaps\/forgetful #1: .*clean run/);
    expect(error.message).toContain("FAULT crash after a write");
  });

  test("finds one that goes on writing", async () => {
    const afterwards = (step, map) => step.hub.patch(ConfigMaps, map, {}).then(() => undefined);
    await expect(stage(hub, storyOf("restless", { afterwards }))).rejects.toThrow("went on writing");
  });

  test("finds one whose timers multiply", async () => {
    const afterwards = async (step) => ({ requeueAt: step.now() + 200_000 });
    await expect(stage(hub, storyOf("breeding", { afterwards }))).rejects.toThrow("timers have multiplied");
  });

  test("finds a state that was wrong only for a moment", async () => {
    const violatedBy = ({ object, byController }) => byController && !object.data.second;
    const invariants = [invariant({ name: "both fields come at once", resource: ConfigMaps, violatedBy })];
    await expect(stage(hub, storyOf("fleeting", { invariants }))).rejects.toThrow("both fields come at once");
  });
});
