import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { PURE_FUNCTIONS } from "../../../functions/operator-policy/template/functions.ts";
import { TemplateError } from "../../../functions/operator-policy/template/limits.ts";
import { HUB, render } from "../../../functions/operator-policy/template/render.ts";

const context = { name: "web", items: ["a", "b", "c"], map: { b: 2, a: 1 }, none: [], deep: { er: { key: "v" } } };
const run = (source) => render(source, { context: structuredClone(context) });

describe("Go's syntax and built-in functions", () => {
  test.each([
    ["a {{- .name -}} \r\n b {{ 3 }} {{-3}}", "awebb 3 -3"],
    ["a {{- /* }} */ -}} b{{/* c */}}", "ab"],
    ['{{ "}}\\t\\u00e9\\x41\\"" }}{{ `\\n` }}', '}}\téA"\\n'],
    ["{{ 0x10 }} {{ 010 }} {{ 1_000 }} {{ 1.5 }} {{ true }}", "16 8 1000 1.5 true"],
    ["{{ .deep.er.key }} {{ (.deep).er.key }} {{ $.name }} {{ .items }} {{ .map }}", "v v web [a b c] map[a:1 b:2]"],
    ["{{ if .none }}1{{ else if .absent }}2{{ else }}3{{ end }}", "3"],
    ["{{ with .none }}1{{ else with .name }}{{ . }}{{ end }}", "web"],
    ["{{ range $k, $v := .map }}{{ $k }}={{ $v }},{{ end }}", "a=1,b=2,"],
    ["{{ range .none }}1{{ else }}empty{{ end }}{{ range 3 }}{{ . }}{{ end }}", "empty012"],
    ['{{ range $x := .items }}{{ if eq $x "a" }}{{ continue }}{{ end }}{{ $x }}{{ break }}{{ end }}', "b"],
    ["{{ $a := 1 }}{{ if true }}{{ $a = 2 }}{{ $a := 3 }}{{ end }}{{ $a }}", "2"],
    [
      '{{ or .none "x" (index .items 9) }} {{ and 0 (index .items 9) }} {{ not .name }} {{ "y" | and 1 }}',
      "x 0 false y",
    ],
    ['{{ eq 1 2 1 }} {{ ne "a" "b" }} {{ lt 1 2 }} {{ ge "a" "b" }} {{ eq .absent nil }}', "true true true false true"],
    ['{{ index .deep "er" "key" }} {{ len "é" }} {{ slice .items 1 }} {{ slice "abc" 1 2 }}', "v 2 [b c] b"],
    ['{{ printf "%s-%03d %q %v %.1f %-3s|%x%%" "a" 7 "b" .items 1.26 "c" 255 }}', 'a-007 "b" [a b c] 1.3 c  |ff%'],
    ['{{ print 1 2 "a" 3 }}{{ println "b" 4 }}', "1 2a3b 4\n"],
  ])("%s", async (source, output) => expect(await run(source)).toBe(output));
});

