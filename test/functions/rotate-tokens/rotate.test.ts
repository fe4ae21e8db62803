import { beforeAll, describe, expect, test } from "vitest";
import { applyAccounts } from "../../../cli/accounts.ts";
import { probePermissions } from "../../../cli/checks.ts";
import { patient } from "../../../functions/rotate-tokens/patient.ts";
import { REVOKE_AFTER_MS, rotateTokens } from "../../../functions/rotate-tokens/rotate.ts";
import { loadConfig } from "../../../infra/config.ts";
import { waitFor } from "../../../local/index.ts";
import { httpTransport, type Transport } from "../../../shared/hub/transport.ts";
import {
  ClusterRoleBindings,
  ClusterRoles,
  HubUnavailableError,
  Roles,
  Secrets,
  ServiceAccounts,
} from "../../../shared/index.ts";
import { deployedAccounts, rbacManifests } from "../../../shared/rbac.ts";
import { useHub } from "../../support/hub.ts";

const context = useHub();
const HOUR = 3_600_000;

async function accountsFor(painter = {}, authentication = "tokens", more = {}) {
  const values = { modules: [`${import.meta.dirname}/../../infra/painter.ts`], controllers: { painter, ...more } };
  return deployedAccounts((await loadConfig({ values })).controllers, authentication);
}

const apply = async (...args) =>
  applyAccounts(context.hub.admin, "prod", rbacManifests(await accountsFor(...args), args[1]));

describe("rotation, as the rotator's account", () => {
  const tokens = new Map();
  const store = { get: async (role) => tokens.get(role), put: async (role, token) => void tokens.set(role, token) };
  const anchors = async (role = "painter") =>
    (
      await context.hub.admin.list(Secrets, {
        namespace: "hubstep",
        labels: { "hubstep.io/account": `hubstep-${role}` },
      })
    ).map(({ metadata }) => metadata.name);
  let transport: Transport;
  const rotate = async (aheadMs = 0, options = {}) =>
    (
      await rotateTokens({
        transport,
        store,
        roles: ["painter"],
        hours: 12,
        clock: () => Date.now() + aheadMs,
        ...options,
      })
    )[0];

  beforeAll(async () => {
    await apply();
    transport = httpTransport(context.hub.connect(await context.hub.token("hubstep-rotator")));
    await waitFor("the first token", async () => (await rotate()).renewed);
  });

  test("a token is kept for a quarter of its life, and the replaced one outlasts every cache", async () => {
    const { anchor } = tokens.get("painter");
    expect(await rotate(2.9 * HOUR)).toMatchObject({ renewed: false });
    expect(await rotate(3.1 * HOUR)).toMatchObject({ renewed: true, revoked: 0 });
    expect(await rotate(3.1 * HOUR + 6 * 60_000)).toMatchObject({ renewed: false, revoked: 0 });
    expect(await anchors()).toContain(anchor);
    expect(await rotate(3.1 * HOUR + REVOKE_AFTER_MS + 1000)).toMatchObject({ renewed: false, revoked: 1 });
    expect(await anchors()).toEqual([tokens.get("painter").anchor]);
  });

  test("a token that was revoked by hand, or that the hub refuses, is replaced", async () => {
    const { admin } = context.hub;
    await admin.delete(Secrets, await admin.get(Secrets, { namespace: "hubstep", name: tokens.get("painter").anchor }));
    expect(await rotate()).toMatchObject({ renewed: true });
    tokens.get("painter").token = "garbled";
    expect(await rotate()).toMatchObject({ renewed: true });
  });

  test("a failure at any request leaves the stored token's anchor, and the next run leaves no other", async () => {
    for (let failAt = 0, failed = true; failed; failAt++) {
      let requests = 0;
      const next = (call) => (requests++ === failAt ? Promise.reject(new HubUnavailableError("down")) : call());
      const faulty = {
        transport: (request) => next(() => transport(request)),
        store: { ...store, put: (...args) => next(() => store.put(...args)) },
      };
      failed = Boolean((await rotate(0, { ...faulty, revoke: true })).error);
      expect(await anchors()).toContain(tokens.get("painter").anchor);
      await rotate(REVOKE_AFTER_MS + 5000);
      expect(await anchors()).toEqual([tokens.get("painter").anchor]);
      if (!failed) expect(failAt).toBeGreaterThan(4);
    }
  });

  test("one account's failure stops no other", async () => {
    const outcomes = await rotateTokens({
      transport,
      store,
      roles: ["stranger", "watcher"],
      hours: 12,
      clock: Date.now,
    });
    expect(outcomes).toMatchObject([{ lifeLeft: 0, error: expect.stringContaining("forbidden") }, { renewed: true }]);
  });

  test("a 429 is waited out for as long as it asks", async () => {
    const times = [];
    const busy = async (request) =>
      times.push(performance.now()) === 1 ? { status: 429, body: "", retryAfter: "1.2" } : transport(request);
    expect((await rotate(0, { transport: patient(busy) })).error).toBeUndefined();
    expect(times[1] - times[0]).toBeGreaterThan(1150);
  });
});

describe("applying the accounts", () => {
  test("a grant that leaves the config file leaves the hub, and a person's copy of a role stays", async () => {
    const { admin } = context.hub;
    expect((await apply({ maps: ["atlas"] })).changes).toEqual([
      ["created", "Role default/hubstep-painter"],
      ["created", "RoleBinding default/hubstep-painter"],
    ]);
    const { rules, metadata } = await admin.get(Roles, { namespace: "default", name: "hubstep-painter" });
    expect(rules).toMatchObject([{ resourceNames: ["atlas"] }]);
    await admin.create(Roles, { metadata: { namespace: "default", name: "copy", labels: metadata.labels }, rules });
    expect((await apply()).changes).toEqual([
      ["deleted", "RoleBinding default/hubstep-painter"],
      ["deleted", "Role default/hubstep-painter"],
    ]);
  });

  test("a controller that leaves loses its account", async () => {
    const account = { namespace: "hubstep", name: "hubstep-addons" };
    await apply({}, "tokens", { addons: {} });
    expect(await context.hub.admin.get(ServiceAccounts, account)).toBeDefined();
    await apply();
    expect(await context.hub.admin.get(ServiceAccounts, account)).toBeUndefined();
    expect(await context.hub.admin.get(ClusterRoles, { name: account.name })).toBeUndefined();
  });

  test("a missing namespace is named, and another stack's hub is refused", async () => {
    expect((await apply({ maps: ["atlas"], namespace: "later" })).missingNamespaces).toEqual(["later"]);
    await expect(applyAccounts(context.hub.admin, "staging", [])).rejects.toThrow("this hub belongs to the stack prod");
    expect(await context.hub.admin.get(ClusterRoles, { name: "hubstep-painter" })).toBeDefined();
  });

  test("on EKS the roles go to groups, and no service account is left", async () => {
    await apply({}, "eks");
    expect(await context.hub.admin.list(ServiceAccounts, { namespace: "hubstep" })).toEqual([]);
    expect((await context.hub.admin.get(ClusterRoleBindings, { name: "hubstep-painter" })).subjects).toMatchObject([
      { kind: "Group", name: "hubstep-painter" },
    ]);
    const [watcher, painter] = await accountsFor({}, "eks");
    const admin = httpTransport(context.hub.connection);
    await expect.poll(() => probePermissions(admin, painter, "eks")).toMatch(/^has all/);
    await expect(probePermissions(admin, { ...painter, name: watcher.name }, "eks")).rejects.toThrow("patch widgets");
  });
});
