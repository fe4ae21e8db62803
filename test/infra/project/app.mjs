import { App, Stack } from "aws-cdk-lib";
import { Hubstep, loadConfig } from "hubstep/cdk";

const values = { hub: { server: "https://hub.example.com" }, controllers: { addons: {} } };
const config = await loadConfig({ values, modules: ["greeter.mjs"] });
const app = new App();
new Hubstep(new Stack(app, "Mine"), "Hubstep", { config });
app.synth();
