import "@abraham/reflection";
import { KeyObject, X509Certificate } from "node:crypto";
import * as x509 from "@peculiar/x509";
import { beforeAll, describe, expect, test } from "vitest";
import { ClusterManagementAddOns, ManagedClusterAddOns } from "../../../functions/addons/api/addon.ts";
import { CertificateSigningRequests } from "../../../functions/addons/api/certificate.ts";
import { AddOnTemplates } from "../../../functions/addons/api/config.ts";
import addons from "../../../functions/addons/controller.ts";
import { specHash } from "../../../functions/addons/spec-hash.ts";
import { addClusters, applyManagement, applyTemplate, schedule } from "../../../local/fleet.ts";
import { Hub } from "../../../shared/hub/client.ts";
import { requestToken } from "../../../shared/hub/token.ts";
import { httpTransport } from "../../../shared/hub/transport.ts";
import { ConfigMaps, isTrue, RoleBindings, Roles, Secrets, ServiceAccounts } from "../../../shared/index.ts";
import { BETA, useFleet } from "./support.ts";

const SIGNER = "example.com/agents";
const KUBE = "kubernetes.io/kube-apiserver-client";
const grants = {
  tokenAddons: ["tokens"],
  roles: ["reader", "lister"].map((name) => ({ kind: "ClusterRole", name })),
  signers: [KUBE, SIGNER],
  caSecrets: ["rsa", "ec", "ed"].map((name) => ({ namespace: "default", name })),
};
const fleet = useFleet({ clusters: 0, versions: BETA, settings: { grants } });
const [one, ten] = ["cluster1", "cluster10"];

const current = (clusterRoleName) => ({ type: "CurrentCluster", currentCluster: { clusterRoleName } });
const single = (name) => ({
  type: "SingleNamespace",
  singleNamespace: {
    namespace: "default",
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name },
  },
});
const kubeClient = (...hubPermissions) => ({ type: "KubeClient", kubeClient: { hubPermissions } });
const customSigner = (ca) => ({
  type: "CustomSigner",
  customSigner: { signerName: SIGNER, signingCA: { namespace: "default", name: ca } },
});

function identity(addon, cluster) {
  const group = `system:open-cluster-management:cluster:${cluster}:addon:${addon}`;
  return { user: `${group}:agent:${addon}-agent`, groups: [group, `system:open-cluster-management:addon:${addon}`] };
}
const klusterlet = (cluster) => ({
  user: `system:open-cluster-management:${cluster}:agent`,
  groups: [`system:open-cluster-management:${cluster}`, "klusterlets"],
});

/** Requests that the hub's real RBAC judges as this identity. */
function transportOf({ user, groups }) {
  const { connection } = fleet.hub;
  const options = async () => {
    const base = await connection.options();
    return { ...base, headers: { ...base.headers, "impersonate-user": user, "impersonate-group": groups } };
  };
  return httpTransport({ ...connection, options });
}
const succeeds = (request) =>
  request.then(
    () => true,
    (error) => (error.status === 403 ? false : Promise.reject(error)),
  );
const canGet = (who, namespace) => succeeds(new Hub(transportOf(who)).get(ConfigMaps, { namespace, name: "x" }));
const canList = (who, namespace) => succeeds(new Hub(transportOf(who)).list(ConfigMaps, { namespace }));

async function install(name, registration, template = {}) {
  await applyTemplate(fleet.admin, name, { registration, ...template });
  await applyManagement(fleet.admin, name, { placements: [{ name: "both" }] });
  await expect.poll(() => fleet.ready(name)).toBe(2);
  await fleet.stack.idle();
}

const ECDSA = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const newKeys = (algorithm) => crypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
let requests = 0;

