import type { Controller } from "../shared/controller.ts";
import { InputError } from "../shared/errors.ts";

/** The built-in controllers, each loaded only when it is used. A new one is a folder and a line here. */
export const BUILT_IN: Readonly<Record<string, () => Promise<{ default: Controller }>>> = {
  addons: () => import("./addons/controller.ts"),
  propagation: () => import("./propagation/controller.ts"),
  "operator-policy": () => import("./operator-policy/controller.ts"),
  "hub-installer": () => import("./hub-installer/controller.ts"),
};

export async function loadController(name: string): Promise<Controller> {
  const load = Object.hasOwn(BUILT_IN, name) ? BUILT_IN[name] : undefined;
  if (!load) throw new InputError(`unknown controller "${name}": choose from ${Object.keys(BUILT_IN).join(", ")}`);
  return (await load()).default;
}
