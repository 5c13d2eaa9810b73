import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer as createTlsServer } from "node:tls";
import { unwrap } from "@execenv/core";
import { labDocker, makeCertificate, needs, startProxy, startSshd } from "@execenv/lab";
import { expect, onTestFinished, test, vi } from "vitest";
import {
  daemonPort,
  envWith,
  errorOf,
  inHome,
  isolateEachTest,
  leftovers,
  listen,
  outputOf,
  recordingLogger,
  relayToDaemon,
  startContainer,
  write,
  writeContext,
} from "./fixtures.ts";

isolateEachTest();

const at = (port) => ({ dockerHost: `tcp://127.0.0.1:${port}` });

/** A server that answers the ping as a daemon of this version would, and leaves the rest to `answer`. */
async function pretender(headers, answer) {
  const server = createHttpServer((request, response) =>
    request.url === "/_ping" ? response.writeHead(200, headers).end("OK") : answer(request, response),
  );
  return at(await listen(server));
}

test("a context is followed to its daemon", async () => {
  writeContext("lab", { Host: labDocker().dockerHost });
  const env = envWith({ dockerHost: undefined, context: "lab" });
  expect(unwrap(await env.connect()).dockerHost).toBe(labDocker().dockerHost);
});

test("a daemon that is not there is no_daemon, and the error says what chose it", async () => {
  const error = await errorOf(envWith({ dockerHost: undefined }).connect());
  expect(error).toMatchObject({ code: "connect_failed", reason: "no_daemon", retryable: true });
  expect(error.message).toContain(`${inHome("none.sock")} (DOCKER_HOST)`);
  expect(await errorOf(envWith(await pretender({})).connect())).toMatchObject({
    reason: "no_daemon",
    retryable: false,
  });
});

test("the probes of a daemon that has fallen silent do not keep the process alive", async () => {
  const script = `
    import { Daemon } from "../dist/daemon/daemon.js";
    import { findDaemon } from "../dist/daemon/discovery.js";
    await new Daemon(await findDaemon({ dockerHost: process.argv[1] }, { variables: {} }), 50).negotiateVersion();
    process.stdin.resume();`;
  let pings = 0;
  const server = createHttpServer((_request, response) => {
    if (++pings === 1) response.writeHead(200, { "Api-Version": "1.41" }).end("OK");
    else child.stdin.end();
  });
  const argv = ["--input-type=module", "--eval", script, at(await listen(server)).dockerHost];
  const child = spawn(process.execPath, argv, { cwd: import.meta.dirname, stdio: ["pipe", "ignore", "inherit"] });
  onTestFinished(() => child.kill());
  expect(await once(child, "exit")).toEqual([0, null]);
  expect(pings).toBeGreaterThan(1);
});

test.each([
  ["1.41", "/v1.41/"],
  ["1.52", "/v1.52/"],
  ["1.100", "/v1.56/"],
])("a daemon of API %s is asked under %s", async (version, prefix) => {
  const daemon = await pretender({ "Api-Version": version }, (request, response) =>
    response.writeHead(400).end(JSON.stringify({ message: request.url })),
  );
  expect((await errorOf(envWith(daemon).connect())).message).toContain(`${prefix}containers/create`);
});

test.each([
  [403, "authorization denied by plugin", { code: "auth_failed", retryable: false }],
  [429, "slow down", { reason: "rate_limited", retryable: true }],
  [500, "mkdir /var/lib/docker: no space left on device", { reason: "capacity", retryable: true }],
  [301, "\u001b[31mmoved", { reason: "refused", message: expect.not.stringContaining("\u001b") }],
])("status %d with %j is a typed error", async (status, message, expected) => {
  const daemon = await pretender({ "Api-Version": "1.41" }, (_request, response) =>
    response.writeHead(status, { Location: "/_ping" }).end(JSON.stringify({ message })),
  );
  expect(await errorOf(envWith(daemon).connect())).toMatchObject(expected);
});