describe("policy and Sprig functions", () => {
  test.each([
    ['{{ .absent | default "d" }} {{ coalesce "" .name }} {{ ternary 1 2 false }} {{ empty .none }}', "d web 2 true"],
    ['{{ "a.b" | replace "." "$&" | upper | quote }} {{ " x " | trim | squote }} {{ title "a b" }}', `"A$&B" 'x' A B`],
    ['{{ trimPrefix "v" "v1" }} {{ trimSuffix "" "a" }} {{ trimAll "-" "-a-b-" }} {{ trunc -2 "abc" }}', "1 a a-b bc"],
    ['{{ (split "." "4.16.2")._1 }} {{ splitList "." "4.16.2" | initial | join "." }}', "16 4.16"],
    ['{{ "é" | b64enc }} {{ "w6k=" | base64dec }} {{ "a\\nb" | nindent 1 }}', "w6k= é \n a\n b"],
    ['{{ add 1 "2" 3 }} {{ sub 1 2 }} {{ div 7 2 }} {{ mod 7 2 }} {{ max 1 3 }} {{ atoi "x" }}', "6 -1 3 1 3 0"],
    [
      "{{ list 2 1 2 | uniq | sortAlpha }} {{ without (mustAppend .items 1) `a` }} {{ has `b` .items }}",
      "[1 2] [b c 1] true",
    ],
    [
      '{{ dig "er" "no" "d" .deep }} {{ merge (dict "a" 5) .map | toJson }} {{ keys (omit .map "a") }}',
      'd {"a":5,"b":2} [b]',
    ],
    ['{{ (fromJson `{"n":9007199254740993}`).n }} {{ fromJson "{" | default 0 }}', "9007199254740993 0"],
    ['{{ (fromYaml "\\ufeff# note\\r\\na: [1]\\r\\n").a }} {{ toYaml .map }}', "[1] a: 1\nb: 2"],
    ['{{ regexFind `\\d+\\.\\d+` "v4.16.2" }} {{ regexReplaceAll `(?P<x>a)(b*)` "abb-a" "$2$x" }}', "4.16 bba-a"],
    ['{{ regexMatch "(?i)^A" "a" }} {{ regexFindAll "a*" "baac" -1 | toJson }}', 'true ["","aa",""]'],
    [
      '{{ semverCompare ">=4.14, <5" "4.16" }} {{ semverCompare "!=4.16.x" "v4.16.2" }} {{ (semver "4.16.2").Minor }}',
      "true false 16",
    ],
    ['{{ semverCompare ">=4.14" "4.16.0-rc.1" }} {{ semverCompare ">=4.14-0" "4.16.0-rc.1" }}', "false true"],
    ['{{ get (set (dict) "__proto__" 1) "__proto__" }} {{ .constructor | default "none" }}', "1 none"],
    ['{{ "[a, 1]" | toLiteral }}', ["a", 1]],
    ['{{ "6" | toInt }}', 6],
    ['{{ if true }}{{ "T" | toBool }}{{ end }}\n', true],
    ['v{{ "6" | toInt }}', "v6"],
    ['{{ "6" }}', "6"],
  ])("%s", async (source, output) => expect(await run(source)).toEqual(output));

  test("hub templates leave the others alone", async () => {
    expect(await render("{{ .a }} {{hub- .name -hub}} !", { delimiters: HUB, context })).toBe("{{ .a }}web!");
  });

  test("the manual lists each function", () => {
    const manual = readFileSync(new URL("../../../docs/operator-policy.md", import.meta.url), "utf8");
    expect(
      Object.keys(PURE_FUNCTIONS).filter((name) => !name.startsWith("must") && !manual.includes(`\`${name}\``)),
    ).toEqual([]);
  });
});

const doubling = (start, next) => `{{ $a := ${start} }}{{ range 200 }}{{ $a = ${next} }}{{ end }}`;

