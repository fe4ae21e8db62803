import { expect, test } from "vitest";
import {
  ClusterClaims,
  DISABLE_TEMPLATES,
  ManagedClusters,
  OperatorGroups,
} from "../../../../functions/operator-policy/resources.ts";
import { ConfigMaps, Secrets } from "../../../../shared/index.ts";

export default function (context) {
  const configMap = (name, namespace, data, labels) =>
    context.hub.admin.apply(ConfigMaps, { metadata: { name, namespace, labels }, data });
  const secret = (name, namespace, stringData) =>
    context.hub.admin.apply(Secrets, { metadata: { name, namespace }, stringData });
  const env = (value) => ({ subscription: { config: { env: [{ name: "VALUE", value }] } } });
  const envValue = async (s) => (await s.subscription()).spec.config.env[0].value;

  async function refused(s, spec) {
    expect(await s.apply(spec)).toEqual([]);
    expect((await s.summary()).ValidPolicySpec).toBe("InvalidPolicySpec");
    return s.message("ValidPolicySpec");
  }

  test("lookups fill the spec, and a changed source is read again within 30 s", async () => {
    const s = await context.scene();
    const source = (channel) => configMap(s.name, "common", { channel, namespaces: '["a", "b"]', first: s.csv(1) });
    await source("stable");
    await s.apply({
      operatorGroup: {
        name: "g",
        targetNamespaces: `{{ (fromConfigMap "common" "${s.name}" "namespaces") | toLiteral }}`,
      },
      subscription: {
        channel: `{{ (lookup "v1" "ConfigMap" "common" "${s.name}").data.channel }}`,
        startingCSV: `{{ fromConfigMap "common" "${s.name}" "first" }}`,
      },
      versions: ["other.v1"],
    });
    expect((await s.list(OperatorGroups))[0].spec.targetNamespaces).toEqual(["a", "b"]);
    expect((await s.subscription()).status.installedCSV).toBe(s.csv(1));
    const { requeueAt, reads } = await s.step();
    expect(requeueAt - s.state.now).toBeLessThanOrEqual(30_000);
    expect(reads.filter((path) => path.includes("/configmaps/"))).toHaveLength(1);
    await source("beta");
    await s.step();
    expect((await s.subscription()).spec.channel).toBe("beta");
  });

  test("lists, claims, Secrets and hub templates work, and data stays data", async () => {
    const s = await context.scene();
    const { admin } = context.hub;
    const awkward = `a: 'b' # {{ fail "x" }}\n- c`;
    await configMap(s.name, "policies", { awkward }, { listed: "yes" });
    await secret(s.name, "policies", { token: "s3cret" });
    await admin.apply(ClusterClaims, { metadata: { name: "region" }, spec: { value: "north" } });
    await admin.apply(ManagedClusters, {
      metadata: { name: "local-cluster", labels: { tier: "gold" } },
      spec: { hubAcceptsClient: true },
    });
    for (const [template, value] of [
      [`{{ range (lookup "v1" "ConfigMap" "" "" "listed=yes").items }}{{ .metadata.name }}{{ end }}`, s.name],
      [`{{ if lookup "v1" "ConfigMap" "" "absent" }}yes{{ else }}no{{ end }}`, "no"],
      [`{{ fromClusterClaim "region" }}{{ lookupClusterClaim "absent" }}`, "north"],
      [`{{ fromSecret "policies" "${s.name}" "token" | base64dec }}`, "s3cret"],
      [`{{ "{{hub .ManagedClusterName hub}}" | upper }}/{{hub .ManagedClusterLabels.tier hub}}`, "LOCAL-CLUSTER/gold"],
      [`{{ fromConfigMap "" "${s.name}" "awkward" }}`, awkward],
      [`{{hub fromConfigMap "" "${s.name}" "awkward" hub}}`, awkward],
    ]) {
      await s.apply(env(template));
      expect(await envValue(s)).toBe(value);
    }
    await s.apply(env("{{ as written }}"), { annotations: { [DISABLE_TEMPLATES]: "True" } });
    expect(await envValue(s)).toBe("{{ as written }}");
  });

  test("a lookup reads only the policy's namespace and the listed ones, though the account could read more", async () => {
    const s = await context.scene();
    await configMap("private", s.namespace, { key: "value" });
    for (const [template, cause] of [
      [`{{ fromConfigMap "${s.namespace}" "private" "key" }}`, /neither the policy's nor in the lookupNamespaces/],
      [`{{hub lookup "v1" "ConfigMap" "${s.namespace}" "" hub}}`, /neither the policy's nor/],
      [`{{ lookup "v1" "Namespace" "" "default" }}`, /not in the lookupResources setting \(namespaces\)/],
      [`{{ fromConfigMap "" "../../${s.namespace}/configmaps/private" "key" }}`, /does not exist/],
      [`{{ lookup "v1" "Service" "" "a" }}`, /not granted; add it to the lookupResources/],
      [`{{ lookup "example.com/v1" "Nothing" "" "a" }}`, /does not serve/],
    ]) {
      expect(await refused(s, env(template))).toMatch(cause);
    }
    const elsewhere = { name: s.name, namespace: s.namespace };
    await secret("beside", s.namespace, { key: "value" });
    await s.apply(env(`{{ fromSecret "" "beside" "key" }}`), elsewhere);
    expect(await s.message("ValidPolicySpec", elsewhere)).toMatch(/add the namespace to the secretNamespaces setting/);
  });

  test("a bad template is invalid with its field and cause", async () => {
    const s = await context.scene();
    await configMap(s.name, "policies", { other: "" });
    expect(await refused(s, { subscription: { channel: "{{ if false }}{{ randAlpha 5 }}{{ end }}" } })).toBe(
      "the template in spec.subscription.channel failed: unsupported function (randAlpha)",
    );
    expect(await refused(s, env("{{ range 1000000000 }}{{ end }}"))).toMatch(/limit of 100000 steps/);
    expect(await refused(s, env(`{{ range 60 }}{{ lookup "v1" "ConfigMap" "" (print "n" .) }}{{ end }}`))).toMatch(
      /limit of 50 lookups/,
    );
    expect(await refused(s, { versions: [`{{ fromConfigMap "" "${s.name}" "typo" }}`] })).toMatch(
      /would allow every version/,
    );
  });

  test("a lookup that finds nothing may not leave versions empty", async () => {
    const s = await context.scene();
    const data = `(lookup "v1" "ConfigMap" "" "${s.name}").data`;
    const all = `{{ range ${data} }}{{ . }},{{ end }}`;
    const listed = `{{ range (lookup "v1" "ConfigMap" "" "" "for=${s.name}").items }}{{ .data.v }},{{ end }}`;
    for (const each of [all, listed]) expect(await refused(s, { versions: [each] })).toMatch(/allow every version/);
    await configMap(s.name, "policies", { v: s.csv(1) });
    expect(await refused(s, { versions: [`{{ get ${data} "typo" }}`] })).toMatch(/allow every version/);
    await s.apply({ versions: [all] });
    expect((await s.summary()).ValidPolicySpec).toBe("PolicyValidated");
  });

  test("no Secret's value reaches the status, an Event or a note, however it fails", async () => {
    const s = await context.scene();
    const parent = await s.parent();
    await secret(s.name, "policies", { word: "hunter2", map: "{hunter2: 1}", broken: "[hunter2: {" });
    const read = (key) => `(fromSecret "" "${s.name}" "${key}" | b64dec)`;
    const word = read("word");
    const seen = [];
    const run = async (spec) => {
      await s.put(spec, parent);
      seen.push(await s.step(), (await s.policy()).status);
      return (await s.summary()).ValidPolicySpec;
    };
    for (const spec of [
      env(`{{ fail (upper ${word}) }}`),
      env(`{{ fromConfigMap ${word} "a" "b" }}`),
      env(`{{ lookup "v1" ${word} "" "b" }}`),
      env(`{{ semver ${word} }}`),
      env(`{{ regexMatch (print "(" ${word}) "" }}`),
      env(`{{ ${read("broken")} | toLiteral }}`),
      env(`{{ {{hub ${word} hub}} }}`),
      env(`{{ fail (lookup "v1" "Secret" "" "" | toJson) }}`),
      { subscription: { config: `{{ ${read("map")} | toLiteral }}` } },
      { subscription: { config: { nodeSelector: `{{ ${read("map")} | toLiteral }}` } } },
      { subscription: { namespace: `{{ ${word} }}` } },
      { subscription: { source: `{{ ${word} }}` } },
      { operatorGroup: { name: `{{ ${word} }}` } },
    ]) {
      expect(await run(spec)).toBe("InvalidPolicySpec");
    }
    const spec = { subscription: { channel: `{{ ${word} }}` } };
    s.state.intercept = (request, send) =>
      request.body?.includes('"kind":"Subscription"') &&
      request.method === "POST" &&
      request.path.includes("/subscriptions")
        ? { status: 422, body: JSON.stringify({ reason: "Invalid", message: request.body }) }
        : send(request);
    await run(spec);
    expect(await s.message("SubscriptionCompliant")).toMatch(/refused the change: Invalid$/);
    s.state.intercept = (request, send) =>
      /hunter2/.test(request.path + request.body) ? { status: 500, body: "no hunter2" } : send(request);
    for (const failing of [spec, env(`{{ fromConfigMap "" ${word} "a" }}`)]) {
      await expect(run(failing)).rejects.toThrow(/^a request failed with HubError \(withheld/);
    }
    s.state.intercept = (request, send) => send(request);
    await run(spec);
    await context.olm.fail(s, "no channel hunter2", {}, "ErrorPreventedResolution");
    await run(spec);
    expect((await s.summary()).Subscription).toBe("ErrorPreventedResolution");
    const shown = JSON.stringify([seen.map(({ reads, ...rest }) => rest), await s.events()]);
    expect(shown).not.toMatch(/hunter2|aHVudGVyMg/i);
  });
}
