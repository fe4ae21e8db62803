import { describe } from "vitest";
import controller from "../../../functions/hub-installer/controller.ts";
import { useHub } from "../../support/hub.ts";
import applying from "./cases/applying.ts";
import crashes from "./cases/crashes.ts";
import hubs from "./cases/hubs.ts";
import ownership from "./cases/ownership.ts";
import removal from "./cases/removal.ts";

// A cluster runs one MultiClusterHub at a time, and a hub is slow to start, so these topics take turns on one.
const context = useHub(controller.resources);

describe("ownership", () => ownership(context));
describe("applying", () => applying(context));
describe("removal", () => removal(context));
describe("the hub object", () => hubs(context));
describe("crashes", () => crashes(context));
