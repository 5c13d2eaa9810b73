import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import {
  chownSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { needs } from "@execenv/lab";
import { createCommandEnv } from "@execenv/posix";
import { describe, expect, onTestFinished, test } from "vitest";
import { CHECKOUT } from "../root-package.ts";
import { runClient } from "./client.ts";

const ENVS = {
  "the host": (cwd) => createHostEnv({ cwd }),
  "the engine": (cwd) => createCommandEnv({ argv: ["env"], cwd }),
};

function scratchFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "execenv-writes-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** setfacl and getfattr are not on every machine, so perl makes the system calls. Values are hexadecimal. */
const [SET, GET] = process.arch === "arm64" ? [5, 8] : [188, 191];
const perl = (script, ...args) => execFileSync("perl", ["-e", script, ...args], { encoding: "utf8" });
const setAttribute = (path, name, value) =>
  perl(
    `$v = pack "H*", $ARGV[2]; syscall(${SET}, $ARGV[0], $ARGV[1], $v, length $v, 0) == 0 or die $!`,
    path,
    name,
    value,
  );
const attribute = (path, name) =>
  perl(
    `$v = " " x 999; $n = syscall(${GET}, @ARGV, $v, 999); print unpack "H*", substr $v, 0, $n if $n > 0`,
    path,
    name,
  );

const ACCESS = "system.posix_acl_access";
/** Entries of a tag, permissions and an id: user::rw-, user:1234:MASK, group::---, mask::MASK, other::OTHER. */
const acl = (mask, other) =>
  `02000000 01000600ffffffff 02000${mask}00d2040000 04000000ffffffff 10000${mask}00ffffffff 20000${other}00ffffffff`.replaceAll(
    " ",
    "",
  );

const WRITES = {
  small: (files) => files.writeFile("file", "new"),
  streamed: (files) => files.writeStream("file", new Blob(["new"]).stream()),
  "link-proof": (files) => files.withoutSymlinks().writeFile("file", "new"),
};

describe.runIf(process.platform === "linux").each(Object.entries(ENVS))("on %s", (name, createEnv) => {
  async function withFile() {
    const folder = scratchFolder();
    const env = createEnv(folder);
    onTestFinished(() => env.destroy());
    unwrap(await env.writeFile("file", "old"));
    return { env, folder, file: join(folder, "file") };
  }

  test.each(Object.keys(WRITES))(
    "a %s write keeps the file's ACL and attributes, and is still a rename",
    async (kind) => {
      const { env, file } = await withFile();
      // The second ACL results in the mode 644, as if there were no ACL.
      for (const entries of [acl(6, 0), acl(4, 4)]) {
        setAttribute(file, ACCESS, entries);
        setAttribute(file, "user.origin", "abcd");
        const { ino } = statSync(file);
        unwrap(await WRITES[kind](env));
        expect([attribute(file, ACCESS), attribute(file, "user.origin")]).toEqual([entries, "abcd"]);
        expect([readFileSync(file, "utf8"), statSync(file).ino === ino]).toEqual(["new", false]);
      }
    },
  );

  test("a write does not give a file the default ACL of its folder", async () => {
    const { env, folder, file } = await withFile();
    setAttribute(folder, "system.posix_acl_default", acl(4, 4));
    unwrap(await WRITES.small(env));
    expect(attribute(file, ACCESS)).toBe("");
  });

  test("a write with a new mode changes an ACL only as chmod does", async () => {
    const { env, file } = await withFile();
    setAttribute(file, ACCESS, acl(4, 0));
    unwrap(await env.writeStream("file", new Blob(["new"]).stream(), { mode: 0o644 }));
    expect(attribute(file, ACCESS)).toBe(acl(4, 4));
  });

  test.runIf(name === "the host")(
    "a write keeps attributes after a command has killed the process that copies them",
    async () => {
      const { env, file } = await withFile();
      setAttribute(file, "user.origin", "abcd");
      unwrap(await WRITES.small(env));
      const helper = execFileSync("pgrep", ["-P", String(process.pid), "-x", "perl"], { encoding: "utf8" });
      process.kill(Number(helper), "SIGKILL");
      unwrap(await env.writeFile("file", "newer"));
      expect([attribute(file, "user.origin"), readFileSync(file, "utf8")]).toEqual(["abcd", "newer"]);
    },
  );
});

test.concurrent.for(Object.keys(ENVS))(
  "on %s, destroy ends a write whose source stays silent, and cleans up",
  async (name, context) => {
    const folder = mkdtempSync(join(tmpdir(), "execenv-writes-"));
    context.onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
    const env = ENVS[name](folder);
    const temp = unwrap(await env.createTempDir());
    unwrap(await env.writeFile("file", "old"));
    const source = new PassThrough();
    const writing = env.writeStream("file", source);
    await context.expect.poll(() => readdirSync(folder).length).toBe(2);
    await env.destroy();
    context.expect(statSync(temp, { throwIfNoEntry: false })).toBeUndefined();
    context.expect([(await writing).error.code, source.destroyed]).toEqual(["destroyed", true]);
    context.expect([readdirSync(folder), readFileSync(join(folder, "file"), "utf8")]).toEqual([["file"], "old"]);
  },
);

test("a client that is killed during writes on the host leaves no stage", async () => {
  const folder = scratchFolder();
  const folders = ["it's\nplain *", "link-proof"].map((name) => join(folder, name));
  for (const each of folders) mkdirSync(each);
  const program = `
    import { PassThrough } from "node:stream";
    import { createHostEnv } from "@execenv/host";
    const [folder, plain, linkProof] = process.argv.slice(1);
    const env = createHostEnv({ cwd: folder });
    env.writeStream(plain + "/file", new PassThrough());
    env.withoutSymlinks().writeStream(linkProof + "/file", new PassThrough());
    for (let index = 0; index < 40; index++) await env.writeFile("others/" + index + "/file", "");
    console.log("ready");
    setTimeout(() => {}, 50000);`;
  const client = spawn(process.execPath, ["--input-type=module", "-e", program, folder, ...folders], { cwd: CHECKOUT });
  onTestFinished(() => client.kill("SIGKILL"));
  await once(client.stdout, "data");
  const entries = () => folders.flatMap((each) => readdirSync(each)).length;
  expect(entries()).toBe(2);
  client.kill("SIGKILL");
  await expect.poll(entries).toBe(0);
  expect(readdirSync(join(folder, "others/39"))).toEqual(["file"]);
});

test("on the host, writes to 1,200 folders at once take no more memory than to one", async () => {
  const peakFor = (separator) => `
    const env = createHostEnv({ cwd: "${scratchFolder()}" });
    const paths = Array.from({ length: 1200 }, (_, index) => "long-name-".repeat(24) + index + "${separator}file");
    for (const result of await Promise.all(paths.map((path) => env.writeFile(path, "")))) unwrap(result);
    await env.destroy();
    return process.resourceUsage().maxRSS / 1024;`;
  const [oneFolder, manyFolders] = await Promise.all(["-", "/"].map((separator) => runClient([], peakFor(separator))));
  expect(manyFolders).toBeLessThan(oneFolder + 100);
});

test("on the host, a write succeeds and keeps attributes where no program can be started", async (context) => {
  context.skip(process.platform !== "linux");
  const file = join(scratchFolder(), "file");
  writeFileSync(file, "old");
  setAttribute(file, "user.origin", "abcd");
  // This is how Node reports that a large process cannot fork.
  await runClient(
    [],
    `(await import("node:child_process")).ChildProcess.prototype.spawn = () => {
       throw Object.assign(new Error("spawn ENOMEM"), { code: "ENOMEM" });
     };
     unwrap(await createHostEnv().writeFile("${file}", "new"));
     return null;`,
  );
  expect([readFileSync(file, "utf8"), attribute(file, "user.origin")]).toEqual(["new", "abcd"]);
});

test("on the host, a link-proof write keeps the ACL after the process has changed its user", async (context) => {
  needs(context, "root");
  const folder = scratchFolder();
  const file = join(folder, "file");
  writeFileSync(file, "old");
  for (const path of [folder, file]) chownSync(path, 4321, 4321);
  setAttribute(file, ACCESS, acl(6, 0));
  const { ino } = statSync(file);
  await runClient(
    [],
    `process.setgid(4321);
     process.setuid(4321);
     unwrap(await createHostEnv({ cwd: "${folder}" }).withoutSymlinks().writeFile("file", "new"));
     return null;`,
  );
  expect([readFileSync(file, "utf8"), attribute(file, ACCESS)]).toEqual(["new", acl(6, 0)]);
  expect(statSync(file).ino).not.toBe(ino);
});

test.for(["8.6", "8.13"])(
  "on the engine, the cp of GNU coreutils %s does not empty a written file",
  async (version) => {
    const folder = scratchFolder();
    // A stand-in, which does with --attributes-only what those versions do.
    const cp = `#!/bin/sh
    if [ "$1" = --version ]; then printf 'cp (GNU coreutils) ${version}\\nCopyright\\n'; exit; fi
    for destination; do :; done
    : >"$destination"`;
    writeFileSync(join(folder, "cp"), cp, { mode: 0o755 });
    writeFileSync(join(folder, "file"), "old", { mode: 0o700 });
    await using env = createCommandEnv({ argv: ["env", `PATH=${folder}:${process.env.PATH}`], cwd: folder });
    unwrap(await env.writeFile("file", "new"));
    expect(readFileSync(join(folder, "file"), "utf8")).toBe("new");
  },
);
