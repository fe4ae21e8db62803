/** Where each program comes from. This file and `programs.ts` also run on Node 20, to find a newer Node. */

export type Program =
  "node" | "etcd" | "kube-apiserver" | "kube-controller-manager" | "kubectl" | "helm" | "moto_server";

export interface Source {
  /** A conda-forge package with its version. Programs of one package share an installation. */
  conda: string;
  /** The makers' own file, and their list of SHA-256 checksums, if they publish a program. */
  url?: string;
  checksums?: string;
  /** The program's path inside the file, if that is an archive. */
  member?: string;
}

const os = process.platform;
const arch = process.arch === "x64" ? "amd64" : process.arch;

function kubernetes(program: Program, conda: string): Source {
  const url = `https://dl.k8s.io/release/v1.34.3/bin/${os}/${arch}/${program}`;
  return { conda: `${conda}=1.34`, url, checksums: `${url}.sha256` };
}

const node = { folder: "https://nodejs.org/dist/v24.16.0", name: `node-v24.16.0-${os}-${process.arch}` };
const etcd = { folder: "https://github.com/etcd-io/etcd/releases/download/v3.6.4", name: `etcd-v3.6.4-${os}-${arch}` };
const helm = `https://get.helm.sh/helm-v4.2.0-${os}-${arch}.tar.gz`;

export const SOURCES: Readonly<Record<Program, Source>> = {
  node: {
    conda: "nodejs=24",
    url: `${node.folder}/${node.name}.tar.gz`,
    checksums: `${node.folder}/SHASUMS256.txt`,
    member: `${node.name}/bin/node`,
  },
  etcd: {
    conda: "etcd>=3.4.16",
    url: `${etcd.folder}/${etcd.name}.${os === "linux" ? "tar.gz" : "zip"}`,
    checksums: `${etcd.folder}/SHA256SUMS`,
    member: `${etcd.name}/etcd`,
  },
  "kube-apiserver": kubernetes("kube-apiserver", "kubernetes-server"),
  "kube-controller-manager": kubernetes("kube-controller-manager", "kubernetes-server"),
  kubectl: kubernetes("kubectl", "kubernetes-client"),
  helm: { conda: "kubernetes-helm=4", url: helm, checksums: `${helm}.sha256sum`, member: `${os}-${arch}/helm` },
  // Stands in for Secrets Manager in tests and benchmarks.
  moto_server: { conda: "moto=5.1" },
};