/** Files a request for the add-on on `cluster1`, and returns it once hubstep has had its say. */
async function request(
  addon,
  { by = klusterlet(one), subject = identity(addon, one), signerName = KUBE, annotations = undefined } = {},
) {
  const csr = await x509.Pkcs10CertificateRequestGenerator.create({
    name: [
      ...[subject.user].flat().map((user) => ({ CN: [user] })),
      ...subject.groups.map((group) => ({ O: [group] })),
    ],
    keys: await newKeys(ECDSA),
    signingAlgorithm: ECDSA,
    extensions: [
      new x509.SubjectAlternativeNameExtension([{ type: "dns", value: "agent.example" }]),
      new x509.BasicConstraintsExtension(true),
    ],
  });
  const name = `addon-${one}-${addon}-${requests++}`;
  await new Hub(transportOf(by)).create(CertificateSigningRequests, {
    metadata: {
      name,
      annotations,
      labels: { "open-cluster-management.io/addon-name": addon, "open-cluster-management.io/cluster-name": one },
    },
    spec: { signerName, usages: ["client auth"], request: Buffer.from(csr.toString("pem")).toString("base64") },
  });
  await fleet.stack.retry("addons", `csr/${name}`);
  await fleet.stack.idle();
  const { status } = await fleet.admin.get(CertificateSigningRequests, { name });
  return { approved: isTrue(status.conditions, "Approved"), certificate: status.certificate };
}

beforeAll(async () => {
  const rbac = { apiVersion: "rbac.authorization.k8s.io/v1" };
  const role = (name, apiGroup, resource, verb) => ({
    ...rbac,
    kind: "ClusterRole",
    metadata: { name },
    rules: [{ apiGroups: [apiGroup], resources: [resource], verbs: [verb] }],
  });
  await fleet.hub.apply(
    role("reader", "", "configmaps", "get"),
    role("lister", "", "configmaps", "list"),
    role("requester", "certificates.k8s.io", "certificatesigningrequests", "create"),
    {
      ...rbac,
      kind: "ClusterRoleBinding",
      metadata: { name: "requesters" },
      roleRef: { kind: "ClusterRole", name: "requester" },
      subjects: [{ kind: "Group", name: "klusterlets" }],
    },
  );
  await addClusters(fleet.admin, [one, ten]);
  await schedule(fleet.admin, "both", [one, ten]);
});

describe("hub permissions", () => {
  test("reach only the agent's own cluster, never overwrite each other, and go when no longer asked for", async () => {
    await install("perms", [kubeClient(current("reader"), current("lister"), single("reader"))]);
    const [first, second] = [identity("perms", one), identity("perms", ten)];
    const access = () =>
      Promise.all([
        canGet(first, one),
        canList(first, one),
        canGet(first, "default"),
        canGet(second, "default"),
        canGet(first, ten),
      ]);
    expect(await access()).toEqual([true, true, true, true, false]);
    await applyTemplate(fleet.admin, "perms", { registration: [kubeClient(current("lister"), single("reader"))] });
    await expect.poll(access).toEqual([false, true, true, true, false]);
    await fleet.stack.idle();
    await fleet.admin.delete(ClusterManagementAddOns, await fleet.management("perms"));
    await expect
      .poll(() => fleet.admin.list(RoleBindings, { labels: { "open-cluster-management.io/addon-name": "perms" } }))
      .toEqual([]);
  });

  test("lose the fleet-wide group even while the template is gone", async () => {
    await install("inherited", [kubeClient(current("reader"))]);
    await fleet.admin.delete(AddOnTemplates, await fleet.admin.get(AddOnTemplates, { name: "inherited" }));
    await fleet.stack.idle();
    const read = () =>
      fleet.admin.get(RoleBindings, { namespace: one, name: "open-cluster-management:inherited:clusterrole:agent" });
    const binding = await read();
    const everyone = { kind: "Group", name: identity("inherited", one).groups[1] };
    await fleet.admin.update(RoleBindings, { ...binding, subjects: [...binding.subjects, everyone] });
    await expect.poll(async () => (await read()).subjects).toEqual(binding.subjects);
  });

  test("do not come from another add-on's template that an agent names in its status", async () => {
    const other = await applyTemplate(fleet.admin, "privileged", { registration: [kubeClient(current("reader"))] });
    await install("forger", [kubeClient()]);
    await applyManagement(fleet.admin, "forger", {
      annotations: { "addon.open-cluster-management.io/lifecycle": "self" },
    });
    await fleet.stack.idle();
    const addon = await fleet.addon("forger", one);
    addon.status.configReferences[0].desiredConfig = { name: "privileged", specHash: specHash(other) };
    await fleet.admin.updateStatus(ManagedClusterAddOns, addon);
    await fleet.stack.idle();
    expect(await canGet(identity("forger", one), one)).toBe(false);
  });

  test("that the config file does not list are named in the status, and proposed", async () => {
    await install("greedy", [kubeClient(current("cluster-admin"))]);
    expect(await fleet.condition("greedy", "RegistrationApplied", one)).toMatchObject({
      reason: "SetPermissionFailed",
      message: expect.stringContaining("List ClusterRole cluster-admin under controllers.addons.grants.roles"),
    });
    const proposed = await addons.propose({ hub: fleet.admin, settings: addons.settings.parse({}) });
    expect(proposed.grants.roles).toContainEqual({ kind: "ClusterRole", name: "cluster-admin" });
  });
});