test.each([
  ["{{ .name", /not closed/],
  ["{{ if 1 }}", /has no end/],
  ["{{ end }}", /unexpected token/],
  ["{{ $b }}", /undefined variable/],
  ["{{ constructor }}", /unsupported function/],
  ['{{ define "a" }}{{ template "a" }}{{ end }}', /define action is not supported/],
  ["{{ .absent }}", /gives no value/],
  ["{{ upper 1 }}", /upper: expected a string, got int/],
  ["{{ upper }}", /takes 1 arguments, not 0/],
  ['{{ eq 1 "1" }}', /cannot compare/],
  ["{{ range 1000 }}{{ range 1000 }}{{ end }}{{ end }}", /limit of 100000 steps/],
  [doubling('"x"', "print $a $a"), /limit of 4000000 characters in one value/],
  [doubling("list", "list $a $a"), /limit of 4000000 characters in one value/],
  [doubling("list", "list $a"), /limit of 64 levels/],
  ['{{ $a := dict }}{{ set $a "a" $a }}', /limit of 64 levels/],
  ['{{ repeat 1000000000 "x" }}', /limit of 4000000/],
  ["{{ until 1000000000 }}", /limit of 4000000/],
  ['{{ $a := repeat 100000 "x" }}{{ replace "x" $a $a }}', /limit of 4000000/],
  ['{{ $a := repeat 1000000 "x" }}{{ range 999 }}{{ $b := upper $a }}{{ end }}', /limit of 32000000 characters/],
  ['{{ regexMatch "(x{100}){10}y" (repeat 100000 "x") }}', /limit of 32000000 characters/],
  [`{{ ${"(".repeat(10_000)} }}`, /limit of 64 levels/],
  ["{{ if 1 }}".repeat(5000), /limit of 64 levels/],
  [`{{ if 0 }}${"{{ else if 0 }}".repeat(4000)}`, /limit of 64 levels/],
  ['{{ repeat 50000 "[" | fromYaml }}', /not valid YAML|limit of/],
  [`{{ 1 }}${"x".repeat(70_000)}`, /limit of 65536 characters/],
])("faulty template %# is refused with its cause", async (source, cause) => {
  await expect(run(source)).rejects.toThrow(cause);
});

test("a pattern that makes other engines backtrack is answered", async () => {
  expect(await run('{{ regexMatch "^(a+)+$" (print (repeat 500 "a") "!") }}')).toBe("false");
});

describe("fuzzing", () => {
  const options = { seed: 6, numRuns: 2500 };
  const endsCleanly = (source) =>
    run(source).catch((error) => {
      if (!(error instanceof TemplateError)) throw error;
    });

  test("any sequence of tokens gives a value or a template error", async () => {
    const pieces = [
      "{{",
      "}}",
      "{{- ",
      " -}}",
      " ",
      "(",
      ")",
      "|",
      ":=",
      "=",
      ",",
      ".",
      ".map",
      "$",
      "$a",
      '"',
      "`",
      "\\",
      "/*",
      "*/",
    ];
    const words = [
      "if ",
      "else ",
      "end",
      "range ",
      "with ",
      "break",
      "nil",
      "1",
      "1e",
      "list ",
      "{{ end }}",
      "{{ range . }}",
    ];
    const source = fc.array(
      fc.oneof(
        { weight: 9, arbitrary: fc.constantFrom(...pieces, ...words) },
        fc.string({ unit: "binary", maxLength: 2 }),
      ),
    );
    await fc.assert(
      fc.asyncProperty(source, async (parts) => void (await endsCleanly(`{{ ${parts.join("")} }}`))),
      options,
    );
  });

  test("any function with any arguments gives a value or a template error", async () => {
    const operand = fc.constantFrom(
      "nil",
      "0",
      "-1",
      "2",
      "1.5",
      "9007199254740991",
      "true",
      '""',
      '"a"',
      '"%s%d"',
      '"[("',
      '"1.2.3"',
      '"*a: &"',
      ".",
      ".items",
      ".none",
      ".map",
      '(fromJson "[9007199254740993]" | first)',
    );
    const call = fc.tuple(fc.constantFrom(...Object.keys(PURE_FUNCTIONS)), fc.array(operand, { maxLength: 4 }));
    await fc.assert(
      fc.asyncProperty(call, async ([name, args]) => void (await endsCleanly(`{{ ${name} ${args.join(" ")} }}`))),
      { ...options, numRuns: 8000 },
    );
  });

  test("any text passes through a template unchanged", async () => {
    const text = fc.string({ unit: "grapheme" });
    await fc.assert(
      fc.asyncProperty(
        text,
        async (value) =>
          (await render(`{{ ${JSON.stringify(value)} }}|{{ . }}`, { context: value })) === `${value}|${value}`,
      ),
      options,
    );
  });
});
