import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect } from "node:net";
import { delimiter, dirname, join, relative } from "node:path";
import { pipeline } from "node:stream";
import { inspect } from "node:util";
import { labCluster, makeCertificate, startProxy } from "@execenv/lab";
import { expect, onTestFinished, test, vi } from "vitest";
import { Api } from "../src/cluster/api.ts";
import { findAccess } from "../src/cluster/kubeconfig.ts";
import { createK8sEnv } from "../src/index.ts";
import { readPod } from "../src/pod/address.ts";
import { account, configOf, isolate, SOON, unique, write } from "./fixtures.ts";

isolate();

/** `not_found` means that the cluster was reached and knew the account. */
async function errorWith(options) {
  await using env = createK8sEnv({ pod: "absent", ...options });
  return (await env.connect()).error;
}
const reasonWith = async (options) => (await errorWith(options)).reason;
const errorAs = async (user, cluster) =>
  errorWith({ kubeconfig: write(unique(), configOf({ ...(await account()).cluster, ...cluster }, user)) });

function setForTest(name, value) {
  const before = process.env[name];
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.stubEnv(name, before));
}

async function serve(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

test("with nothing configured there is an error, and no default address", async () => {
  expect(await errorWith({})).toMatchObject({ code: "connect_failed", reason: "no_cluster", retryable: false });
  expect((await errorWith({ kubeconfig: "~/none" })).message).toBe('Kubeconfig not found at "~/none".');
});

test.for([
  ["current-context: lab\n---\n"],
  ["current-context: lab\r\n--- # more\r\ncurrent-context: other\r\n"],
  ["current-context: lab\n...\n---\nbad: ["],
  ["current-context: other\ncurrent-context: lab"],
])("a kubeconfig that ends in %j is read as kubectl reads it", async ([ending]) => {
  const { clusters, users, contexts } = configOf({ server: "https://127.0.0.1:1" }, {});
  const lists = Object.entries({ clusters, users, contexts }).map(([key, list]) => `${key}: ${JSON.stringify(list)}`);
  const kubeconfig = write(unique(), ["# mine", "---", ...lists, ending].join("\n"));
  expect((await findAccess({ kubeconfig })).context).toBe("lab");
});

test.for([[""], ["# nothing\n"], ["---\n"], ["{}"]])("the kubeconfig %j is called empty", async ([content]) => {
  await expect(findAccess({ kubeconfig: write(unique(), content) })).rejects.toThrow("is empty.");
});

test("a missing permission leads to a manifest that exists, but a refused impersonation does not", async () => {
  const { kubeconfig } = labCluster();
  const [, path] = /is in (.*)\.$/.exec((await errorWith({ kubeconfig, namespace: "default" })).message);
  expect(readFileSync(path, "utf8")).toContain("kind: Role");
  const { reason, message } = await errorAs({ ...(await account()).user, as: "someone" });
  expect(reason).toBe("forbidden");
  expect(message).toContain('Take "as" and "as-groups" out of the kubeconfig');
  expect(message).not.toContain("rbac.yaml");
});

test("the option wins over KUBECONFIG, which wins over the home, and a relative home is ignored", async () => {
  const { cluster, user } = await account();
  const inHome = write(".kube/config", configOf(cluster, user));
  onTestFinished(() => rmSync(inHome));
  expect(await reasonWith({})).toBe("not_found");
  setForTest("KUBECONFIG", write(unique(), configOf(cluster, { token: "wrong" })));
  expect(await reasonWith({})).toBe("unauthorized");
  expect(await reasonWith({ kubeconfig: inHome })).toBe("not_found");
  setForTest("KUBECONFIG", "");
  setForTest("HOME", relative(process.cwd(), process.env.HOME));
  expect(await reasonWith({})).toBe("no_cluster");
});

test("of a list of files the first wins, missing and empty ones are skipped, and paths start at their own file", async () => {
  const { cluster, user } = await account();
  write("a/token", `${user.token}\n`);
  write("b/ca.crt", atob(cluster["certificate-authority-data"]));
  const { users, contexts } = configOf({}, { tokenFile: "token" });
  const second = configOf({ server: cluster.server, "certificate-authority": "ca.crt" }, { token: "wrong" });
  second.users.push({ name: "other", user: { token: "wrong" } });
  second.contexts.push({ name: "other", context: { cluster: "lab", user: "other" } });
  const files = [
    join(process.env.HOME, "missing"),
    write("empty", "# nothing\n"),
    write("a/config", { "current-context": "lab", users, contexts }),
    write("b/config", { ...second, "current-context": "other" }),
  ];
  setForTest("KUBECONFIG", files.join(delimiter));
  expect(await reasonWith({})).toBe("not_found");
  expect(await reasonWith({ context: "other" })).toBe("unauthorized");
  expect((await errorWith({ context: "prod" })).message).toContain('has no context "prod". It has: "lab"');
});

test("the in-cluster account is the last resort, and its token is read again once it is refused", async () => {
  const { cluster, user } = await account();
  write("account/ca.crt", atob(cluster["certificate-authority-data"]));
  const folder = dirname(write("account/token", "expired"));
  setForTest("KUBERNETES_SERVICE_HOST", "127.0.0.1");
  setForTest("KUBERNETES_SERVICE_PORT", String(labCluster().port));
  await expect(findAccess({ context: "lab" }, folder)).rejects.toMatchObject({ reason: "no_cluster" });
  const api = new Api(await findAccess({}, folder), 1000);
  onTestFinished(() => api.close());
  const read = () => readPod(api, { namespace: "sandboxes", name: "absent" }, {});
  await expect(read()).rejects.toMatchObject({ code: "auth_failed" });
  write("account/token", user.token);
  expect(await read()).toBeUndefined();
});

test("a credential plugin beside the kubeconfig is told not to prompt, and runs again only for a refused token", async () => {
  const { cluster, user } = await account();
  const script = `#!/bin/sh
    cat; token=$GOOD; [ -f "$0.runs" ] || token=expired
    echo "$KUBERNETES_EXEC_INFO" >>"$0.runs"
    echo "{\\"status\\": {\\"token\\": \\"$token\\"}}"`;
  const plugin = write("plugin/run", script, 0o700);
  const exec = {
    apiVersion: "client.authentication.k8s.io/v1",
    command: "./run",
    env: [{ name: "GOOD", value: user.token }],
  };
  const api = new Api(await findAccess({ kubeconfig: write("plugin/config", configOf(cluster, { exec })) }), 1000);
  onTestFinished(() => api.close());
  const read = () => readPod(api, { namespace: "sandboxes", name: "absent" }, {});
  await Promise.all([read(), read(), read()]);
  await read();
  const info = { apiVersion: exec.apiVersion, kind: "ExecCredential", spec: { interactive: false } };
  expect(readFileSync(`${plugin}.runs`, "utf8")).toBe(`${JSON.stringify(info)}\n`.repeat(2));
});

test("a credential plugin that is missing or fails says so, and one that hangs ends with the env", async () => {
  const missing = await errorAs({ exec: { command: "no-such-plugin", installHint: "Get it." } });
  expect(missing).toMatchObject({ code: "auth_failed", message: expect.stringContaining("is not installed. Get it.") });
  expect((await errorAs({ exec: { command: "sh", args: ["-c", "echo log in >&2; exit 1"] } })).message).toContain(
    "failed. log in.",
  );

  const pidFile = join(process.env.HOME, "pid");
  const exec = { command: "sh", args: ["-c", 'echo $$ >"$0.new"; mv "$0.new" "$0"; exec sleep 30', pidFile] };
  const env = createK8sEnv({
    pod: "absent",
    kubeconfig: write(unique(), configOf((await account()).cluster, { exec })),
  });
  void env.connect();
  await vi.waitUntil(() => existsSync(pidFile), SOON);
  await env.destroy();
  await vi.waitFor(() => expect(() => process.kill(Number(readFileSync(pidFile, "utf8")), 0)).toThrow("ESRCH"), SOON);
});

test("no error shows a token, whatever is wrong with it", async () => {
  const errors = [
    await errorAs({ token: "s3cret" }),
    await errorAs({ token: "s3cret\nmore" }),
    await errorAs({ exec: { command: "echo", args: ["s3cret"] } }),
    await errorAs({ exec: { command: "false", args: ["s3cret"] } }),
    await errorWith({ kubeconfig: write(unique(), "users:\n- user:\n    token: s3cret\n   bad: [") }),
  ];
  expect(errors.map(({ reason }) => reason)).toEqual([
    "unauthorized",
    "kubeconfig",
    "credential_plugin",
    "credential_plugin",
    "kubeconfig",
  ]);
  expect(inspect(errors, { depth: 10 })).not.toContain("s3cret");
});

test("a cluster that is down is worth another try, and one with an unknown certificate is not", async () => {
  const proxy = await startProxy({ port: labCluster().port });
  const kubeconfig = labCluster().kubeconfigVia(proxy.port);
  await proxy.stop();
  expect(await errorWith({ kubeconfig })).toMatchObject({
    code: "connect_failed",
    reason: "no_cluster",
    retryable: true,
  });
  const untrusted = await errorAs((await account()).user, { "certificate-authority-data": undefined });
  expect(untrusted).toMatchObject({ code: "auth_failed", reason: "tls", retryable: false });
});

test("an error response that is cut off still gives its status", async () => {
  const server = await serve(
    createServer((_, response) => response.writeHead(503).write("busy", () => response.destroy())),
  );
  const error = await errorWith({ kubeconfig: write(unique(), configOf({ server }, {})) });
  expect(error).toMatchObject({ code: "connect_failed", reason: "cluster_error", retryable: true });
});

test("a server without TLS gets no token, and its page is not taken for a cluster's answer", async () => {
  const received = [];
  const statuses = [200, 404];
  const server = await serve(
    createServer(({ headers }, response) => {
      received.push(headers.authorization);
      response.writeHead(statuses.shift()).end("<html>");
    }),
  );
  expect(await errorAs({ token: "s3cret" }, { server })).toMatchObject({ reason: "no_cluster" });
  expect(await errorAs({ token: "s3cret" }, { server })).toMatchObject({ reason: "no_cluster" });
  expect(received).toEqual([undefined, undefined]);
});

test("a client certificate from a file or a plugin is presented, and a token that comes back is hidden", async () => {
  const { pem: pair, certFile: crt, keyFile: key } = await makeCertificate(dirname(write("cert.pem", "")), "gate");
  const gate = createTlsServer({ ...pair, ca: pair.cert, requestCert: true }, ({ headers }, response) => {
    response.writeHead(403).end(`Got ${headers.authorization}`);
  });
  const server = (await serve(gate)).replace("http", "https");
  const cluster = { server, "certificate-authority": crt, "tls-server-name": "gate" };
  const status = { token: "s3cret", clientCertificateData: pair.cert, clientKeyData: pair.key };
  const users = [
    { token: "s3cret", "client-certificate": crt, "client-key": key },
    { exec: { command: "cat", args: [write(unique(), { status })] } },
  ];
  for (const user of users) {
    const error = await errorWith({ kubeconfig: write(unique(), configOf(cluster, user)) });
    expect(error.message).toContain("(HTTP 403): Got Bearer [token].");
  }
});

test("proxy-url is followed", async () => {
  const asked = [];
  const proxy = createServer().on("connect", ({ url }, socket) => {
    asked.push(url);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, connect(labCluster().port, "127.0.0.1"), socket, () => {});
  });
  expect(await errorAs((await account()).user, { "proxy-url": await serve(proxy) })).toMatchObject({
    reason: "not_found",
  });
  expect(asked).toEqual([`127.0.0.1:${labCluster().port}`]);
});
