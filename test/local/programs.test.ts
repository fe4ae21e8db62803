import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findProgram } from "../../local/programs.ts";

/** A scratch folder, and a mock of a maker's site that serves a bare program and an archive. */
async function makers(tamper = false) {
  const root = mkdtempSync(join(tmpdir(), "hubstep-test-"));
  const write = (path, text) => {
    mkdirSync(join(root, path, ".."), { recursive: true });
    writeFileSync(join(root, path), text, { mode: 0o755 });
    return join(root, path);
  };
  write("v1/etcd", "from the archive");
  const files = { "/etcd": Buffer.from("bare"), "/etcd.tar.gz": execFileSync("tar", ["-czf-", "-C", root, "v1"]) };
  const sum = (path) =>
    createHash("sha256")
      .update(tamper ? "other" : files[path])
      .digest("hex");
  Object.assign(files, {
    "/etcd.sha256": sum("/etcd"),
    "/SUMS": `${sum("/etcd")}  other.zip\n${sum("/etcd.tar.gz")}  etcd.tar.gz\n`,
  });
  const requests = [];
  const server = createServer(({ url }, response) => {
    requests.push(url);
    response.end(files[url]);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close();
    rmSync(root, { recursive: true });
  });
  const site = `http://127.0.0.1:${server.address().port}`;
  return {
    root,
    write,
    requests,
    env: { HUBSTEP_CACHE: join(root, "cache"), PATH: "" },
    bare: { conda: "etcd=1", url: `${site}/etcd`, checksums: `${site}/etcd.sha256` },
    archive: { conda: "etcd=2", url: `${site}/etcd.tar.gz`, checksums: `${site}/SUMS`, member: "v1/etcd" },
  };
}

test("a directory named in the environment comes first", async () => {
  const { root, write, env, bare, requests } = await makers();
  const program = write("assets/etcd", "");
  expect(await findProgram("etcd", { env: { ...env, KUBEBUILDER_ASSETS: join(root, "assets") }, source: bare })).toBe(
    program,
  );
  expect(requests).toEqual([]);
});

test("a conda client comes before a download, and uses conda-forge alone", async () => {
  const { root, write, env, bare, requests } = await makers();
  write("bin/mamba", '#!/bin/sh\n/bin/mkdir -p "$5/bin" && echo "$6 $7 $8 $9" > "$5/bin/etcd"');
  const program = await findProgram("etcd", { env: { ...env, PATH: join(root, "bin") }, source: bare });
  expect(readFileSync(program, "utf8")).toBe("--override-channels -c conda-forge etcd=1\n");
  expect(requests).toEqual([]);
});

test("the makers' file is downloaded once, bare or from an archive", async () => {
  const { env, bare, archive, requests } = await makers();
  const contents = [];
  for (const source of [bare, archive, bare, archive])
    contents.push(readFileSync(await findProgram("etcd", { env, source }), "utf8"));
  expect(contents).toEqual(["bare", "from the archive", "bare", "from the archive"]);
  expect(requests).toHaveLength(4);
});

test("a download that fails its checksum is refused and leaves nothing", async () => {
  const { env, archive } = await makers(true);
  await expect(findProgram("etcd", { env, source: archive })).rejects.toThrow("does not match its checksum");
  expect(readdirSync(env.HUBSTEP_CACHE)).toEqual([]);
});
