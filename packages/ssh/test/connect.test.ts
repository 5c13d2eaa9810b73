import { existsSync, readFileSync } from "node:fs";
import { connect, createServer, Socket } from "node:net";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import {
  behindProxy,
  direct,
  failureOf,
  inHome,
  isolateEachTest,
  listen,
  outputOf,
  provision,
  serverForTest,
  sharedServer,
  whoAmI,
  write,
} from "./fixtures.ts";

const PIPE_TO_PORT = `"${process.execPath}" "${fileURLToPath(new URL("pipe-to-port.js", import.meta.url))}"`;
const PATIENT = { timeout: 20_000 };

isolateEachTest();
const lab = sharedServer();
const jumpHost = sharedServer();

function hostBlock(alias, { host, port, privateKeyFile, knownHostsFile }, ...first) {
  const files = [`IdentityFile ${privateKeyFile}`, `UserKnownHostsFile ${knownHostsFile}`, "GlobalKnownHostsFile none"];
  return [`Host ${alias}`, ...first, `HostName ${host}`, `Port ${port}`, "User lab", ...files];
}

async function configured(...lines) {
  return { host: "target", configFile: write("config", ...lines, ...hostBlock("target", await lab())) };
}

test("a chain of jump hosts logs in to each with its own key, without Nagle, and closes with the target", async () => {
  const connects = vi.spyOn(Socket.prototype, "connect");
  onTestFinished(() => connects.mockRestore());
  const [first, second] = [await jumpHost(), await serverForTest({ server: "dropbear" })];
  const { proxy } = await behindProxy(first);
  const knownHostsFile = write("known", `first ${first.hostKeys[0].publicKey}`);
  const options = await configured(
    ...hostBlock("first", { ...first, port: proxy.port, knownHostsFile }, "HostKeyAlias first"),
    ...hostBlock("second", second),
    "Host target",
    "ProxyJump first,second",
  );
  const provisioned = await provision(options);
  const { transport } = provisioned;
  const bytes = await outputOf(transport, ["sh", "-c", "yes | head -c 6000000"]);
  expect(bytes).toHaveLength(6_000_000);
  expect(second.log()).toContain("Pubkey auth succeeded");
  expect(connects.mock.calls.flat(2)).toContainEqual(expect.objectContaining({ port: proxy.port, noDelay: true }));

  const channel = await transport.open(["cat"]);
  proxy.cut();
  await expect(channel.exited).rejects.toMatchObject({ code: "transport_lost" });
  expect(await outputOf(transport, ["echo", "again"])).toBe("again\n");
  await provisioned.release();
  await expect.poll(() => proxy.open, PATIENT).toBe(0);
});

test("the key of a jump host is verified too", async () => {
  const jump = hostBlock("jump", { ...(await jumpHost()), knownHostsFile: "/dev/null" });
  const error = await failureOf(await configured(...jump, "Host target", "ProxyJump jump"));
  expect(error.code).toBe("host_key_unknown");
  expect(error.message).toContain("The host key of jump ");
});

test("a jump host that does not forward is named", async () => {
  const jump = hostBlock("jump", await serverForTest({ config: ["AllowTcpForwarding no"] }));
  const error = await failureOf(await configured(...jump, "Host target", "ProxyJump jump"));
  expect(error.code).toBe("connect_failed");
  expect(error.message).toMatch(/jump host jump .* AllowTcpForwarding/);
});

test("a ProxyCommand carries the connection, and is ended at release even if it ignores TERM", async () => {
  const script = write("proxy", "trap '' TERM HUP", "echo $$ >~/pid", `${PIPE_TO_PORT} "$@"`, "exec sleep 60");
  const provisioned = await provision(await configured(`ProxyCommand sh ${script} %h %p`));
  expect(await outputOf(provisioned.transport, ["sh", "-c", "yes | head -c 6000000"])).toHaveLength(6_000_000);
  await provisioned.release();
  const pid = Number(readFileSync(inHome("pid"), "utf8"));
  await vi.waitFor(() => expect(() => process.kill(pid, 0)).toThrow(/ESRCH/), PATIENT);
});

