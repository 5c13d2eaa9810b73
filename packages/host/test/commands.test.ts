import { writeFileSync } from "node:fs";
import { unwrap } from "@execenv/core";
import { afterEach, describe, expect, test, vi } from "vitest";
import { codeOf, inNewProcess, openEnv, openWorkspace, scratchFolder, stdoutOf } from "./fixtures.ts";

afterEach(() => vi.unstubAllEnvs());

// A name that no shell can export makes the env start its commands through bash.
describe.each([
  ["sh", ["PATH"]],
  ["bash", ["PATH", "ODD-NAME"]],
])("started through %s", (_shell, inheritEnv) => {
  const open = (options = {}) => {
    vi.stubEnv("ODD-NAME", "1");
    return openWorkspace({ inheritEnv, ...options });
  };

  test("the standard streams are pipes that can be opened by name, even after the input has ended", async () => {
    const text =
      "test -p /dev/stdin -a -p /dev/stdout -a -p /dev/stderr && cat >/dev/stdout && cat /dev/stdin && echo e >/dev/stderr";
    expect(unwrap(await open().exec(text, { stdin: "in" }))).toMatchObject({
      stdout: "in",
      stderr: "e\n",
      exitCode: 0,
    });
  });

  test("a death by a real-time signal is 128 + n, and not success", async () => {
    expect(unwrap(await open().exec("kill -40 $$")).exitCode).toBe(168);
  });

  test("a command leads its own POSIX session, and no signal is blocked or ignored", async () => {
    const status = await stdoutOf(open(), ["cat", "/proc/self/status"]);
    const field = (name) => new RegExp(`^${name}:.*?(\\w+)$`, "m").exec(status)[1];
    expect([field("NSsid"), Number(field("SigBlk")), Number(field("SigIgn"))]).toEqual([field("NSpid"), 0, 0]);
  });

  test("variables that a shell sets or obeys reach an argv unchanged", async () => {
    const variables = { UID: "7", IFS: "x", PS1: "p", SHLVL: "5", LC_ALL: "no", BASH_ENV: "$(exit 1)", request: "'\n" };
    const listing = await stdoutOf(open(), ["env", "-0"], { env: variables });
    expect(listing.split("\0")).toEqual(
      expect.arrayContaining(Object.entries(variables).map((pair) => pair.join("="))),
    );
  });

  test("every byte but NUL passes through an argument and a variable", async () => {
    const bytes = Array.from({ length: 255 }, (_, index) => index + 1);
    const word = String.fromCharCode(...bytes.map((byte) => (byte < 0x80 ? byte : 0xdc00 + byte)));
    const env = open();
    await stdoutOf(env, ["sh", "-c", 'printf %s%s "$1" "$V" >out', "sh", word], { env: { V: word } });
    expect([...unwrap(await env.readBinaryFile("out"))]).toEqual([...bytes, ...bytes]);
  });

  test("a name that starts with a dash is a program, and text that does is text", async () => {
    const env = open();
    unwrap(await env.createSymlink("/bin/echo", "-a"));
    const options = { env: { PATH: env.cwd } };
    expect([await stdoutOf(env, ["-a", "x"], options), await stdoutOf(env, "-a y", options)]).toEqual(["x\n", "y\n"]);
  });

  test.each([131_071, 131_072])("text of %i bytes runs alike, with only the standard descriptors", async (size) => {
    const env = open();
    const end = '\necho "$0" $#; ls /proc/$$/fd; cat; cat <<END\n\n\n';
    const { stdout } = unwrap(await env.exec("#".repeat(size - end.length) + end, { stdin: "in" }));
    expect(stdout).toBe(`${env.target.shell} 0\n0\n1\n2\nin\n\n`);
  });
});

test("inherited names that no shell can export, and exported functions, reach commands", async () => {
  vi.stubEnv("INPUT_API-KEY", "k");
  vi.stubEnv("BASH_FUNC_greet%%", "() { echo hello; }");
  expect(await stdoutOf(openEnv(), "greet; printenv INPUT_API-KEY")).toBe("hello\nk\n");
});

test("bash does not read ~/.bashrc although it seems to run under sshd", async () => {
  const home = scratchFolder();
  writeFileSync(`${home}/.bashrc`, "echo read");
  const env = openEnv({ env: { HOME: home, SSH_CLIENT: "127.0.0.1 1 22", SHLVL: null } });
  expect(await stdoutOf(env, ["bash", "-c", "true"])).toBe("read\n");
  expect(await stdoutOf(env, "true")).toBe("");
});

test("a descriptor that Node itself inherited does not reach commands", async () => {
  const listing = await inNewProcess(`return unwrap(await createHostEnv().exec("ls /proc/$$/fd; :")).stdout;`, [
    "bash",
    "-c",
    'exec "$@" 200</dev/null',
    "bash",
  ]);
  expect(listing).toBe("0\n1\n2\n");
});

test("an unusable cwd says why", async () => {
  const { error } = await openEnv().exec("true", { cwd: "/etc/passwd" });
  expect(error).toMatchObject({ code: "spawn_error", mayHaveRun: false });
  expect(error.message).toMatch(/"\/etc\/passwd": not a directory/);
});

test("with no descriptors left a command is spawn_error, and the env recovers", async () => {
  const codes = await inNewProcess(
    `const env = createHostEnv();
     await env.exec("true");
     const hoard = [];
     try { while (hoard.length < 200) hoard.push(fs.openSync("/dev/null")); } catch {}
     const starved = await env.exec("cat", { stdin: "x" });
     for (const descriptor of hoard) fs.closeSync(descriptor);
     return [starved, await env.exec("cat", { stdin: "x" })].map(codeOf);`,
    ["sh", "-c", 'ulimit -n 128 && exec "$@"', "sh"],
  );
  expect(codes).toEqual(["spawn_error", "ok"]);
});

test("output that waits in the pipe while the event loop stalls past the linger is not lost", async () => {
  const env = openEnv();
  const stall = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
  const run = await env.exec("sleep 30 & head -c 200000 /dev/zero", { onStdout: () => void setImmediate(stall) });
  expect([codeOf(run), run.value.stdout.length, run.value.outputOpen]).toEqual(["ok", 200_000, true]);
});

test("without a PATH, an argv's program is found in the system's folders, and gets none", async () => {
  const env = openEnv();
  const { exitCode, stdout } = unwrap(await env.exec(["env"], { env: { PATH: null } }));
  expect([exitCode, /^PATH=/m.test(stdout)]).toEqual([0, false]);
});
