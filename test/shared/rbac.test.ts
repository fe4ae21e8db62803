import { expect, test } from "vitest";
import { loadConfig } from "../../infra/config.ts";
import { deployedAccounts, rbacManifests } from "../../shared/rbac.ts";

async function rolesOf(controllers) {
  const config = await loadConfig({ values: { controllers } });
  const manifests = rbacManifests(deployedAccounts(config.controllers, "tokens"));
  const rules = manifests.flatMap(({ metadata, rules = [] }) => rules.map((rule) => ({ ...metadata, ...rule })));
  return { manifests, rules };
}

const DEFAULTS = { addons: {}, propagation: {}, "operator-policy": {} };

test("by default nobody has a wildcard, another's role, or Secrets across the cluster", async () => {
  const { manifests, rules } = await rolesOf(DEFAULTS);
  expect(JSON.stringify(rules)).not.toContain("*");
  for (const { metadata, roleRef } of manifests.filter((each) => each.roleRef))
    expect(roleRef.name).toBe(metadata.name);
  expect(rules.filter(({ resources, namespace }) => resources.includes("secrets") && !namespace)).toEqual([]);
  expect(rules.filter(({ verbs }) => verbs.some((verb) => ["bind", "escalate", "impersonate"].includes(verb)))).toEqual(
    [],
  );
});

test("the installer reads no Secrets unless its catalogue or settings ask for them", async () => {
  const secrets = async (settings) =>
    (await rolesOf({ "hub-installer": { catalog: "examples/catalog", ...settings } })).rules
      .filter(({ name, resources }) => name === "hubstep-hub-installer" && resources.includes("secrets"))
      .map(({ namespace }) => namespace);
  expect(await secrets({})).toEqual([]);
  expect(await secrets({ pullSecretNamespaces: ["hub"] })).toEqual(["hub"]);
});

test("the watcher can only list and watch, and only the rotator can mint tokens", async () => {
  const { rules } = await rolesOf(DEFAULTS);
  expect(new Set(rules.filter(({ name }) => name === "hubstep-watcher").flatMap(({ verbs }) => verbs))).toEqual(
    new Set(["list", "watch"]),
  );
  expect(rules.filter(({ resources }) => resources.includes("serviceaccounts/token"))).toMatchObject([
    {
      name: "hubstep-rotator",
      namespace: "hubstep",
      resourceNames: ["watcher", ...Object.keys(DEFAULTS), "rotator"].map((role) => `hubstep-${role}`),
    },
  ]);
});

test("what the config file lists is granted by name", async () => {
  const grants = { roles: [{ kind: "ClusterRole", name: "viewer" }], caSecrets: [{ namespace: "pki", name: "ca" }] };
  const rules = (await rolesOf({ addons: { grants } })).rules.filter(({ name }) => name === "hubstep-addons");
  expect(rules.filter(({ verbs }) => verbs.includes("bind"))).toMatchObject([
    { resources: ["clusterroles"], resourceNames: ["viewer"] },
  ]);
  expect(rules.filter(({ resources }) => resources.includes("secrets"))).toMatchObject([
    { namespace: "pki", resourceNames: ["ca"], verbs: ["get"] },
  ]);
  expect(rules).toContainEqual(
    expect.objectContaining({ resources: ["clustermanagementaddons/finalizers"], verbs: ["update"] }),
  );
});
