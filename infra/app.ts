import { join } from "node:path";
import { App, Stack, Validations } from "aws-cdk-lib";
import { AwsSolutionsChecks } from "cdk-nag";
import { fail, tell } from "../cli/terminal.ts";
import { BUILT_IN } from "../functions/controllers.ts";
import { DEFAULT_CONFIG_FILE, findConfigFile, loadConfig } from "./config.ts";
import { Hubstep } from "./hubstep.ts";
import { ROOT } from "./own-module.ts";

const EXAMPLE = {
  // Under the default name, a deployment that forgot its config file would replace the real stack.
  name: "hubstep-example",
  hub: { server: "https://hub.example.com:6443" },
  controllers: {
    ...Object.fromEntries(Object.keys(BUILT_IN).map((name) => [name, {}])),
    "hub-installer": { catalog: join(ROOT, "examples/catalog") },
  },
};

async function synthesize(): Promise<void> {
  const app = new App();
  const file = findConfigFile(app.node.tryGetContext("config"));
  if (!file) tell(`there is no ${DEFAULT_CONFIG_FILE}, so this is an example stack for ${EXAMPLE.hub.server}`);
  const config = await loadConfig(file ? { file } : { values: EXAMPLE });
  const stack = new Stack(app, config.name, {
    description: "hubstep: hub controllers as steps on SQS and Lambda",
    env: { region: config.aws.region },
  });
  new Hubstep(stack, "Hubstep", { config });
  Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
  app.synth();
}

await synthesize().catch(fail);
