import { referenceDirectory } from "../../bench/crds.ts";
import { findProgram } from "../../local/programs.ts";

/** Installs the programs once, so that no test's timeout covers a download. */
export default async function setup() {
  for (const name of ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm", "moto_server"] as const) {
    await findProgram(name);
  }
  console.error(
    referenceDirectory
      ? "Testing against the upstream CRDs in ../shared/crds."
      : "../shared is absent: testing against generated CRDs, without the recorded parity cases.",
  );
}
