import type { Story } from "../../local/index.ts";
import addons from "./addons.ts";
import hubInstaller from "./hub-installer.ts";
import operatorPolicy from "./operator-policy.ts";
import propagation from "./propagation.ts";

export const STORIES: readonly Story[] = [...hubInstaller, ...addons, ...operatorPolicy, ...propagation];
