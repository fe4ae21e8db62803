import { execFile } from "node:child_process";
import { availableParallelism, devNull, tmpdir } from "node:os";
import pLimit from "p-limit";
import { canonicalJson, clone, InputError, sha256 } from "../../shared/index.ts";
import type { Component } from "./catalog.ts";
import { type Manifest, parseManifests } from "./manifests.ts";

const TIMEOUT_SECONDS = 20;
const MAX_OUTPUT_MIB = 32;

/** Everything but the chart that decides Helm's output. */
export interface RenderInputs {
  namespace: string;
  values: object;
  kubeVersion?: string | undefined;
  apiVersions?: readonly string[];
}

// Each Helm process takes about 60 MiB.
const limit = pLimit(Math.min(4, availableParallelism()));

/** The latest render of each chart, failures included. */
const renders = new Map<string, { id: string; manifests: Promise<Manifest[]> }>();

function runHelm(helm: string, args: readonly string[], input: string): Promise<string> {
  // Helm inherits no credential, plugin or cluster, and has nowhere to write.
  const env = { HOME: "/nonexistent", KUBECONFIG: devNull, HELM_NO_PLUGINS: "1", TMPDIR: tmpdir(), GOGC: "400" };
  const options = { env, timeout: TIMEOUT_SECONDS * 1000, maxBuffer: MAX_OUTPUT_MIB * 2 ** 20 };
  return new Promise((resolve, reject) => {
    const child = execFile(helm, args, { ...options, killSignal: "SIGKILL" }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      if (error.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") {
        return reject(new InputError(`Helm's output is larger than ${MAX_OUTPUT_MIB} MiB`));
      }
      if (error.killed) return reject(new InputError(`Helm did not finish in ${TIMEOUT_SECONDS} s`, { cause: error }));
      if (typeof error.code !== "number") return reject(new Error(`cannot run Helm: ${error.signal ?? error.code}`));
      const message = stderr.slice(Math.max(0, stderr.indexOf("Error: "))).replace(/Use --debug flag.*/, "");
      reject(
        new InputError(
          message
            .replace(/^Error: /, "")
            .replace(/\s+/g, " ")
            .trim()
            .slice(0, 1500),
        ),
      );
    });
    // Helm may fail before it reads the values, and its own message is the one to report.
    child.stdin?.on("error", () => undefined).end(input);
  });
}

/** Runs `helm template`. A fault of the chart is an `InputError` with Helm's message. */
export async function renderAfresh(helm: string, chart: Component, inputs: RenderInputs): Promise<Manifest[]> {
  const { namespace, values, kubeVersion, apiVersions = [] } = inputs;
  const args = [
    ...["template", chart.name, chart.directory, `--namespace=${namespace}`, "--values=-"],
    // A chart's schema need not allow the installer's values.
    ...["--include-crds", "--skip-tests", "--skip-schema-validation"],
    ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
    ...apiVersions.map((api) => `--api-versions=${api}`),
  ];
  return parseManifests(await limit(runHelm, helm, args, JSON.stringify(values)), "Helm's output");
}

/** Like {@link renderAfresh}, but Helm runs only if the chart or its inputs changed. */
export async function render(helm: string, chart: Component, inputs: RenderInputs): Promise<Manifest[]> {
  const id = sha256(canonicalJson([helm, chart.digest, inputs]));
  let latest = renders.get(chart.directory);
  if (latest?.id !== id) {
    latest = { id, manifests: renderAfresh(helm, chart, inputs) };
    renders.set(chart.directory, latest);
    latest.manifests.catch((error: unknown) => {
      // A Helm that was killed, or did not start, may do better next time.
      if (!(error instanceof InputError) || error.cause) renders.delete(chart.directory);
    });
  }
  return clone(await latest.manifests);
}
