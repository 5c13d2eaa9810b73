import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect, createServer as createTcpServer } from "node:net";
import { json } from "node:stream/consumers";
import { unwrap } from "@execenv/core";
import { labDocker } from "@execenv/lab";
import { expect, onTestFinished, test } from "vitest";
import { ensureIsolatedNetwork } from "../src/container/network.ts";
import { Daemon } from "../src/daemon/daemon.ts";
import { findDaemon } from "../src/daemon/discovery.ts";
import {
  containerOf,
  envWith,
  errorOf,
  isolateEachTest,
  leftovers,
  listen,
  outputOf,
  sdk,
  socketPath,
} from "./fixtures.ts";

isolateEachTest();

const option = (name) => `com.docker.network.bridge.${name}`;
const MTU = "com.docker.network.driver.mtu";
const BY_DEFAULT = { network: undefined };

async function serve(env, port = 8080) {
  await outputOf(env, `echo hello >page; httpd -p ${port} >/dev/null 2>&1`);
  const { NetworkSettings } = await (await containerOf(env)).inspect();
  return Object.values(NetworkSettings.Networks)[0].IPAddress;
}

async function reaches(env, address, port = 8080) {
  const { stdout } = unwrap(await env.exec(`printf 'GET /page HTTP/1.0\\r\\n\\r\\n' | nc -w 2 ${address} ${port}`));
  return stdout.includes("hello");
}

test("two default sandboxes cannot reach each other, though two on the default bridge can", async () => {
  const [server, client] = [envWith(BY_DEFAULT), envWith(BY_DEFAULT)];
  const [openServer, openClient] = [envWith({ network: "bridge" }), envWith({ network: "bridge" })];
  const [address, openAddress] = await Promise.all([serve(server), serve(openServer)]);
  const [itself, neighbour, fromBridge, control] = await Promise.all([
    reaches(server, address),
    reaches(client, address),
    reaches(openClient, address),
    reaches(openClient, openAddress),
  ]);
  expect({ itself, neighbour, fromBridge, control }).toEqual({
    itself: true,
    neighbour: false,
    fromBridge: false,
    control: true,
  });
  // A link-local address would be a way around the filter.
  expect(await outputOf(client, "ip address show eth0")).not.toContain("inet6");
});

test("a default sandbox reaches the daemon's machine, and the ports that containers publish", async () => {
  const PortBindings = { "8080/tcp": [{ HostPort: "18081" }] };
  const createOptions = { ExposedPorts: { "8080/tcp": {} }, HostConfig: { PortBindings } };
  const env = envWith({ ...BY_DEFAULT, createOptions: { HostConfig: { ExtraHosts: ["machine:host-gateway"] } } });
  await Promise.all([serve(envWith({ network: "host" }), 18080), serve(envWith({ network: "bridge", createOptions }))]);
  expect([await reaches(env, "machine", 18080), await reaches(env, "machine", 18081)]).toEqual([true, true]);
});

test("a default sandbox has a limit on processes, too high to make commands queue sooner", async () => {
  const env = envWith();
  expect(await outputOf(env, "cat /sys/fs/cgroup/pids/pids.max")).toBe("8192");
  // What the engine allows on any target, at 16 processes for each command.
  expect((await (await containerOf(env)).inspect()).HostConfig.PidsLimit / 16).toBeGreaterThanOrEqual(64);
});

/** A name for the network that no other test uses, and a way to list the networks that have it. */
function ownName() {
  const name = `t-${randomBytes(4).toString("hex")}`;
  const list = () => sdk().listNetworks({ filters: { name: [name] } });
  onTestFinished(async () => {
    for (const { Id } of await list()) await sdk().getNetwork(Id).remove();
  });
  return { name, list };
}

/** Each call has a client of its own, and shares nothing with the others, as in separate processes. */
async function networkFor(name, dockerHost = labDocker().dockerHost) {
  const daemon = new Daemon(await findDaemon({ dockerHost }, { variables: {} }));
  onTestFinished(() => daemon.close());
  await daemon.negotiateVersion();
  return ensureIsolatedNetwork(daemon, { name }, new AbortController().signal);
}

/** A way to the lab's daemon on which `change` edits the answers about its default bridge and about itself. */
async function daemonThatReports(change, moreHeaders = {}) {
  async function relay(incoming, response) {
    const { method, url: path, headers } = incoming;
    const [answer] = await once(
      incoming.pipe(request({ socketPath: socketPath(), method, path, headers })),
      "response",
    );
    Object.assign(answer.headers, moreHeaders);
    if (!/\/(networks|info)\??$/.test(path)) return answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    const body = await json(answer);
    if (Array.isArray(body)) change({ bridge: body.find(({ Name }) => Name === "bridge"), info: {} });
    else change({ bridge: { Options: {} }, info: body });
    return response.setHeader("content-type", "application/json").end(JSON.stringify(body));
  }
  const server = createServer((incoming, response) => void relay(incoming, response).catch(() => response.destroy()));
  return `tcp://127.0.0.1:${await listen(server)}`;
}

