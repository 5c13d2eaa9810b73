import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { connect } from "node:net";
import { promisify } from "node:util";
import { ConfigError, unwrap } from "@execenv/core";
import { expect, onTestFinished, test } from "vitest";
import { createSshEnv } from "../src/index.ts";
import {
  behindProxy,
  direct,
  isolateEachTest,
  makeKey,
  serverForTest,
  sharedServer,
  startAgent,
  write,
} from "./fixtures.ts";

const PATIENT = { timeout: 20_000 };

isolateEachTest();
const lab = sharedServer();

function open(options) {
  const env = createSshEnv(options);
  onTestFinished(() => env.destroy());
  return env;
}

async function stdoutOf(env, command, options) {
  return unwrap(await env.exec(command, options)).stdout;
}

async function expectFilesToWork(env) {
  const bytes = randomBytes(100_000);
  unwrap(await env.writeFile("folder/bytes", bytes));
  expect(bytes.equals(unwrap(await env.readBinaryFile("folder/bytes")))).toBe(true);
  expect((await env.readBinaryFile("missing")).error.code).toBe("not_found");
}

function untilExists(server, name) {
  return expect.poll(() => existsSync(server.outside(`${server.home}/${name}`)), PATIENT).toBe(true);
}

test("creating an env checks its options and does not connect, and the common options take effect", async () => {
  expect(() => createSshEnv({})).toThrow(ConfigError);
  const { proxy, options } = await behindProxy(await lab(), { cwd: "/workspace", env: { NOTE: "a" } });
  await open(options).destroy();
  const env = open(options);
  expect(await stdoutOf(env, 'echo "$PWD $NOTE"')).toBe("/workspace a\n");
  expect(proxy.connections).toBe(1);
  expect([env.kind, env.homeDir]).toEqual(["ssh", "/home/lab"]);
  expect(unwrap(await env.connect())).toMatchObject({ version: 1, kind: "ssh", port: proxy.port });
});

test("a refused host key reaches each kind of call, and is no verdict on a path", async () => {
  const env = open(direct(await lab(), { knownHostsFile: "/dev/null" }));
  for (const result of [await env.connect(), await env.exec("true"), await env.exists("/")]) {
    expect(result.error.code).toBe("host_key_unknown");
  }
});

test("an included alias with a port, a jump host and IdentitiesOnly connects in spite of a full agent", async () => {
  const [target, jump] = [await lab(), await serverForTest()];
  const agent = await startAgent(Array.from({ length: 8 }, (_, index) => makeKey(`other-${index}`).file));
  const block = ({ port, privateKeyFile }) => [`Port ${port}`, `IdentityFile ${privateKeyFile}`];
  write(".ssh/conf.d/hosts", "Host build", "ProxyJump gate", ...block(target), "Host gate", ...block(jump));
  const configFile = write(
    ".ssh/config",
    "Include conf.d/*",
    "HostName 127.0.0.1",
    "User lab",
    "IdentitiesOnly yes",
    `IdentityAgent ${agent}`,
    `UserKnownHostsFile ${target.knownHostsFile} ${jump.knownHostsFile}`,
    "GlobalKnownHostsFile none",
  );
  expect(await stdoutOf(open({ host: "build", configFile }), "id -un")).toBe("lab\n");
  expect(jump.log()).toContain("Accepted publickey");
});

test.for([
  // sshd does not pass signals to a forced command.
  ["OpenSSH that ignores signals", { config: ['ForceCommand eval "$SSH_ORIGINAL_COMMAND"'] }],
  ["Dropbear", { server: "dropbear" }],
])("a timeout kills a command whose input has ended, on %s", async ([, kind]) => {
  const env = open(direct(await serverForTest(kind)));
  const run = await env.exec("cat >/dev/null; sleep 600; touch late", { stdin: "x", timeoutMs: 1000 });
  expect(run.error.code).toBe("timeout");
  expect(await stdoutOf(env, "grep -ls 'sleep.60[0]' /proc/[0-9]*/cmdline; ls")).toBe("");
});

test("a command inherits nothing of the logins that Dropbear has in progress", async () => {
  const server = await serverForTest({ server: "dropbear" });
  for (let host = 2; host < 14; host++) {
    const waiting = connect({ host: server.host, port: server.port, localAddress: `127.0.0.${host}` });
    onTestFinished(() => void waiting.destroy());
    await once(waiting, "data");
  }
  const env = open(direct(server));
  const probe = ["sh", "-c", "ls -1 /proc/$$/fd; :"];
  expect(await stdoutOf(env, probe)).toBe("0\n1\n2\n");
  let screen = "";
  for await (const { data = [] } of env.execStream(probe, { pty: { cols: 80, rows: 24 } })) screen += Buffer.from(data);
  expect(screen).toBe("0\r\n1\r\n2\r\n");
});

