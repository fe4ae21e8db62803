import { generateKeyPairSync, randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Daemon, freePorts, startDaemon } from "./process.ts";
import { findProgram } from "./programs.ts";

/** The programs of a throwaway hub, on loopback, with their files in one private directory. */
export interface ControlPlane {
  server: string;
  caFile: string;
  adminToken: string;
  auditFile: string;
  startEtcd(): Promise<Daemon>;
  startApiServer(): Promise<Daemon>;
  startGarbageCollector(kubeconfig: string): Promise<Daemon>;
}

const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived", "ResponseStarted"],
  rules: [{ level: "None", users: ["system:apiserver"] }, { level: "Metadata" }],
};

export async function prepareControlPlane(directory: string, audit: boolean): Promise<ControlPlane> {
  const etcd = await findProgram("etcd");
  const apiServer = await findProgram("kube-apiserver");
  const controllerManager = await findProgram("kube-controller-manager");
  const [port, clientPort, peerPort] = await freePorts(3);
  const file = (name: string): string => join(directory, name);
  const adminToken = randomUUID();
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  await writeFile(file("accounts.key"), privateKey.export({ type: "sec1", format: "pem" }));
  await writeFile(file("tokens.csv"), `${adminToken},admin,admin,system:masters\n`);
  await writeFile(file("audit-policy.json"), JSON.stringify(AUDIT_POLICY));
  const storage = `http://127.0.0.1:${clientPort}`;
  const peer = `http://127.0.0.1:${peerPort}`;
  const start = (
    program: string,
    name: string,
    flags: Record<string, string | number | undefined>,
  ): Promise<Daemon> => {
    const args = Object.entries(flags).flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`));
    // No inherited environment: ETCD_* and KUBECONFIG would point these programs elsewhere.
    return startDaemon(program, args, { logFile: file(`${name}.log`), env: {} });
  };
  return {
    server: `https://127.0.0.1:${port}`,
    caFile: file("certs/apiserver.crt"),
    adminToken,
    auditFile: file("audit.log"),
    startEtcd: () =>
      start(etcd, "etcd", {
        "data-dir": file("etcd"),
        "listen-client-urls": storage,
        "advertise-client-urls": storage,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": `default=${peer}`,
        "unsafe-no-fsync": "true",
      }),
    startApiServer: () =>
      start(apiServer, "kube-apiserver", {
        "etcd-servers": storage,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "cert-dir": file("certs"),
        "token-auth-file": file("tokens.csv"),
        "authorization-mode": "RBAC",
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": file("accounts.key"),
        "service-account-signing-key-file": file("accounts.key"),
        "service-cluster-ip-range": "10.0.0.0/16",
        // The first is on in OpenShift. The second needs a controller that does not run here.
        "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
        "disable-admission-plugins": "ServiceAccount",
        "audit-policy-file": audit ? file("audit-policy.json") : undefined,
        "audit-log-path": audit ? file("audit.log") : undefined,
        "audit-log-maxsize": audit ? 10_000 : undefined,
      }),
    startGarbageCollector: (kubeconfig) =>
      start(controllerManager, "kube-controller-manager", {
        kubeconfig,
        controllers: "garbagecollector,namespace,clusterrole-aggregation",
        "secure-port": 0,
        "leader-elect": "false",
        "kube-api-qps": 2000,
        "kube-api-burst": 2000,
      }),
  };
}