/** Other tests use the real network, so this gives a new container one of the same length that does not exist. */
async function daemonThatLosesNetwork() {
  const server = createTcpServer((client) => {
    const daemon = connect(socketPath()).on("error", () => client.destroy());
    const rename = (chunk) => chunk.toString("latin1").replace('"NetworkMode":"execenv"', '"NetworkMode":"missing"');
    client.on("data", (chunk) => daemon.write(rename(chunk), "latin1")).on("error", () => {});
    client.on("close", () => daemon.destroy());
    daemon.pipe(client);
  });
  return `tcp://127.0.0.1:${await listen(server)}`;
}

test("clients that start at the same time create one network between them", async () => {
  const { name, list } = ownName();
  expect(await Promise.all(Array.from({ length: 12 }, () => networkFor(name)))).toEqual(Array(12).fill(name));
  expect(await list()).toMatchObject([{ Options: { [option("enable_icc")]: "false" } }]);
});

test("a network that has our name but does not isolate is refused, and left as it is", async () => {
  const { name, list } = ownName();
  const { id } = await sdk().createNetwork({ Name: name });
  await expect(networkFor(name)).rejects.toMatchObject({
    reason: "no_isolation",
    message: expect.stringContaining(`docker network rm ${name}`),
  });
  expect(await list()).toMatchObject([{ Id: id }]);
});

test("the network gets the default bridge's MTU, and its address for published ports", async () => {
  const { name, list } = ownName();
  const settings = { [MTU]: "1400", [option("host_binding_ipv4")]: "127.0.0.1" };
  await networkFor(name, await daemonThatReports(({ bridge }) => Object.assign(bridge.Options, settings)));
  expect(await list()).toMatchObject([{ Options: settings }]);
});

test("a connect whose network is pruned before the container starts may be tried again", async () => {
  const error = await errorOf(envWith({ ...BY_DEFAULT, dockerHost: await daemonThatLosesNetwork() }).connect());
  expect(error).toMatchObject({ code: "connect_failed", reason: "removed", retryable: true });
  expect(await leftovers()).toEqual([]);
});

test.each([
  ["already isolates its default bridge", ({ bridge }) => (bridge.Options[option("enable_icc")] = "false"), "bridge"],
  ["has no default bridge", ({ bridge }) => (bridge.Name = "other"), "none"],
])("a daemon that %s gets no network of ours", async (_, change, network) => {
  const { name, list } = ownName();
  expect(await networkFor(name, await daemonThatReports(change))).toBe(network);
  expect(await list()).toEqual([]);
});

test.each([
  ["iptables", ({ bridge }) => (bridge.Options[option("enable_ip_masquerade")] = "false"), {}],
  ["br_netfilter", ({ info }) => (info.BridgeNfIptables = false), {}],
  ["enable_icc", ({ bridge }) => (bridge.Options = null), {}],
  ["runsc", () => {}, { runtime: "runsc" }],
])(
  "where %s stands in the way of isolation, the connect is refused and says what to set",
  async (cause, change, more) => {
    const error = await errorOf(
      envWith({ ...BY_DEFAULT, ...more, dockerHost: await daemonThatReports(change) }).connect(),
    );
    expect(error).toMatchObject({ code: "connect_failed", reason: "no_isolation", retryable: false });
    expect(error.message).toMatch(new RegExp(`${cause}.*"network" to "none", or to "bridge"`));
    expect(await leftovers()).toEqual([]);
  },
);

/** The lab's daemon, posing as Podman. Before 4.3, that does not call its default network "bridge". */
function podman(version, Rootless) {
  const change = ({ bridge, info }) => {
    Object.assign(bridge, { Name: version === "3.4.4" ? "podman" : "bridge", Options: null });
    Object.assign(info, { Rootless });
  };
  return daemonThatReports(change, { "libpod-api-version": version });
}

test.each([
  ["3.4.4", "slirp4netns"],
  ["4.9.3", "slirp4netns"],
  ["5.0.0", "pasta"],
])("rootless Podman %s gives each sandbox a network of its own, with %s", async (version, mode) => {
  expect(await networkFor(ownName().name, await podman(version, true))).toBe(mode);
});

test.each(["3.4.4", "5.0.0"])("Podman %s is refused when it runs as root", async (version) => {
  await expect(networkFor(ownName().name, await podman(version, false))).rejects.toMatchObject({
    reason: "no_isolation",
    message: expect.stringContaining("rootless"),
  });
});