test.each(["falls silent", "goes away"])(
  "a daemon that %s gets a warning that says how to remove the container",
  async (fault) => {
    let isUp = true;
    const server = createHttpServer((request, response) => {
      if (request.method === "DELETE") isUp = false;
      if (!isUp) return fault === "goes away" && request.socket.destroy();
      response.writeHead(request.url.includes("/start") ? 500 : 200, { "Api-Version": "1.41" });
      return response.end(JSON.stringify({ Id: "ab".repeat(32) }));
    });
    const logger = recordingLogger();
    const { dockerHost } = at(await listen(server));
    await errorOf(envWith({ dockerHost, logger, createOptions: { name: "box" } }).connect());
    const advice = `"box" may be left. Run: docker --host ${dockerHost} rm --force --volumes abababababab`;
    expect(logger.lines).toEqual([expect.stringContaining(advice)]);
  },
);

test("an answer that is cut short fails at once, in a pull too", async () => {
  const daemon = await pretender({ "Api-Version": "1.41" }, (request, response) =>
    response.writeHead(200).write('{"status":"Downloading"}\n{', () => request.socket.end()),
  );
  for (const options of [{ container: "box" }, { pull: "always" }]) {
    expect(await errorOf(envWith({ ...daemon, ...options }).connect())).toMatchObject({ reason: "no_daemon" });
  }
});

test("a connection that falls silent, is stranded or is reset fails the calls in flight, and the next call is in the same container", async () => {
  const proxy = await startProxy({ port: await daemonPort() });
  onTestFinished(() => proxy.stop());
  const env = envWith({ ...at(proxy.port), keepAliveMs: 500 });
  unwrap(await env.writeFile("mark", "1"));
  for (const fault of ["stall", "strand", "cut"]) {
    const call = env.exec("echo x >>runs; echo up; sleep 30", { onStdout: () => proxy[fault]() });
    expect(await errorOf(call)).toMatchObject({ code: "transport_lost", mayHaveRun: true });
    proxy.resume();
    expect(unwrap(await env.readTextFile("mark"))).toBe("1");
  }
  expect(await outputOf(env, "cat runs")).toBe("x\nx\nx");
  await env.destroy();
  expect(await leftovers()).toEqual([]);
  await expect.poll(() => proxy.open).toBe(0);
});

test("over TLS each side proves itself, with the files of the variables or of a context", async () => {
  const { pem: server } = await makeCertificate(inHome("server"), "server");
  const { pem: client } = await makeCertificate(inHome("client"), "client");
  const front = createTlsServer(
    { ...server, ca: client.cert, requestCert: true, allowHalfOpen: true },
    relayToDaemon(),
  );
  const { dockerHost } = at(await listen(front));
  const { id: container } = await startContainer();

  writeContext("safe", { Host: dockerHost }, { "ca.pem": server.cert, "cert.pem": client.cert, "key.pem": client.key });
  expect(await outputOf(envWith({ container, dockerHost: undefined, context: "safe" }), "echo ok")).toBe("ok");

  vi.stubEnv("DOCKER_TLS_VERIFY", "1");
  vi.stubEnv("DOCKER_CERT_PATH", inHome("client"));
  write("client/ca.pem", server.cert);
  expect(await outputOf(envWith({ container, dockerHost }), "echo ok")).toBe("ok");
  write("client/ca.pem", client.cert);
  expect(await errorOf(envWith({ container, dockerHost }).connect())).toMatchObject({
    code: "auth_failed",
    reason: "tls",
  });
});

test("an ssh:// daemon is reached through the ssh program, and only with a host key that it knows", async (context) => {
  needs(context, "sshd");
  const dialStdio = `exec 3<>/dev/tcp/127.0.0.1/${await daemonPort()}; cat <&0 >&3 & cat <&3 & wait -n; kill $(jobs -p)`;
  const sshd = await startSshd({ rc: `docker() { [ "$*" = "system dial-stdio" ] || return 9; ${dialStdio}; }` });
  onTestFinished(() => sshd.stop());
  // OpenSSH takes the home from the user database, and would read the real configuration.
  write("bin/ssh", `#!/bin/sh\nPATH=\${PATH#*:}\nexec ssh -F '${sshd.configFile}' "$@"\n`, 0o755);
  const options = { container: (await startContainer()).id, dockerHost: `ssh://${sshd.username}@lab:${sshd.port}` };

  const env = envWith(options);
  const content = Buffer.alloc(2 ** 22, "abc");
  unwrap(await env.writeFile("/tmp/f", content));
  expect(content.equals(unwrap(await env.readBinaryFile("/tmp/f")))).toBe(true);
  await env.destroy();
  writeFileSync(sshd.knownHostsFile, "");
  expect((await errorOf(envWith(options).connect())).code).toBe("host_key_unknown");
});
