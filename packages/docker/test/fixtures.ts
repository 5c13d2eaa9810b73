import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { unwrap } from "@execenv/core";
import { IMAGES, labDocker, unavailable } from "@execenv/lab";
import Docker from "dockerode";
import { beforeEach, onTestFinished, vi } from "vitest";
import { createDockerEnv } from "../src/index.ts";

let owner;

/** Gives each test an empty home and a daemon that is not there, so that nothing of the machine's user is reached. */
export function isolateEachTest({ needsDaemon = true } = {}) {
  beforeEach((context) => {
    const reason = needsDaemon && unavailable("own-docker");
    if (reason) context.skip(reason);
    const home = mkdtempSync(join(tmpdir(), "execenv-docker-"));
    for (const name of Object.keys(process.env)) if (name.startsWith("DOCKER_")) vi.stubEnv(name, undefined);
    vi.stubEnv("HOME", home);
    vi.stubEnv("DOCKER_HOST", `unix://${home}/none.sock`);
    vi.stubEnv("PATH", `${home}/bin:${process.env.PATH}`);
    owner = randomUUID();
    onTestFinished(async () => {
      if (needsDaemon)
        for (const id of await leftovers()) await sdk().getContainer(id).remove({ force: true, v: true });
      vi.unstubAllEnvs();
      rmSync(home, { recursive: true });
    });
  });
}

export function inHome(path = "") {
  return join(process.env.HOME, path);
}

export function write(path, content, mode = 0o600) {
  mkdirSync(dirname(inHome(path)), { recursive: true });
  writeFileSync(inHome(path), typeof content === "string" ? content : JSON.stringify(content), { mode });
  return inHome(path);
}

/** Stores a context as `docker context create` does. */
export function writeContext(name, endpoint, tlsFiles = {}) {
  const id = createHash("sha256").update(name).digest("hex");
  write(`.docker/contexts/meta/${id}/meta.json`, { Name: name, Metadata: {}, Endpoints: { docker: endpoint } });
  for (const [file, content] of Object.entries(tlsFiles)) write(`.docker/contexts/tls/${id}/docker/${file}`, content);
}

export const socketPath = () => labDocker().dockerHost.slice("unix://".length);
export const sdk = () => new Docker({ socketPath: socketPath() });
export const testLabels = () => ({ "execenv.owner": owner });

/** The ids of this test's containers. */
export async function leftovers() {
  const containers = await sdk().listContainers({ all: true, filters: { label: [`execenv.owner=${owner}`] } });
  return containers.map(({ Id }) => Id);
}

/** An env on the lab's daemon, by default in a new BusyBox container without a network, which starts sooner. */
export function envWith(options = {}) {
  const created = options.container ? {} : { image: IMAGES.busybox, network: "none" };
  const labels = options.container ? undefined : { ...testLabels(), ...options.labels };
  const env = createDockerEnv({ dockerHost: labDocker().dockerHost, ...created, ...options, labels });
  onTestFinished(() => env.destroy());
  return env;
}

export async function containerOf(env) {
  return sdk().getContainer(unwrap(await env.connect()).id);
}

/** A container that is not an env's. */
export async function startContainer(settings = {}) {
  const defaults = { Image: IMAGES.busybox, Entrypoint: ["sleep", "600"], HostConfig: { NetworkMode: "none" } };
  const container = await sdk().createContainer({ ...defaults, Labels: testLabels(), ...settings });
  await container.start();
  return container;
}

/** The output of a command that must succeed. */
export async function outputOf(env, command) {
  const { exitCode, stdout, stderr } = unwrap(await env.exec(command));
  if (exitCode !== 0) throw new Error(`Exit ${exitCode}: ${stderr}`);
  return stdout.trim();
}

export async function errorOf(call) {
  const result = await call;
  if (result.ok) throw new Error("The call worked, and should not have.");
  return result.error;
}

export function recordingLogger() {
  const lines = [];
  const log = (line) => lines.push(line);
  return { lines, debug: log, info: log, warn: log, error: log };
}

/** Lets a server listen on loopback until the test ends, and gives its port. */
export async function listen(server) {
  await once(server.listen({ host: "127.0.0.1", port: 0 }), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

/** Joins a connection to the lab's daemon. `onSent` sees what the client sends, once it has been passed on. */
export function relayToDaemon(onSent = () => {}) {
  return (client) => {
    const daemon = connect({ path: socketPath(), allowHalfOpen: true });
    client.on("error", () => daemon.destroy()).on("close", () => daemon.end());
    daemon.on("error", () => client.destroy());
    client.pipe(daemon).pipe(client);
    client.on("data", (chunk) => onSent(chunk.toString("latin1"), client));
  };
}

/** A loopback port that leads to the lab's daemon. */
export function daemonPort(onSent) {
  return listen(createServer({ noDelay: true, allowHalfOpen: true }, relayToDaemon(onSent)));
}
