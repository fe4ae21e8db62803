import type { Command } from "commander";
import { type ConfigFlags, configFrom, withConfig } from "./config.ts";

async function rbac(flags: ConfigFlags): Promise<void> {
  const [{ controllers, hub }, { deployedAccounts, rbacManifests }, { stringify }] = await Promise.all([
    configFrom(flags),
    import("../shared/rbac.ts"),
    import("yaml"),
  ]);
  const authentication = hub?.authentication ?? "tokens";
  const manifests = rbacManifests(deployedAccounts(controllers, authentication), authentication);
  // kubectl reads YAML 1.1, where a name such as `on` needs quotes.
  console.log(
    manifests
      .map((manifest) => stringify(manifest, { version: "1.1", aliasDuplicateObjects: false }))
      .join("---\n")
      .trimEnd(),
  );
}

export function declareRbac(program: Command): void {
  withConfig(program.command("rbac"))
    .description("print the namespace, accounts and roles that a deployment needs on the hub")
    .addHelpText(
      "after",
      "\nExamples:\n  hubstep rbac --controllers addons,propagation\n  hubstep rbac | kubectl diff --server-side -f -",
    )
    .action(rbac);
}
