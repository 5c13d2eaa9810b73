import { expect, test } from "vitest";
import { parseAddress } from "../src/daemon/address.ts";
import { describeClient } from "../src/daemon/client-files.ts";
import { findDaemon } from "../src/daemon/discovery.ts";
import { inHome, isolateEachTest, write, writeContext } from "./fixtures.ts";

isolateEachTest({ needsDaemon: false });

const find = (variables = {}, options = {}) =>
  findDaemon(options, { variables, home: inHome(), runFolder: inHome("run") });
const urlOf = async (...args) => (await find(...args)).address.url;

test.each([
  ["unix:///a b/c.sock", { path: "/a b/c.sock" }],
  ["npipe:////./pipe/other", { path: "//./pipe/other" }],
  [" box ", { host: "box", port: 2375 }],
  [":2380", { host: "localhost", port: 2380 }],
  ["tcp://[::1]:80/docker/", { host: "::1", port: 80, basePath: "/docker" }],
  ["ssh://me@box:2222/run/d.sock", { user: "me", host: "box", port: "2222", socketPath: "/run/d.sock" }],
])("the address %j is read as the docker command reads it", (text, parts) => {
  expect(parseAddress(text)).toMatchObject(parts);
});

test.each([
  "/run/d.sock",
  "http://box",
  "fd://",
  "tcp://box:99999",
  "tcp://a:b@box",
  "ssh://",
  "ssh://-v",
  "ssh://box/a%20b",
])("%j is no address", (text) => {
  expect(parseAddress(text)).toBeUndefined();
});

test("an option wins over DOCKER_HOST, that over DOCKER_CONTEXT, and that over the current context", async () => {
  for (const name of ["option", "variable", "current"]) writeContext(name, { Host: `unix:///${name}` });
  write(".docker/config.json", { currentContext: "current" });
  const both = { DOCKER_HOST: "unix:///host", DOCKER_CONTEXT: "variable" };
  expect(await urlOf(both, { dockerHost: "unix:///given" })).toBe("unix:///given");
  expect(await urlOf(both, { context: "option" })).toBe("unix:///option");
  expect(await urlOf(both, { context: "default" })).toBe("unix:///host");
  expect(await urlOf(both)).toBe("unix:///host");
  expect(await urlOf({ ...both, DOCKER_HOST: "" })).toBe("unix:///variable");
  expect(await urlOf()).toBe("unix:///current");
  expect(await urlOf({ DOCKER_CONTEXT: "default" })).toBe(`unix://${inHome("run/docker.sock")}`);
  expect(await urlOf({ DOCKER_CONFIG: inHome("elsewhere") })).toBe(`unix://${inHome("run/docker.sock")}`);
});

test("without a setting, Podman gives way to Docker Desktop, that to rootless Docker, and that to the system's", async () => {
  const sockets = [
    "run/podman/podman.sock",
    "user/podman/podman.sock",
    ".docker/run/docker.sock",
    "user/docker.sock",
    "run/docker.sock",
  ];
  for (const socket of sockets) {
    write(socket, "");
    expect(await urlOf({ XDG_RUNTIME_DIR: inHome("user") })).toBe(`unix://${inHome(socket)}`);
  }
});

test("a relative HOME or XDG_RUNTIME_DIR is ignored", async () => {
  expect(describeClient({ HOME: "here" }).home).not.toContain("here");
  const usual = write(`run/user/${process.getuid()}/docker.sock`, "");
  expect(await urlOf({ XDG_RUNTIME_DIR: "." })).toBe(`unix://${usual}`);
});

test("TLS comes from the variables for a host, and from its own store for a context", async () => {
  write("certs/ca.pem", "of the variable");
  const variables = { DOCKER_HOST: "tcp://box:2376", DOCKER_CERT_PATH: inHome("certs") };
  const verifying = { ...variables, DOCKER_TLS_VERIFY: "1" };
  expect((await find(variables)).tls).toBeUndefined();
  expect((await find(verifying)).tls).toEqual({ ca: Buffer.from("of the variable"), rejectUnauthorized: true });
  expect((await find({ ...variables, DOCKER_TLS: "1" })).tls.rejectUnauthorized).toBe(false);
  expect((await find(verifying, { dockerHost: "unix:///a" })).tls).toBeUndefined();

  writeContext("plain", { Host: "tcp://box" });
  writeContext("safe", { Host: "tcp://box" }, { "ca.pem": "of the context" });
  writeContext("trusting", { Host: "tcp://box", SkipTLSVerify: true });
  const tlsOf = async (context) => (await find(verifying, { context })).tls;
  expect(await tlsOf("plain")).toBeUndefined();
  expect(await tlsOf("safe")).toEqual({ ca: Buffer.from("of the context"), rejectUnauthorized: true });
  expect(await tlsOf("trusting")).toEqual({ rejectUnauthorized: false });
});

test("a broken setting is an error that names it, and never a reason to take another daemon", async () => {
  const refusal = (words) => ({ reason: "docker_config", retryable: false, message: expect.stringMatching(words) });
  await expect(find({ DOCKER_CONTEXT: "gone" })).rejects.toMatchObject(refusal('Docker context "gone" not found'));
  await expect(find({ DOCKER_HOST: "http://box" })).rejects.toMatchObject(refusal("DOCKER_HOST must be"));
  await expect(find({ DOCKER_HOST: "box", DOCKER_TLS_VERIFY: "1" })).rejects.toMatchObject(refusal("no ca.pem"));
  write(".docker/config.json", '{ "auths": hunter2 }');
  await expect(find()).rejects.toMatchObject(refusal(/config\.json" is not a JSON object\. Repair or remove it\.$/));
});
