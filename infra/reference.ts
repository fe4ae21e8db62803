/** Writes docs/configuration.md from the schemas and declarations: `npm run docs`. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { BUILT_IN, loadController } from "../functions/controllers.ts";
import { configSchema } from "../shared/config/schema.ts";
import type { Controller } from "../shared/controller.ts";
import { resourceName } from "../shared/hub/resource.ts";
import { isRecord } from "../shared/json.ts";
import { accounts } from "../shared/rbac.ts";
import { YAML_LIMITS } from "../shared/yaml.ts";
import { ROOT } from "./own-module.ts";

type Schema = z.core.JSONSchema.JSONSchema;

const code = (value: unknown): string => `\`${typeof value === "string" ? value : JSON.stringify(value)}\``;

function table(head: readonly string[], rows: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [head, head.map(() => "---"), ...rows].map(line).join("\n");
}

function typeOf({ type, enum: choices, anyOf, items, minimum, maximum }: Schema): string {
  if (choices) return choices.length > 6 ? `one of ${choices.join(", ")}` : choices.map(code).join(" or ");
  if (anyOf) return [...new Set(anyOf.map(typeOf))].join(" or ");
  if (type === "array") return isRecord(items) ? `list of ${typeOf(items)}` : "list";
  if (type === "object") return "map";
  const bounded = minimum !== undefined && maximum !== undefined && maximum < Number.MAX_SAFE_INTEGER;
  return bounded ? `${type}, ${minimum} to ${maximum}` : type === "string" ? "text" : String(type);
}

function fields(schema: Schema, prefix = ""): string[][] {
  const { properties = {}, required = [], items, anyOf = [] } = schema;
  const nested = [
    ...(isRecord(items) ? fields(items, prefix.replace(/\.$/, "[].")) : []),
    ...anyOf.flatMap((each) => fields(each, prefix)),
  ];
  const own = Object.entries(properties).flatMap(([name, field]) => {
    if (!isRecord(field)) return [];
    const isSection = field.properties !== undefined;
    const fallback =
      field.default !== undefined && !isSection ? code(field.default) : required.includes(name) ? "required" : "";
    return [
      [code(prefix + name), typeOf(field), fallback.replaceAll('","', '", "'), field.description ?? ""],
      ...fields(field, `${prefix}${name}.`),
    ];
  });
  return [...own, ...nested];
}

function fieldTable(schema: z.ZodType): string {
  return table(
    ["Field", "Type", "Default", "Meaning"],
    fields(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" })),
  );
}

function permissionTable(controller: Controller): string {
  const [, account] = accounts([{ controller, settings: controller.settings.parse({}), assets: {} }]);
  const granted = account?.permissions.filter(({ names }) => names?.length !== 0) ?? [];
  const targets = Map.groupBy(granted, ({ resource, subresource, names, namespace }) =>
    [
      code(resourceName(resource) + (subresource ? `/${subresource}` : "")),
      names && `named ${names.map(code).join(", ")}`,
      namespace && `in ${code(namespace)}`,
    ]
      .filter(Boolean)
      .join(" "),
  );
  const rows = [...targets].map(([target, all]) => [
    target,
    [...new Set(all.flatMap(({ verbs }) => verbs))].join(", "),
  ]);
  return table(["Resource", "Verbs"], rows);
}

function controllerSection(controller: Controller): string {
  const { name, description, settings, metrics = [] } = controller;
  const rows = metrics.map((metric) => [code(metric.name), metric.alarm ? "yes" : "no", metric.description]);
  return `## ${name}

${description}. Its settings go under \`controllers.${name}\`.

${fieldTable(settings)}

With the default settings, the account \`hubstep-${name}\` may do this:

${permissionTable(controller)}

${table(["Metric", "Alarm", "Meaning"], rows)}
`;
}

export async function configurationPage(): Promise<string> {
  const controllers = await Promise.all(Object.keys(BUILT_IN).map(loadController));
  return `# Configuration

This page is generated from the schemas and declarations by \`npm run docs\`.

\`cdk deploy\` and every \`hubstep\` command read one YAML file: the one given by \`--config FILE\` (to the CDK,
\`-c config=FILE\`), else \`$HUBSTEP_CONFIG\`, else \`hubstep.yaml\` in the current folder. \`hubstep run\` needs none.

\`\`\`yaml
hub:
  server: https://hub.example.com:6443
  caFile: hub-ca.pem
controllers:
  addons:
    graceSeconds: 60
alarms:
  emails: [platform@example.com]
\`\`\`

Paths are relative to the file. An unknown field is an error, and every error names its line and field. The file is
UTF-8 and holds one document, of at most ${YAML_LIMITS.bytes / 2 ** 20} MiB, ${YAML_LIMITS.tokens} tokens, ${YAML_LIMITS.aliases} aliases and ${YAML_LIMITS.depth} levels of nesting. It needs no secret: settings are
compiled into the bundles, so put none there.

Where a command has them, \`--controllers LIST\` replaces the file's choice of controllers and keeps their settings, and
\`--catalog DIR\` replaces \`controllers.hub-installer.catalog\`.

## Fields

${fieldTable(configSchema)}

${controllers.map(controllerSection).join("\n")}`;
}

if (import.meta.main) writeFileSync(join(ROOT, "docs/configuration.md"), await configurationPage());
