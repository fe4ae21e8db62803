import { pathToFileURL } from "node:url";
import * as z from "zod";
import { type Configured, type Controller, defineController } from "../shared/controller.ts";
import { InputError, messageOf } from "../shared/errors.ts";
import { isRecord } from "../shared/json.ts";
import { checkSource, fieldName } from "../shared/yaml.ts";

/** These would share an account or a queue with the runtime. */
const RESERVED_NAME = /^(watcher|rotator|relay|batch|timers|rotate-tokens|dead-.*)$/;

const method = z.custom((value) => typeof value === "function", "expected a function");

/** Node runs a user's module without checking its types. */
const declarationSchema = z.object({
  name: z.string(),
  description: z.string(),
  settings: z.instanceof(z.ZodType, { error: "expected a zod schema" }),
  resources: z.array(z.unknown()),
  watches: method,
  permissions: method,
  reconcile: method,
});

/** The controller that a user's file exports by default. */
export async function importController(module: string): Promise<{ controller: Controller; module: string }> {
  const refuse = (cause: unknown): never => {
    throw new InputError(`cannot load ${module}: ${messageOf(cause)}`, { cause });
  };
  const { default: controller }: { default?: Controller } = await import(pathToFileURL(module).href).catch(refuse);
  if (typeof controller?.reconcile !== "function")
    throw new InputError(`the default export of ${module} is not a controller`);
  if (RESERVED_NAME.test(controller.name)) throw new InputError(`${module}: the name ${controller.name} is reserved`);
  checkSource({ value: controller, where: (path) => `${module}: ${fieldName(path)}` }, declarationSchema);
  try {
    return { controller: defineController(controller), module };
  } catch (error) {
    return refuse(error);
  }
}

/** The path of the first value that JSON would change or lose. */
function firstImpure(value: unknown, path: string[]): string[] | undefined {
  if (value == null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return;
  const plain = isRecord(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value));
  if (!plain && !Array.isArray(value)) return path;
  return Object.entries(value)
    .map(([key, each]) => firstImpure(each, [...path, key]))
    .find(Boolean);
}

/** Settings reach a function as JSON, where a `Date`, `Set` or `RegExp` that works locally would be something else. */
export function checkPlainSettings({ controller, settings }: Configured): void {
  const path = firstImpure(settings, ["controllers", controller.name]);
  if (path) throw new InputError(`${fieldName(path)}: the controller's schema must give plain JSON here`);
}
