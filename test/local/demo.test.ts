import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";

const run = promisify(execFile);

test("npm start tells its story, exits, and leaves no process or file behind", { timeout: 240_000 }, async () => {
  const TMPDIR = mkdtempSync(join(tmpdir(), "hubstep-test-"));
  onTestFinished(() => rmSync(TMPDIR, { recursive: true }));
  const { stdout } = await run("npm", ["start", "-s"], { env: { ...process.env, TMPDIR } });
  expect(
    stdout
      .replace(/[\d.]+ s\b/g, "… s")
      .replace(/at most \d+/, "at most …")
      .split("\n"),
  ).toEqual([
    "Installed:  250 add-ons on 250 clusters in … s",
    "Reshuffled: 0 add-ons recreated",
    "Upgraded:   250 add-ons in … s, at most … at once (limit 50)",
    "Torn down:  250 cleanup hooks ran in … s, 0 add-ons left",
    "",
  ]);
  expect(readdirSync(TMPDIR).filter((name) => name.startsWith("hubstep"))).toEqual([]);
  expect((await run("ps", ["-axo", "command"])).stdout).not.toContain(TMPDIR);
});