test("a ProxyCommand that fails is reported with its status and its words", async () => {
  const error = await failureOf(await configured("ProxyCommand sh -c 'printf \"no \\033token\" >&2; exit 7'"));
  expect(error.code).toBe("connect_failed");
  expect(error.message).toContain("ProxyCommand ended with 7: no \\u001btoken");
  expect((await failureOf(await configured("ProxyCommand no-such-program"))).message).toContain("no-such-program");
});

test("a host name from the configuration's %h cannot run a command either", async () => {
  const options = await configured("HostName %h;touch$IFS~/ran", "ProxyCommand true %h");
  expect((await failureOf(options)).reason).toBe("ssh_config");
  expect(existsSync(inHome("ran"))).toBe(false);
});

test("a closed port is a retryable error that names the address", async () => {
  const { proxy, options } = await behindProxy(await lab());
  await proxy.stop();
  const error = await failureOf(options);
  expect(error).toMatchObject({ code: "connect_failed", retryable: true, mayHaveRun: false });
  expect(error.message).toContain(`127.0.0.1 port ${proxy.port}: connection refused`);
});

test("a server that never greets runs into the timeout, or an abort, and is hung up on", async () => {
  const controller = new AbortController();
  let [opened, closed] = [0, 0];
  const port = await listen(createServer((socket) => socket.on("data", () => opened++).on("close", () => closed++)));
  const options = direct(await lab(), { port });
  const failing = failureOf(options, { abortSignal: controller.signal });
  await expect.poll(() => opened, PATIENT).toBe(1);
  controller.abort();
  expect((await failing).code).toBe("aborted");
  await expect.poll(() => closed, PATIENT).toBe(1);
  expect(await failureOf({ ...options, connectTimeoutMs: 200 })).toMatchObject({
    code: "connect_failed",
    reason: "timeout",
  });
});

test("a server of another protocol is an error", async () => {
  const port = await listen(createServer((socket) => socket.resume().end("HTTP/1.1 400 Bad Request\r\n\r\n")));
  expect((await failureOf(direct(await lab(), { port }))).message).toContain("no SSH server");
});

test("a busy server that hangs up at once is tried again", async () => {
  const server = await lab();
  let turnedAway = 0;
  const port = await listen(
    createServer((socket) => {
      socket.on("error", () => {});
      if (turnedAway++ < 2) socket.resume().end("Exceeded MaxStartups\r\n");
      else socket.pipe(connect(server.port, server.host).on("error", () => {})).pipe(socket);
    }),
  );
  expect(await whoAmI(direct(server, { port, hostKeyFingerprint: server.hostKeys[0].fingerprint }))).toBe("lab");
});

test.for(["openssh", "dropbear"])("twenty envs can connect to %s at once", async (kind) => {
  const options = direct(await serverForTest({ server: kind }));
  expect(await Promise.all(Array.from({ length: 20 }, () => whoAmI(options)))).toEqual(Array(20).fill("lab"));
});

test("the algorithm lists of the configuration reach an old server, and those that ssh2 lacks are passed over", async () => {
  const config = ["KexAlgorithms diffie-hellman-group14-sha1", "Ciphers aes128-cbc", "MACs hmac-md5"];
  const server = await serverForTest({ config });
  const refusal = await failureOf(direct(server));
  expect(refusal.code).toBe("not_supported");
  expect(refusal.message).toContain("createCommandEnv");
  const lines = ["KexAlgorithms +*-group14-sha1", "Ciphers ^aes128-cbc", "MACs umac-64@openssh.com,hmac-md5"];
  expect(await whoAmI(direct(server, { configFile: write("config", ...lines) }))).toBe("lab");
});

test.for(["Ciphers -*", "KexAlgorithms sntrup761x25519-sha512@openssh.com"])(
  "%s leaves nothing to offer, and does not fall back on the defaults",
  async (line) => {
    expect((await failureOf(direct(await lab(), { configFile: write("config", line) }))).code).toBe("not_supported");
  },
);

test("SetEnv and BindAddress reach the server", async () => {
  const { transport } = await provision(await configured('SetEnv "LC_NOTE=a b"', "BindAddress 127.0.0.2"));
  expect(await outputOf(transport, ["printenv", "LC_NOTE", "SSH_CLIENT"])).toMatch(/^a b\n127\.0\.0\.2 /);
});
