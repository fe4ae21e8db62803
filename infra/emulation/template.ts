import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { isRecord } from "../../shared/json.ts";

export const REGION = "us-east-1";
export const ACCOUNT = "000000000000";

const templateSchema = z.object({
  Resources: z.record(z.string(), z.object({ Type: z.string(), Properties: z.looseObject({}).default({}) })),
});
const list = z.union([z.string().transform((one) => [one]), z.array(z.string())]);
const policySchema = z.object({
  Roles: z.array(z.string()),
  PolicyDocument: z.object({
    // Strict, so that a statement that this does not understand fails rather than allows.
    Statement: z.array(z.strictObject({ Effect: z.literal("Allow"), Action: list, Resource: list })),
  }),
});

const PSEUDO: Readonly<Record<string, string>> = {
  "AWS::Partition": "aws",
  "AWS::Region": REGION,
  "AWS::AccountId": ACCOUNT,
  "AWS::URLSuffix": "amazonaws.com",
};

export function arn(service: string, resource: string): string {
  return `arn:aws:${service}:${REGION}:${ACCOUNT}:${resource}`;
}

/** A synthesized template, with its references resolved as CloudFormation would resolve them. */
export class Template {
  readonly #directory: string;
  readonly #resources: z.infer<typeof templateSchema>["Resources"];

  constructor(directory: string, stack: string) {
    this.#directory = directory;
    this.#resources = templateSchema.parse(
      JSON.parse(readFileSync(join(directory, `${stack}.template.json`), "utf8")),
    ).Resources;
  }

  /** The resolved properties of every resource of a type, each with its logical ID. */
  all<T extends object>(type: string, schema: z.ZodType<T>): (T & { id: string })[] {
    const found = Object.entries(this.#resources).filter(([, { Type }]) => Type === type);
    return found.map(([id, { Properties }]) => ({ ...schema.parse(this.#resolve(Properties)), id }));
  }

  /** Each action and resource that a role's policies allow. */
  grants(role: string): { action: string; resource: string }[] {
    return this.all("AWS::IAM::Policy", policySchema)
      .filter(({ Roles }) => Roles.includes(role))
      .flatMap(({ PolicyDocument }) => PolicyDocument.Statement)
      .flatMap(({ Action, Resource }) =>
        Action.flatMap((action) => Resource.map((resource) => ({ action, resource }))),
      );
  }

  /** Where the asset behind an S3 key or URL is in cdk.out. */
  asset(key: string): string {
    return join(this.#directory, `asset.${key.slice(key.lastIndexOf("/") + 1).replace(/\.zip$/, "")}`);
  }

  /** Resources whose names do not matter here are known by their logical IDs. */
  #reference(id: string, attribute = "Ref"): string {
    const { Type, Properties = {} } = this.#resources[id] ?? {};
    if (Type === "AWS::SecretsManager::Secret") return arn("secretsmanager", `secret:${Properties.Name}`);
    if (Type !== "AWS::SQS::Queue") return PSEUDO[id] ?? id;
    const name = String(Properties.QueueName);
    if (attribute === "Ref") return `https://sqs.${REGION}.amazonaws.com/${ACCOUNT}/${name}`;
    return attribute === "Arn" ? arn("sqs", name) : name;
  }

  #resolve(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item) => this.#resolve(item));
    if (!isRecord(value)) return value;
    const { Ref: ref, "Fn::GetAtt": attribute, "Fn::Join": join, "Fn::Sub": sub } = value;
    if (typeof ref === "string") return this.#reference(ref);
    if (Array.isArray(attribute)) return this.#reference(attribute[0], attribute[1]);
    if (Array.isArray(join)) return (this.#resolve(join[1]) as string[]).join(join[0]);
    if (typeof sub === "string") return sub.replace(/\$\{(.+?)\}/g, (_match, id: string) => this.#reference(id));
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, this.#resolve(field)]));
  }
}
