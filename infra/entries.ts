import type { HubAddress } from "../shared/aws/environment.ts";
import type { BundleSource, Folder } from "./bundle.ts";
import type { LoadedController } from "./config.ts";
import { ownModule } from "./own-module.ts";

/** Where AWS's kubectl layer puts Helm. */
export const LAYER_HELM = "/opt/helm/helm";

const quote = JSON.stringify;

/** Data as an expression. It is parsed from text, so that no key means anything to JavaScript. */
function data(value: unknown): string {
  return `JSON.parse(${quote(quote(value))})`;
}

function importOwn(name: string, path: string): string {
  return `import { ${name} } from ${quote(ownModule(path))};`;
}

export function controllerEntry({ module, settings, declaredAssets }: LoadedController, hub: HubAddress): BundleSource {
  const directories: Record<string, Folder> = {};
  const assets = Object.entries(declaredAssets).map(([name, asset], index) => {
    if ("program" in asset) return `${quote(name)}: ${quote(LAYER_HELM)}`;
    directories[`assets/${index}`] = asset;
    return `${quote(name)}: import.meta.dirname + "/assets/${index}"`;
  });
  const entry = `
    ${importOwn("controllerLambda", "shared/aws/controller-lambda")}
    import controller from ${quote(module)};
    export const handler = controllerLambda({ controller, settings: ${data(settings)}, assets: { ${assets} } }, ${data(hub)});`;
  return { entry, directories };
}

export function relayEntry(controllers: readonly string[]): BundleSource {
  const entry = `
    ${importOwn("relayLambda", "functions/relay/lambda")}
    export const handler = relayLambda(${data(controllers)});`;
  return { entry };
}

export function rotatorEntry(roles: readonly string[], hub: HubAddress, hours: number): BundleSource {
  const entry = `
    ${importOwn("rotatorLambda", "functions/rotate-tokens/lambda")}
    export const handler = rotatorLambda(${data(roles)}, ${data(hub)}, ${hours});`;
  return { entry };
}

export function watcherEntry(
  controllers: readonly LoadedController[],
  hub: HubAddress,
  batchSeconds: number,
): BundleSource {
  const imports = controllers.map(({ module }, index) => `import controller${index} from ${quote(module)};`);
  const configured = controllers.map(
    ({ settings }, index) => `{ controller: controller${index}, settings: ${data(settings)}, assets: {} }`,
  );
  const entry = `
    ${importOwn("watcherMain", "functions/watcher/main")}
    ${imports.join("\n")}
    await watcherMain([${configured}], ${data(hub)}, ${batchSeconds});`;
  return { entry };
}
