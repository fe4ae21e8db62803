import { execFileSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  globSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { App, Stack, Validations } from "aws-cdk-lib";
import { AwsSolutionsChecks } from "cdk-nag";
import { transformSync } from "esbuild";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import * as z from "zod";
import { BUILT_IN } from "../../functions/controllers.ts";
import { functionsOf, mappingsOf, queuesOf, watcherOf } from "../../infra/emulation/resources.ts";
import { awsEnvironment } from "../../infra/emulation/synth.ts";
import { Template } from "../../infra/emulation/template.ts";
import { Instance } from "../../infra/emulation/unit.ts";
import { Hubstep, loadConfig } from "../../infra/index.ts";
import { DEFAULT_TUNING, queueDefinitions } from "../../shared/queues/topology.ts";
import { alarmsOf, dimensionsOf } from "./alarms.ts";

const root = join(import.meta.dirname, "../..");
const scratch = mkdtempSync(join(tmpdir(), "hubstep-synth-"));
afterAll(() => rmSync(scratch, { recursive: true }));

const all = (template, type) => template.all(type, z.looseObject({}));
const raw = (directory, stack) => JSON.parse(readFileSync(join(scratch, directory, `${stack}.template.json`), "utf8"));
const env = { ...process.env, ...awsEnvironment(), HUBSTEP_CONFIG: "" };

function expectLeastPrivilege(template) {
  const roles = all(template, "AWS::IAM::Role");
  expect(roles.filter(({ ManagedPolicyArns, Policies }) => ManagedPolicyArns ?? Policies)).toEqual([]);
  const grants = roles.flatMap(({ id }) => template.grants(id));
  expect(grants.length).toBeGreaterThan(20);
  expect(grants.filter(({ action }) => action.includes("*"))).toEqual([]);
  expect(grants.filter(({ action, resource }) => resource.includes("*") && !action.startsWith("ec2:"))).toEqual([]);
}

describe("the example stack, from the CDK's command line with no config file", () => {
  let template: Template;
  beforeAll(() => {
    // From another folder, so that a hubstep.yaml in the checkout is not read. It fails if cdk-nag does.
    const settings = JSON.parse(readFileSync(join(root, "cdk.json"), "utf8"));
    const app = settings.app.replace("node scripts/launch.mjs ", `"${process.execPath}" ${root}/`);
    writeFileSync(join(scratch, "cdk.json"), JSON.stringify({ ...settings, app }));
    execFileSync(process.execPath, [join(root, "node_modules/aws-cdk/bin/cdk"), "synth", "--quiet"], {
      cwd: scratch,
      env,
      stdio: "pipe",
    });
    template = new Template(join(scratch, "cdk.out"), "hubstep-example");
  });

  test("cannot replace a stack of the default name", () => {
    expect(globSync("*.template.json", { cwd: join(scratch, "cdk.out") })).toEqual(["hubstep-example.template.json"]);
  });

  test("has the queues of the local stack, encrypted and TLS-only, with their URLs as outputs", () => {
    const definitions = queueDefinitions(Object.keys(BUILT_IN), DEFAULT_TUNING);
    expect(JSON.parse(JSON.stringify(queuesOf(template)).replaceAll("hubstep-example_", ""))).toEqual(definitions);
    const queues = all(template, "AWS::SQS::Queue");
    expect(queues.every(({ SqsManagedSseEnabled }) => SqsManagedSseEnabled)).toBe(true);
    const denials = all(template, "AWS::SQS::QueuePolicy").flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
    expect(denials).toMatchObject(
      queues.map(() => ({ Effect: "Deny", Condition: { Bool: { "aws:SecureTransport": "false" } } })),
    );
    const { Outputs } = raw("cdk.out", "hubstep-example");
    expect(Object.values(Outputs).map(({ Value }) => Value.Ref)).toEqual(
      expect.arrayContaining(queues.map(({ id }) => id)),
    );
    expect(Outputs).toHaveProperty("HubstepExampleTimersUrl");
  });

  test("caps concurrency, allows self-feeding chains, and lets logs expire", () => {
    const mappings = mappingsOf(template);
    expect(mappings.map(({ concurrency }) => concurrency)).toEqual(Array(6).fill(DEFAULT_TUNING.concurrency));
    for (const { id, Runtime, RecursiveLoop } of all(template, "AWS::Lambda::Function")) {
      expect([Runtime, RecursiveLoop]).toEqual([
        "nodejs24.x",
        mappings.some(({ unit }) => unit.id === id) ? "Allow" : undefined,
      ]);
    }
    expect(all(template, "AWS::Logs::LogGroup").map(({ RetentionInDays }) => RetentionInDays)).toEqual(
      Array(7).fill(30),
    );
  });

  test("has no wildcard action, no NAT gateway, no way in, and no secret's value", () => {
    expectLeastPrivilege(template);
    expect(all(template, "AWS::EC2::NatGateway")).toEqual([]);
    expect(all(template, "AWS::EC2::SecurityGroup").map(({ SecurityGroupIngress }) => SecurityGroupIngress)).toEqual([
      undefined,
    ]);
    const secrets = all(template, "AWS::SecretsManager::Secret");
    expect(secrets.map(({ SecretString, GenerateSecretString }) => SecretString ?? GenerateSecretString)).toEqual(
      Array(6).fill(undefined),
    );
  });

  test("gives each function every queue and secret in its environment, and the watcher its bundle", () => {
    const watcher = watcherOf(template);
    for (const { role, environment } of [...functionsOf(template), watcher]) {
      const granted = (action) =>
        template
          .grants(role)
          .filter((grant) => grant.action === action)
          .map(({ resource }) => resource)
          .sort();
      expect(granted("secretsmanager:GetSecretValue")).toEqual(
        Object.values(JSON.parse(environment.HUBSTEP_SECRETS)).sort(),
      );
      expect(granted("sqs:SendMessage").map((arn) => arn.split("_")[1])).toEqual(
        Object.keys(JSON.parse(environment.HUBSTEP_QUEUES)).sort(),
      );
    }
    expect(template.grants(watcher.role)).toContainEqual({
      action: "s3:GetObject",
      resource: watcher.url.replace("s3://", "arn:aws:s3:::"),
    });
  });

  test("ships the catalogue with Helm's layer, on the architecture that Helm is built for", () => {
    const { id, directory } = functionsOf(template).find(({ name }) => name === "hub-installer");
    expect(existsSync(join(directory, "assets/0/catalog.yaml"))).toBe(true);
    const withLayers = all(template, "AWS::Lambda::Function").filter(({ Layers }) => Layers);
    expect(withLayers).toMatchObject([{ id, Architectures: ["x86_64"] }]);
  });

  test("has small bundles that start, without the Kubernetes client or an unused YAML parser", async () => {
    for (const { name, directory, environment } of functionsOf(template)) {
      const bundle = join(directory, "index.mjs");
      expect(statSync(bundle).size, name).toBeLessThan(1_150_000);
      const text = readFileSync(bundle, "utf8");
      expect(text.includes("loadFromCluster"), name).toBe(false);
      if (["relay", "rotate-tokens", "addons"].includes(name))
        expect(text.includes("Excessive alias count"), name).toBe(false);
      const instance = new Instance(bundle, { env: { ...environment, ...awsEnvironment() }, onLine: console.error });
      await instance.start().finally(() => instance.stop());
    }
  });

  test("sends every alarm to one topic, with a link to a section of the runbook", () => {
    const [topic, ...others] = all(template, "AWS::SNS::Topic");
    expect(others).toEqual([]);
    const headings = readFileSync(join(root, "docs/runbook.md"), "utf8").match(/^## .*/gm);
    const anchors = headings.map((heading) => heading.slice(3).toLowerCase().replaceAll(" ", "-"));
    const linked = new Set();
    for (const { AlarmActions, AlarmDescription } of alarmsOf(template)) {
      expect(AlarmActions).toEqual([topic.id]);
      linked.add(AlarmDescription.split("docs/runbook.md#")[1]);
    }
    expect(linked.size).toBe(9);
    expect(anchors).toEqual(expect.arrayContaining([...linked]));
    const statements = all(template, "AWS::SNS::TopicPolicy").flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
    expect(statements).toContainEqual(
      expect.objectContaining({ Effect: "Allow", Principal: { Service: "cloudwatch.amazonaws.com" } }),
    );
    expect(all(template, "AWS::CloudWatch::Dashboard")).toHaveLength(1);
  });

  test("takes no periodic check for a runaway", () => {
    const runaway = alarmsOf(template).filter(({ AlarmName }) => AlarmName.includes("runaway-loop"));
    expect(runaway.map(({ MetricName }) => MetricName)).toEqual(Object.keys(BUILT_IN).map(() => "BusySteps"));
  });

  test("alarms on AWS's metrics only as AWS's own catalogue lists them", () => {
    const cdk = dirname(createRequire(import.meta.url).resolve("aws-cdk-lib"));
    const catalogue = ["sqs", "lambda"].flatMap((service) => {
      const [metrics] = Object.values(
        createRequire(import.meta.url)(join(cdk, `aws-${service}/lib/${service}-canned-metrics.generated.js`)),
      );
      return Object.getOwnPropertyNames(metrics).flatMap((name) =>
        typeof metrics[name] === "function" ? [metrics[name]({})] : [],
      );
    });
    const names = {
      "AWS/SQS": all(template, "AWS::SQS::Queue").map(({ QueueName }) => ({ QueueName })),
      "AWS/Lambda": functionsOf(template).map(({ id }) => ({ FunctionName: id })),
    };
    const alarms = alarmsOf(template).filter(({ Namespace }) => Namespace !== "hubstep");
    expect(alarms).toHaveLength(names["AWS/SQS"].length + names["AWS/Lambda"].length);
    for (const alarm of alarms) {
      expect(catalogue).toContainEqual(
        expect.objectContaining({ namespace: alarm.Namespace, metricName: alarm.MetricName }),
      );
      expect(names[alarm.Namespace]).toContainEqual(dimensionsOf(alarm));
    }
  });
});

describe("the construct in an app of one's own", () => {
  let eks: Template;
  let other: Template;
  beforeAll(async () => {
    const app = new App({ outdir: join(scratch, "two") });
    const values = {
      name: "fleet",
      hub: { server: "https://hub.example.com" },
      alarms: { emails: ["ops@example.com"] },
      aws: {
        nodeImage: "111122223333.dkr.ecr.eu-west-1.amazonaws.com/mirror/node:24-slim",
        awsCliImage: `444455556666.dkr.ecr.us-east-2.amazonaws.com/aws-cli@sha256:${"0".repeat(64)}`,
      },
    };
    const configs = {
      eks: await loadConfig({ file: join(root, "examples/private-eks.yaml") }),
      other: await loadConfig({ values }),
    };
    for (const [id, config] of Object.entries(configs)) new Hubstep(new Stack(app, id), "Hubstep", { config });
    Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
    app.synth();
    [eks, other] = ["eks", "other"].map((id) => new Template(join(scratch, "two"), id));
  });

  test("passes cdk-nag, with no wildcard action", () => {
    const report = (directory) => JSON.parse(readFileSync(join(scratch, directory, "validation-report.json"), "utf8"));
    expect(report("two").pluginReports.flatMap(({ violations }) => violations)).toEqual([]);
    expectLeastPrivilege(eks);
  });

  test("on EKS stores no secret, and maps each role that calls the hub to its account's group", () => {
    expect(all(eks, "AWS::SecretsManager::Secret")).toEqual([]);
    expect(functionsOf(eks).map(({ name }) => name)).toEqual(["addons", "relay"]);
    expect(all(eks, "AWS::EKS::AccessEntry")).toMatchObject([
      { ClusterName: "prod-hub", PrincipalArn: functionsOf(eks)[0].role, KubernetesGroups: ["hubstep-addons"] },
      { ClusterName: "prod-hub", PrincipalArn: watcherOf(eks).role, KubernetesGroups: ["hubstep-watcher"] },
    ]);
  });

  test("for a private hub uses the given network and topic, and makes none", () => {
    const [subnets, groups] = [["subnet-0123456789abcdef0", "subnet-0123456789abcdef1"], ["sg-0123456789abcdef0"]];
    expect(Object.values(raw("two", "eks").Resources).filter(({ Type }) => /^AWS::(EC2|SNS)::/.test(Type))).toEqual([]);
    expect(all(eks, "AWS::Lambda::Function").map(({ VpcConfig }) => VpcConfig)).toEqual([
      { SubnetIds: subnets, SecurityGroupIds: groups },
      undefined,
    ]);
    expect(all(eks, "AWS::ECS::Service")[0].NetworkConfiguration.AwsvpcConfiguration).toEqual({
      AssignPublicIp: "DISABLED",
      Subnets: subnets,
      SecurityGroups: groups,
    });
    expect(alarmsOf(eks)[0]).toMatchObject({
      AlarmActions: ["arn:aws:sns:eu-west-1:111122223333:on-call"],
      AlarmDescription: expect.stringContaining("https://git.example.com/platform/hubstep/docs/runbook.md#"),
    });
    expect(all(other, "AWS::SNS::Subscription")).toMatchObject([{ Protocol: "email", Endpoint: "ops@example.com" }]);
  });

  test("lets ECS pull private ECR images, from their repositories alone", () => {
    const pulls = (template) => {
      const [{ ExecutionRoleArn }] = all(template, "AWS::ECS::TaskDefinition");
      return template.grants(ExecutionRoleArn).filter(({ action }) => action.startsWith("ecr:"));
    };
    const resources = (name) =>
      pulls(other).flatMap(({ action, resource }) => (action === `ecr:${name}` ? [resource] : []));
    for (const action of ["BatchCheckLayerAvailability", "BatchGetImage", "GetDownloadUrlForLayer"]) {
      expect(resources(action).sort()).toEqual([
        "arn:aws:ecr:eu-west-1:111122223333:repository/mirror/node",
        "arn:aws:ecr:us-east-2:444455556666:repository/aws-cli",
      ]);
    }
    expect(resources("GetAuthorizationToken")).toEqual(["*"]);
    expect(pulls(eks)).toEqual([]);
  });

  test("shares no name between two hubs", () => {
    const names = (template) => [
      ...all(template, "AWS::SQS::Queue").map(({ QueueName }) => QueueName),
      ...all(template, "AWS::SecretsManager::Secret").map(({ Name }) => Name),
      ...all(template, "AWS::CloudWatch::Dashboard").map(({ DashboardName }) => DashboardName),
      ...alarmsOf(template).flatMap((alarm) => [
        alarm.AlarmName,
        ...(alarm.Namespace === "hubstep" ? [dimensionsOf(alarm).service] : []),
      ]),
    ];
    expect(names(other).length).toBeGreaterThan(20);
    expect(names(eks).filter((name) => names(other).includes(name))).toEqual([]);
  });

  test("works as compiled JavaScript inside node_modules, with a user's controller", () => {
    const project = join(scratch, "project");
    const installed = join(project, "node_modules/hubstep");
    for (const file of globSync("{shared,functions,infra,local}/**/*.ts", { cwd: root })) {
      const { code } = transformSync(readFileSync(join(root, file), "utf8"), { loader: "ts" });
      const target = join(installed, "dist", file.replace(/\.ts$/, ".js"));
      mkdirSync(dirname(target), { recursive: true });
      writeFileSync(target, code.replace(/("\.\.?\/[^"]*)\.ts"/g, '$1.js"'));
    }
    const exports = { ".": "./dist/shared/index.js", "./cdk": "./dist/infra/index.js" };
    writeFileSync(join(installed, "package.json"), JSON.stringify({ type: "module", sideEffects: false, exports }));
    symlinkSync(join(root, "node_modules"), join(scratch, "node_modules"));
    cpSync(join(import.meta.dirname, "project"), project, { recursive: true });
    execFileSync(process.execPath, ["app.mjs"], {
      cwd: project,
      env: { ...env, CDK_OUTDIR: "cdk.out" },
      stdio: "pipe",
    });
    const names = functionsOf(new Template(join(project, "cdk.out"), "Mine")).map(({ name }) => name);
    expect(names).toEqual(["addons", "greeter", "relay", "rotate-tokens"]);
  });
});
