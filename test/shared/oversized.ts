import { truncateSync, writeFileSync } from "node:fs";

/** Inputs far past a stated limit. Each loads only its own parser, since it runs in a process of its own. */

const nested = (levels) => "[".repeat(levels) + "]".repeat(levels);
const multiplying = [
  "a: &a [x]",
  ...[..."bcdefghijkl"].map((name, index) => `${name}: &${name} [${`*${"abcdefghijk"[index]},`.repeat(9)}]`),
].join("\n");

async function message(body) {
  return (await import("../../shared/queues/message.ts")).parseMessage(body).problem;
}

async function config(file, text, size = undefined) {
  writeFileSync(file, text);
  if (size) truncateSync(file, size);
  await (await import("../../shared/yaml.ts")).openYamlFile(file);
}

async function policyTemplate(source) {
  await (await import("../../functions/operator-policy/template/render.ts")).render(source);
}

async function addonTemplate(manifest, value = "") {
  (await import("../../functions/addons/template/variables.ts")).substituter(new Map([["V", value]]))(manifest);
}

async function chart(text) {
  (await import("../../functions/hub-installer/manifests.ts")).parseManifests(text, "chart.yaml");
}

export const OVERSIZED = {
  "a message of 1 MiB": { attempt: () => message(nested(2 ** 19)), refusal: /longer than 16384 characters/ },
  "a message nested 8,000 deep": {
    attempt: () => message(`{"key":${nested(8000)}}`),
    refusal: /key: .*expected string/,
  },
  "a config file of 1 GiB": { attempt: (file) => config(file, "", 2 ** 30), refusal: /a.yaml: it is larger than/ },
  "a config file nested 500,000 deep": {
    attempt: (file) => config(file, nested(500_000)),
    refusal: /a.yaml.*(nested more than 64|tokens|larger than)/,
  },
  "a config file with 300,000 aliases": {
    attempt: (file) => config(file, `a: &a 1\nb: [${"*a,".repeat(300_000)}]`),
    refusal: /a.yaml.*(more than 1000 aliases|tokens|larger than)/,
  },
  "a config file whose aliases multiply": { attempt: (file) => config(file, multiplying), refusal: /a.yaml.*alias/ },
  "a policy template of 1 MiB": { attempt: () => policyTemplate("{{ 1 }}".repeat(150_000)), refusal: /limit of 65536/ },
  "a policy template nested 30,000 deep": {
    attempt: () => policyTemplate(`{{ ${"(".repeat(30_000)}1${")".repeat(30_000)} }}`),
    refusal: /limit of 64 levels/,
  },
  "a policy template that doubles a value": {
    attempt: () => policyTemplate('{{ $a := "x" }}{{ range 60 }}{{ $a = print $a $a }}{{ end }}'),
    refusal: /limit of 4000000 characters/,
  },
  "a policy template whose aliases multiply": {
    attempt: () => policyTemplate(`{{ fromYaml ${JSON.stringify(multiplying)} | toJson }}`),
    refusal: /limit of|YAML/,
  },
  "an add-on template whose variables add 10 GB": {
    attempt: () => addonTemplate("{{V}}".repeat(100_000), "x".repeat(100_000)),
    refusal: /variables/,
  },
  "an add-on template nested 9,000 deep": { attempt: () => addonTemplate(JSON.parse(nested(9000))), refusal: /100/ },
  "a chart whose aliases multiply": { attempt: () => chart(multiplying), refusal: /chart.yaml.*(alias|more than)/ },
  "a chart nested 500,000 deep": { attempt: () => chart(nested(500_000)), refusal: /chart.yaml.*(nest|deep)/ },
};
