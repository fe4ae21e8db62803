import { App, Stack } from "aws-cdk-lib";
import { Hubstep, loadConfig } from "hubstep/cdk";

const config = await loadConfig({ file: "hubstep.yaml" });
const stack = new Stack(new App(), config.name, { env: { region: config.aws.region } });
new Hubstep(stack, "Hubstep", { config });
