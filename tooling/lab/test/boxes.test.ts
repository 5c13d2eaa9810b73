import { existsSync, readFileSync } from "node:fs";
import { labLanes, needs, runNodeAsUser, startSshd, startTarget } from "@execenv/lab";
import { expect, test } from "vitest";
import { ssh } from "../src/back-ends/ssh.ts";
import { userlands } from "../src/back-ends/userlands.ts";
import { runScript } from "./processes.ts";

test.for([...ssh.lanes, ...userlands.lanes])(
  "%s has a user who is not root, a writable cwd, a reaping pid 1, and INT and QUIT as usual",
  async (name, context) => {
    needs(context, name);
    const { options } = labLanes()[name];
    const script = `id -un; test -w ${options.cwd} && test -w "$HOME" && test -w /tmp && cat /proc/1/comm
      sh -c 'kill -INT $$'; echo $?; grep -c '^SigIgn:.*0$' /proc/self/status`;
    // The last digit of SigIgn covers signals 1 to 4.
    const { stdout } = await runScript(options, script);
    expect(stdout).toBe("lab\ntini\n130\n1\n");
  },
);

test.for([
  ["dash-gnu", "dash ls setsid"],
  ["busybox", "busybox busybox busybox"],
  ["mksh-toybox", "mksh toybox toybox"],
  ["bash-no-setsid", "bash ls bash"],
])("in %s, sh, ls, setsid and bash are: %s", async ([name, expected], context) => {
  needs(context, name);
  const script = "for name in sh ls setsid bash; do test -e /bin/$name && basename $(readlink -f /bin/$name); done";
  expect((await runScript(labLanes()[name].options, script)).stdout.trim().replaceAll("\n", " ")).toBe(expected);
});

test("a target can have a read-only root, a small noexec disk, and more or fewer programs", async (context) => {
  needs(context, "target");
  await using target = await startTarget({
    userland: "dash-gnu",
    readOnlyRoot: true,
    tmpfs: { "/workspace": "size=64k,noexec" },
    without: ["stat"],
    with: ["bash", "dpkg-deb"],
  });
  const script = `cd /workspace; touch ~/f; cp /bin/true .; ./true; head -c 99999 /dev/zero >f; stat .
    bash -c 'dpkg-deb --version'`;
  const { stdout, stderr } = await runScript(target, script);
  expect(stderr).toMatch(/Read-only file system\n.*Permission denied\n.*No space left on device\n.*stat: not found\n$/);
  expect(stdout).toMatch(/^Debian 'dpkg-deb'/);
  expect(readFileSync(target.outside("/workspace/true")).length).toBeGreaterThan(0);
});

test("a target gets none of its caller's variables or other descriptors", async (context) => {
  needs(context, "dash-gnu");
  const caller = ["bash", "-c", 'LEAKED=1 exec "$@" 7</dev/null 255</dev/null', "bash"];
  const argv = [...caller, ...labLanes()["dash-gnu"].options.argv];
  expect((await runScript({ argv }, "ls /proc/$$/fd; echo $LEAKED$SHLVL")).stdout).toBe("0\n1\n2\n\n");
});

test("a stopped target's argv runs nothing", async (context) => {
  needs(context, "target");
  const target = await startTarget({ userland: "busybox" });
  await target.stop();
  await target.stop();
  expect(await runScript(target, "echo ran")).toMatchObject({ exitCode: 1, stdout: "" });
});

test.for(["bash", "zsh", "fish", "tcsh"])(
  "a server's user can log in to %s, which runs rc",
  async (loginShell, context) => {
    needs(context, "sshd");
    await using sshd = await startSshd({ loginShell, rc: "echo hello" });
    expect(await runScript(sshd, "echo $SHELL")).toEqual({
      exitCode: 0,
      stdout: `hello\n/bin/${loginShell}\n`,
      stderr: "",
    });
  },
);

test.for([
  ["password", { server: "openssh" }],
  ["password", { server: "dropbear" }],
  ["keyboard-interactive", { config: ["UsePAM yes", "KbdInteractiveAuthentication yes"] }],
])("a server takes its password and no other by %s with %j", async ([method, options], context) => {
  needs(context, "sshd");
  const files = { "/right": "#!/bin/sh\necho 'open sesame'", "/wrong": "#!/bin/sh\necho open" };
  await using sshd = await startSshd({ ...options, password: "open sesame", files });
  const ssh = [
    "ssh",
    "-F",
    sshd.configFile,
    "-oBatchMode=no",
    "-oNumberOfPasswordPrompts=1",
    `-oPreferredAuthentications=${method as string}`,
    "lab",
  ];
  const logIn = (askpass) =>
    runScript({ argv: ["env", `SSH_ASKPASS=${sshd.outside(askpass)}`, "SSH_ASKPASS_REQUIRE=force", ...ssh] }, "true");
  expect((await logIn("/right")).exitCode).toBe(0);
  expect((await logIn("/wrong")).exitCode).toBe(255);
});

test("a server's own configuration wins, Match blocks included, and stop removes its keys", async (context) => {
  needs(context, "sshd");
  const sshd = await startSshd({ config: ["Subsystem sftp /missing", "Match User lab", "ForceCommand echo forced"] });
  expect((await runScript(sshd, "")).stdout).toBe("forced\n");
  expect(sshd.log()).toContain("Accepted publickey for lab");
  await sshd.stop();
  expect(existsSync(sshd.privateKeyFile)).toBe(false);
});

test("a server that cannot start says why", async (context) => {
  needs(context, "sshd");
  await expect(startSshd({ config: ["MaxSesions 2"] })).rejects.toThrow("Bad configuration option: MaxSesions");
  await expect(startSshd({ loginShell: "ksh93" })).rejects.toThrow('no shell "ksh93"');
});

test("a script runs as a user who is not root, and an unmet need is a reason to skip, or in CI a failure", async (context) => {
  needs(context, "non-root");
  const args = [
    "--input-type=module",
    "-e",
    'import { unavailable } from "@execenv/lab"; console.log(unavailable("sshd"))',
  ];
  const remedy = "The lab needs root. Run the same command as root.";
  expect(await runNodeAsUser(args)).toEqual({ exitCode: 0, stdout: `${remedy}\n`, stderr: "" });
  expect(await runNodeAsUser(args, { env: { CI: "true" } })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(remedy),
  });
});
