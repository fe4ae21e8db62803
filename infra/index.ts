/** `hubstep/cdk`: the deployment as a construct, for apps of your own. */
export { type Config, type ConfigOptions, loadConfig } from "./config.ts";
export { Hubstep, type HubstepProps } from "./hubstep.ts";