test("a command that a cut interrupts is not sent again, and the next call reconnects", async () => {
  const server = await lab();
  const { proxy, options } = await behindProxy(server);
  const env = open(options);
  const running = env.exec("echo x >>count; sleep 600");
  await untilExists(server, "count");
  proxy.cut();
  expect((await running).error).toMatchObject({ code: "transport_lost", mayHaveRun: true });
  expect(unwrap(await env.readTextFile("count"))).toBe("x\n");
});

test.for([10, 2, 1])("with MaxSessions %i, thirty calls at once succeed and a kill gets through", async (limit) => {
  const env = open(direct(await serverForTest({ config: [`MaxSessions ${limit}`] })));
  const thirty = Array.from({ length: 30 }, (_, index) => String(index));
  const doomed = env.exec("sleep 600", { timeoutMs: 1000 });
  expect(await Promise.all(thirty.map((name) => stdoutOf(env, `sleep 1; printf ${name} | tee ${name}`)))).toEqual(
    thirty,
  );
  expect((await doomed).error.code).toBe("timeout");
  for (const name of thirty) expect(unwrap(await env.readTextFile(name))).toBe(name);
});

test.for(["bash", "zsh", "fish", "tcsh"])("a %s login with a chatty rc file changes no byte", async (loginShell) => {
  const env = open(direct(await serverForTest({ loginShell, rc: "printf hello; sh -c 'echo warn >&2'" })));
  const run = unwrap(await env.exec("v=1\nprintf '%s\\n' ${v:-0} 'a\\\\b' 'x!y'"));
  expect(run).toMatchObject({ stdout: "1\na\\\\b\nx!y\n", stderr: "", exitCode: 0 });
  await expectFilesToWork(env);
});

test.for([
  ["off", { sftp: false }],
  ["broken", { config: ["Subsystem sftp /missing"] }],
])("files work where SFTP is %s", async ([, kind]) => {
  await expectFilesToWork(open(direct(await serverForTest(kind))));
});

test("a tool that only the profile sets up needs init, which keeps the server's own PATH", async () => {
  const tool = "#!/bin/sh\necho ok\n";
  const files = { "/opt/1/t1": tool, "/opt/2/t2": tool, "/home/lab/.profile": "PATH=/opt/1:$PATH\n" };
  const options = direct(await serverForTest({ files, config: ["SetEnv PATH=/opt/2:/usr/bin:/bin"] }));
  expect(unwrap(await open(options).exec("t2 && t1"))).toMatchObject({ stdout: "ok\n", exitCode: 127 });
  expect(await stdoutOf(open({ ...options, init: ". ~/.profile" }), "t2 && t1")).toBe("ok\nok\n");
});

test("keep-alives carry a quiet command over a connection that closes when idle", async () => {
  const server = await lab();
  const run = async (keepAliveMs) => {
    const { proxy, options } = await behindProxy(server, { keepAliveMs });
    const env = open(options);
    unwrap(await env.connect());
    proxy.closeWhenIdle(3000);
    return env.exec("sleep 6; echo ok");
  };
  const [kept, dropped] = await Promise.all([run(1000), run(600_000)]);
  expect(kept.value).toMatchObject({ stdout: "ok\n", exitCode: 0 });
  expect(dropped.error.code).toBe("transport_lost");
});

test("a call on a stalled connection fails, a reset of an idle one harms nothing, and the env recovers from both", async () => {
  const server = await lab();
  const { proxy, options } = await behindProxy(server, { keepAliveMs: 1000 });
  const env = open(options);
  const running = env.exec("touch stalled; sleep 600");
  await untilExists(server, "stalled");
  proxy.stall();
  expect((await running).error).toMatchObject({ code: "transport_lost", mayHaveRun: true });
  proxy.resume();
  expect(await stdoutOf(env, "echo back")).toBe("back\n");
  const cutUpTo = proxy.connections;
  proxy.cut();
  // The lease may have reconnected already.
  await expect.poll(() => proxy.open <= proxy.connections - cutUpTo, PATIENT).toBe(true);
  expect(await stdoutOf(env, "echo again")).toBe("again\n");
});

test("ssh2 is not loaded before a connection, and after destroy on a stalled connection the process ends", async () => {
  const { proxy, options } = await behindProxy(await lab(), { keepAliveMs: 600_000 });
  const program = `
    import { once } from "node:events";
    import { createRequire } from "node:module";
    import { createSshEnv } from "@execenv/ssh";
    const loaded = () => Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes("ssh2"));
    const env = createSshEnv(JSON.parse(process.env.OPTIONS));
    console.log(loaded(), (await env.exec("true")).ok, loaded());
    await once(process.stdin.resume(), "end");
    await env.destroy();`;
  const env = { ...process.env, OPTIONS: JSON.stringify(options) };
  const run = promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], {
    env,
    cwd: import.meta.dirname,
    timeout: 50_000,
  });
  run.child.stdout.once("data", () => {
    proxy.stall();
    run.child.stdin.end();
  });
  expect(await run).toEqual({ stdout: "false true true\n", stderr: "" });
});
