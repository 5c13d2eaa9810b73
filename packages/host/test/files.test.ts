import { chownSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { Readable } from "node:stream";
import { unwrap } from "@execenv/core";
import { expect, test } from "vitest";
import { asUser, codeOf, inNamespace, openEnv, openWorkspace, requires, scratchFolder, stdoutOf } from "./fixtures.ts";

test("a file in /proc, which claims to be empty, is read whole", async () => {
  const env = openEnv();
  const pid = (await stdoutOf(env, "sleep 60 >/dev/null 2>&1 & echo $!", { env: { BIG: "x".repeat(50_000) } })).trim();
  await expect.poll(() => readFileSync(`/proc/${pid}/comm`, "utf8"), { timeout: 20_000 }).toBe("sleep\n");
  await expect.poll(async () => unwrap(await env.readTextFile(`/proc/${pid}/environ`))).toContain("x".repeat(50_000));
});

test("a file in /proc is written in place", async () => {
  const env = openEnv();
  const pid = (await stdoutOf(env, "sleep 60 >/dev/null 2>&1 & echo $!")).trim();
  unwrap(await env.writeFile(`/proc/${pid}/oom_score_adj`, "1000"));
  expect(readFileSync(`/proc/${pid}/oom_score_adj`, "utf8")).toBe("1000\n");
});

test("a time just short of the next millisecond is not rounded up", async () => {
  const env = openWorkspace();
  await stdoutOf(env, "touch -d 2026-01-01T00:00:00.999999999Z f");
  expect(unwrap(await env.fileInfo("f")).mtimeMs).toBe(Date.UTC(2026, 0, 1) + 999);
});

test("a stage is never more readable than its file", async () => {
  const env = openWorkspace();
  await stdoutOf(env, "touch f; chmod 600 f");
  let modes;
  async function* source() {
    yield Buffer.from("secret");
    modes = readdirSync(env.cwd).map((name) => statSync(`${env.cwd}/${name}`).mode & 0o777);
  }
  unwrap(await env.writeStream("f", source()));
  expect(modes).toEqual([0o600, 0o600]);
});

test("a write through a missing folder and .. finds the file that is there", async () => {
  const env = openWorkspace();
  await stdoutOf(env, "touch f; chmod 751 f; ln -s f link");
  unwrap(await env.writeFile("missing/../link", "new"));
  expect(await stdoutOf(env, "cat f; stat -c ' %a' f; readlink link")).toBe("new 751\nf\n");
});

test("a path that can only name a folder is refused, and nothing is created", async () => {
  const env = openWorkspace();
  await stdoutOf(env, "mkdir d; touch f");
  const write = async (path) => codeOf(await env.writeStream(path, Readable.from([]), { exclusive: true }));
  const codes = await Promise.all(["d/", "f/", "new/", "new/."].map(write));
  expect(codes).toEqual(["already_exists", "not_directory", "is_directory", "is_directory"]);
  expect(readdirSync(env.cwd)).toEqual(["d", "f"]);
});

test("root's write keeps another user's owner, group and set-ID bits", async (context) => {
  requires(context, "root");
  const env = openWorkspace();
  unwrap(await env.writeFile("f", "the old content"));
  chownSync(`${env.cwd}/f`, 1234, 5678);
  unwrap(await env.setMode("f", 0o6750));
  unwrap(await env.writeFile("f", "new"));
  expect(await stdoutOf(env, "cat f; stat -c ' %u:%g %a' f; ls -A")).toBe("new 1234:5678 6750\nf\n");
});

test("a write asks the file's permission, and not the folder's", async (context) => {
  const seen = await asUser(
    context,
    `const env = createHostEnv({ workspaceBase: process.env.HOME });
     await env.exec("mkdir closed; echo old | tee locked closed/f; chmod 444 locked; chmod 555 closed");
     const codes = [];
     for (const path of ["locked", "closed/f", "closed/new"]) codes.push(codeOf(await env.writeFile(path, "new")));
     const after = unwrap(await env.exec('cat locked closed/f; find "$TMPDIR" -type f')).stdout;
     await env.destroy();
     return [...codes, after];`,
  );
  expect(seen).toEqual(["permission_denied", "ok", "permission_denied", "old\nnew"]);
});

test("a file that is a mount point is written in place, and keeps its content when its disk is full", async (context) => {
  const folder = scratchFolder();
  const seen = await inNamespace(
    context,
    `(cd ${folder}; mkdir small; mount -t tmpfs -o size=1m none small; touch f small/f; mount --bind small/f f)`,
    `const env = createHostEnv({ cwd: "${folder}" });
     const codes = [codeOf(await env.writeFile("f", "old")), codeOf(await env.writeFile("f", new Uint8Array(4 << 20)))];
     return [...codes, unwrap(await env.readTextFile("small/f")), fs.readdirSync("${folder}")];`,
  );
  expect(seen).toEqual(["ok", "no_space", "old", ["f", "small"]]);
});

test("a rename between file systems keeps modes, times and links, and follows the kernel's rules", async () => {
  const env = openWorkspace();
  const other = scratchFolder("/dev/shm");
  expect(statSync(other).dev).not.toBe(statSync("/tmp").dev);
  await stdoutOf(env, `mkdir -p d/s ${other}/full/x; echo x >d/s/f; chmod 751 d/s/f; ln -s no d/l; touch f ${other}/f`);
  const listing = (cwd) => stdoutOf(env, "find . -printf '%p %y %m %l %TY\\n' | sort; cat s/f", { cwd });
  await stdoutOf(env, "touch -d 2001-06-01 d/s/f d/s");
  const before = await listing("d");

  const refusals = [
    ["d", "full"],
    ["d", "f"],
    ["f", "full"],
    ["f", "new/"],
    ["missing", "x"],
    ["f", "missing/x"],
  ];
  const codes = [];
  for (const [from, to] of refusals) codes.push(codeOf(await env.renameFile(from, `${other}/${to}`)));
  expect(codes).toEqual(["not_empty", "not_directory", "is_directory", "not_directory", "not_found", "not_found"]);
  expect(readdirSync(other)).toEqual(["f", "full"]);

  unwrap(await env.renameFile("d", `${other}/d`));
  expect([await listing(`${other}/d`), existsSync(`${env.cwd}/d`)]).toEqual([before, false]);
});

test("openBound names the file that it opened while a link to it is swapped", async () => {
  const env = openWorkspace();
  await stdoutOf(env, "printf a >a; printf b >b; ln -s a link");
  const swapper = env.execStream(
    "for i in $(seq 5000); do for to in a b; do ln -s $to new; mv -T new link; done; done",
  );
  for (let round = 0; round < 200; round++) {
    const opened = await env.openBound("link");
    const file = unwrap(opened);
    expect(`${env.cwd}/${Buffer.from(unwrap(await file.read())).toString()}`).toBe(file.canonicalPath);
    await file.close();
  }
  unwrap(await swapper.kill());
});
