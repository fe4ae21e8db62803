import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import { conditionSchema, isTrue } from "../shared/conditions.ts";
import { CustomResourceDefinitions } from "../shared/hub/builtin.ts";
import { Hub } from "../shared/hub/client.ts";
import { tokenConnection } from "../shared/hub/connection.ts";
import { type Draft, type KubeObject, objectSchema } from "../shared/hub/resource.ts";
import { requestToken } from "../shared/hub/token.ts";
import { type Connection, httpTransport } from "../shared/hub/transport.ts";
import { NAMESPACE } from "../shared/rbac.ts";
import { type AuditEntry, readAudit } from "./audit.ts";
import { type ControlPlane, prepareControlPlane } from "./control-plane.ts";
import { type Daemon, onDeath } from "./process.ts";
import { waitFor } from "./wait.ts";

export interface LocalHubOptions {
  crds?: readonly Draft[];
  /** Record every request, for `audit()`. On by default. */
  audit?: boolean;
}

const crdSchema = objectSchema.extend({ status: z.object({ conditions: z.array(conditionSchema).nullish() }) });

/** A throwaway hub: a real etcd, kube-apiserver and garbage collector on loopback. */
export class LocalHub {
  readonly directory: string;
  /** The administrator's kubeconfig file. */
  readonly kubeconfig: string;
  readonly server: string;
  /** The serving certificate's authority, as PEM. */
  ca = "";
  /** The administrator's connection and client. */
  connection!: Connection;
  admin!: Hub;
  readonly #plane: ControlPlane;
  readonly #daemons = new Map<string, Daemon>();
  readonly #keepDirectory: () => void;

  private constructor(directory: string, plane: ControlPlane) {
    this.directory = directory;
    this.kubeconfig = join(directory, "admin.kubeconfig");
    this.server = plane.server;
    this.#plane = plane;
    this.#keepDirectory = onDeath("sh", "-c", 'sleep 1; rm -rf -- "$0"', directory);
  }

  static async start({ crds = [], audit = true }: LocalHubOptions = {}): Promise<LocalHub> {
    const directory = await mkdtemp(join(tmpdir(), "hubstep-"));
    const plane = await prepareControlPlane(directory, audit);
    const hub = new LocalHub(directory, plane);
    try {
      hub.#daemons.set("etcd", await plane.startEtcd());
      await hub.startApiServer();
      await hub.writeKubeconfig("admin", plane.adminToken);
      await hub.installCrds(crds);
      // Started last, because it looks for new resources only every 30 s.
      hub.#daemons.set("collector", await plane.startGarbageCollector(hub.kubeconfig));
      return hub;
    } catch (error) {
      await hub.stop();
      throw error;
    }
  }

  /** The process IDs of the hub's programs. */
  get pids(): number[] {
    return [...this.#daemons.values()].map(({ pid }) => pid);
  }

  /** Kills the API server. Its data stays, and `startApiServer` brings it back at the same address. */
  async stopApiServer(): Promise<void> {
    await this.#daemons.get("apiserver")?.stop();
    this.#daemons.delete("apiserver");
  }

  async startApiServer(): Promise<void> {
    const { caFile, adminToken } = this.#plane;
    this.#daemons.set("apiserver", await this.#plane.startApiServer());
    const ready = async (): Promise<boolean> => {
      for (const daemon of this.#daemons.values()) daemon.check();
      if (!existsSync(caFile)) return false;
      this.ca = await readFile(caFile, "utf8");
      this.connection = this.connect(adminToken);
      const transport = httpTransport(this.connection);
      this.admin = new Hub(transport, { manager: "admin" });
      const replies = ["/readyz", "/api/v1/namespaces/default"].map((path) => transport({ method: "GET", path }));
      return (await Promise.allSettled(replies)).every((reply) => "value" in reply && reply.value.status === 200);
    };
    await waitFor("the API server", ready, { timeoutMs: 150_000, intervalMs: 200 });
  }

  async installCrds(crds: readonly Draft[]): Promise<void> {
    const resource = { ...CustomResourceDefinitions, schema: crdSchema };
    const install = async (crd: Draft): Promise<void> => {
      const { metadata } = await this.admin.create(CustomResourceDefinitions, crd);
      await waitFor(`CRD ${metadata.name}`, async () =>
        isTrue((await this.admin.get(resource, metadata))?.status.conditions ?? [], "Established"),
      );
    };
    await Promise.all(crds.map(install));
  }

  /** Applies manifests in order as the administrator, as `kubectl apply --server-side` would. */
  async apply(...manifests: readonly Draft[]): Promise<KubeObject[]> {
    const applied: KubeObject[] = [];
    for (const manifest of manifests) {
      const { apiVersion = "", kind = "" } = manifest;
      const resource = await waitFor(`${apiVersion} ${kind}`, () => this.admin.resolve(apiVersion, kind), {
        timeoutMs: 10_000,
      });
      applied.push(await this.admin.apply(resource, manifest));
    }
    return applied;
  }

  connect(token: string): Connection {
    return tokenConnection(this.server, this.ca, async () => token);
  }

  /** A day's token for a service account. */
  async token(name: string, namespace = NAMESPACE): Promise<string> {
    return (await requestToken(httpTransport(this.connection), { name, namespace }, { expirationSeconds: 86_400 }))
      .token;
  }

  /** Writes `<name>.kubeconfig` in the hub's directory, and returns its path. */
  async writeKubeconfig(name: string, token: string): Promise<string> {
    const file = join(this.directory, `${name}.kubeconfig`);
    const cluster = { server: this.server, "certificate-authority-data": Buffer.from(this.ca).toString("base64") };
    const config = {
      apiVersion: "v1",
      kind: "Config",
      clusters: [{ name: "hub", cluster }],
      users: [{ name, user: { token } }],
      contexts: [{ name: "hub", context: { cluster: "hub", user: name } }],
      "current-context": "hub",
    };
    await writeFile(file, JSON.stringify(config), { mode: 0o600 });
    return file;
  }

  /** Every request so far, oldest first. */
  audit(): Promise<AuditEntry[]> {
    return readAudit(this.#plane.auditFile);
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#daemons.values()].map((daemon) => daemon.stop()));
    await rm(this.directory, { recursive: true, force: true });
    this.#keepDirectory();
  }
}