describe("certificates", () => {
  test("are approved only for the cluster's own registered identity", async () => {
    await install("certs", [kubeClient()]);
    const own = identity("certs", one);
    const grpc = { user: "system:serviceaccount:open-cluster-management-hub:grpc-server-sa", groups: ["klusterlets"] };
    const onBehalf = (cluster) => ({ "open-cluster-management.io/csr-user": klusterlet(cluster).user });
    const cases = {
      own: {},
      authenticated: { subject: { ...own, groups: [...own.groups, "system:authenticated"] } },
      relayed: { by: grpc, annotations: onBehalf(one) },
      "relayed for another": { by: grpc, annotations: onBehalf(ten) },
      "annotation from another": { by: klusterlet(ten), annotations: onBehalf(one) },
      "cluster with a longer name": { by: klusterlet(ten) },
      "another's name": { subject: { ...own, user: identity("certs", ten).user } },
      "two names": { subject: { ...own, user: [own.user, identity("certs", ten).user] } },
      "another's group": { subject: { ...own, groups: [...own.groups, identity("certs", ten).groups[0]] } },
      "unlisted signer": { signerName: SIGNER },
    };
    const results = await Promise.all(
      Object.entries(cases).map(async ([name, options]) => ((await request("certs", options)).approved ? [name] : [])),
    );
    expect(results.flat()).toEqual(["own", "authenticated", "relayed"]);
  });

  test.for([
    [
      "rsa",
      { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256", modulusLength: 2048, publicExponent: new Uint8Array([1, 0, 1]) },
      "pkcs1",
    ],
    ["ec", { ...ECDSA, namedCurve: "P-384" }, "sec1"],
    ["ed", { name: "Ed25519" }, "pkcs8"],
  ])("of a custom signer are checked, then signed by its %s CA", async ([name, algorithm, type]) => {
    const keys = await newKeys(algorithm);
    const notAfter = new Date(Math.floor(Date.now() / 1000) * 1000 + 3_600_000);
    const ca = await x509.X509CertificateGenerator.createSelfSigned({
      name: "CN=ca",
      keys,
      signingAlgorithm: algorithm,
      notAfter,
    });
    const stringData = {
      "tls.crt": ca.toString("pem"),
      "tls.key": KeyObject.from(keys.privateKey).export({ type, format: "pem" }),
    };
    await fleet.admin.create(Secrets, { metadata: { namespace: "default", name }, stringData });
    await install(name, [customSigner(name)]);
    const [own, forged] = await Promise.all([
      request(name, { signerName: SIGNER }),
      request(name, { signerName: SIGNER, subject: identity(name, ten) }),
    ]);
    const issued = new X509Certificate(Buffer.from(own.certificate, "base64"));
    expect(issued.verify(KeyObject.from(keys.publicKey))).toBe(true);
    expect(issued).toMatchObject({
      ca: false,
      subjectAltName: "DNS:agent.example",
      validToDate: notAfter,
      subject: expect.stringContaining(identity(name, one).user),
    });
    expect(forged).toEqual({ approved: false, certificate: undefined });
  });

  test("that need an unlisted CA say so in the add-on's status", async () => {
    await install("unlisted", [customSigner("other")]);
    expect((await request("unlisted", { signerName: SIGNER })).certificate).toBeUndefined();
    expect((await fleet.condition("unlisted", "CertificateIssued", one)).message).toContain(
      "Secret default/other under grants.caSecrets",
    );
  });
});

describe("tokens", () => {
  async function choose(name, kubeClient) {
    const addon = await fleet.addon(name, one);
    await fleet.admin.updateStatus(ManagedClusterAddOns, {
      ...addon,
      status: { ...addon.status, registrations: [{ type: "kubeClient", kubeClient }] },
    });
    await fleet.stack.idle();
  }
  const labels = { "addon.open-cluster-management.io/name": "tokens" };
  const objects = async () =>
    (
      await Promise.all(
        [ServiceAccounts, Roles, RoleBindings].map((resource) => fleet.admin.list(resource, { labels })),
      )
    ).flat();
  const mint = (cluster) =>
    succeeds(
      requestToken(
        transportOf(klusterlet(cluster)),
        { namespace: one, name: "tokens-agent" },
        { expirationSeconds: 600 },
      ),
    );

  test("can be minted by the cluster alone, outlast the hook, and go with the driver or the add-on", async () => {
    await install("tokens", [kubeClient(current("reader"))], { hook: true });
    await choose("tokens", { driver: "token" });
    await expect
      .poll(() => fleet.condition("tokens", "RegistrationApplied", one))
      .toMatchObject({ reason: "PermissionConfigPending" });
    expect((await fleet.condition("tokens", "TokenInfrastructureReady", one)).message).toContain(
      `UID: ${(await objects())[0].metadata.uid})`,
    );
    expect([await mint(one), await mint(ten)]).toEqual([true, false]);

    const subject = { user: `system:serviceaccount:${one}:tokens-agent`, groups: ["system:serviceaccounts"] };
    await choose("tokens", { driver: "token", subject });
    await expect.poll(() => canGet(subject, one)).toBe(true);
    expect(await canGet({ ...subject, user: `system:serviceaccount:${ten}:tokens-agent` }, one)).toBe(false);

    await choose("tokens", { driver: "csr" });
    await expect.poll(objects).toEqual([]);
    expect(await fleet.condition("tokens", "TokenInfrastructureReady", one)).toBeUndefined();

    await choose("tokens", { driver: "token", subject });
    await expect.poll(objects).toHaveLength(3);
    fleet.answers.set("tokens", () => "silent");
    await fleet.admin.delete(ClusterManagementAddOns, await fleet.management("tokens"));
    await expect.poll(() => fleet.condition("tokens", "HookManifestCompleted", one)).toBeDefined();
    await fleet.stack.retry("addons");
    await fleet.stack.idle();
    expect(await mint(one)).toBe(true);
    fleet.answers.delete("tokens");
    fleet.agent.revisit();
    await expect.poll(objects).toEqual([]);
  });

  test("of an add-on that the config file does not list say so", async () => {
    await install("stranger", [kubeClient()]);
    await choose("stranger", { driver: "token" });
    await expect
      .poll(() => fleet.condition("stranger", "TokenInfrastructureReady", one))
      .toMatchObject({
        status: "False",
        message: expect.stringContaining("List stranger under controllers.addons.grants.tokenAddons"),
      });
  });
});
