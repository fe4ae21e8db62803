import { afterAll, beforeAll, describe } from "vitest";
import { BUILT_IN, loadController } from "../../functions/controllers.ts";
import { addClusters, clusterNames } from "../../local/fleet.ts";
import { useHub } from "../support/hub.ts";
import { Widgets } from "../support/widgets.ts";
import { pauseCases } from "./operate/pause.ts";
import { planCases } from "./operate/plan.ts";
import { stageCases } from "./operate/stage.ts";
import { statusCases } from "./operate/status.ts";
import { createWorld } from "./operate/world.ts";

const builtIn = await Promise.all(Object.keys(BUILT_IN).map(loadController));
const context = useHub([Widgets, ...builtIn.flatMap(({ resources }) => resources)]);
const world = { clusters: clusterNames(3) };

beforeAll(async () => {
  await addClusters(context.hub.admin, world.clusters);
  Object.assign(world, await createWorld(context.hub, builtIn));
});
afterAll(() => world.stop?.());

describe("the stage", () => stageCases(world));
describe("plan", () => planCases(world));
describe("pause", () => pauseCases(world));
describe("status and explain", () => statusCases(world));
