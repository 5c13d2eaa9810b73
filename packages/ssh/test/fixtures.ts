import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { startProxy, startSshd, unavailable } from "@execenv/lab";
import { afterAll, beforeEach, onTestFinished, vi } from "vitest";
import { provisionSsh } from "../src/provision.ts";

export const never = new AbortController().signal;

/** Gives each test an empty home and no agent, so that nothing of the machine's user is read. */
export function isolateEachTest({ needsServer = true } = {}) {
  beforeEach((context) => {
    const reason = needsServer && unavailable("sshd");
    if (reason) context.skip(reason);
    const home = mkdtempSync(join(tmpdir(), "execenv-ssh-"));
    vi.stubEnv("HOME", home);
    vi.stubEnv("SSH_AUTH_SOCK", undefined);
    vi.stubEnv("SHELL", "/bin/sh");
    onTestFinished(() => {
      vi.unstubAllEnvs();
      rmSync(home, { recursive: true });
    });
  });
}

export function inHome(path = "") {
  return join(process.env.HOME, path);
}

export function write(path, ...lines) {
  mkdirSync(dirname(inHome(path)), { recursive: true });
  writeFileSync(inHome(path), `${lines.join("\n")}\n`, { mode: 0o600 });
  return inHome(path);
}

export async function serverForTest(options) {
  const server = await startSshd(options);
  onTestFinished(() => server.stop());
  return server;
}

/** A server for a whole file, started by the first test that asks for it. */
export function sharedServer(options) {
  let starting;
  afterAll(async () => (await starting)?.stop());
  return () => (starting ??= startSshd(options));
}

/** Options that reach `server` without any configuration. */
export function direct({ host, port, username, privateKey, knownHostsFile }, overrides) {
  return { host, port, username, privateKey, knownHostsFile, configFile: false, ...overrides };
}

/** A proxy before `server`, and options that go through it. */
export async function behindProxy(server, overrides) {
  const proxy = await startProxy({ port: server.port });
  onTestFinished(() => proxy.stop());
  const hostKeyFingerprint = server.hostKeys[0].fingerprint;
  return { proxy, options: direct(server, { port: proxy.port, hostKeyFingerprint, ...overrides }) };
}

export function recordingLogger() {
  const lines = [];
  const log = (line) => lines.push(line);
  return { lines, debug: log, info: log, warn: log, error: log };
}

/** The transport and handle, without the engine on top. */
export async function provision(options, { abortSignal = never, logger = recordingLogger() } = {}) {
  const provisioned = await provisionSsh(options, { abortSignal, logger });
  onTestFinished(() => provisioned.release());
  return provisioned;
}

export async function outputOf(transport, argv) {
  const channel = await transport.open(argv);
  return text(channel.stdout);
}

/** Logs in, and gives the name of the user on the server. */
export async function whoAmI(options, context) {
  const { transport } = await provision(options, context);
  return (await outputOf(transport, ["id", "-un"])).trim();
}

export function failureOf(options, context) {
  return provision(options, context).then(
    () => Promise.reject(new Error("The login worked, and should not have.")),
    (error) => error,
  );
}

export function makeKey(path, { type = "ed25519", passphrase = "", format = [] } = {}) {
  const file = inHome(path);
  mkdirSync(dirname(file), { recursive: true });
  const size = type === "rsa" ? ["-b", "2048"] : [];
  execFileSync("ssh-keygen", [
    "-q",
    "-t",
    type,
    ...size,
    ...format,
    "-a",
    "1",
    "-N",
    passphrase,
    "-C",
    path,
    "-f",
    file,
  ]);
  return { file, text: readFileSync(file, "utf8"), publicKey: readFileSync(`${file}.pub`, "utf8").trim() };
}

/** A private agent that holds the given key files, in that order. */
export async function startAgent(files, flags = []) {
  const socket = inHome("agent");
  const env = { PATH: process.env.PATH, SSH_AUTH_SOCK: socket };
  const agent = spawn("ssh-agent", ["-D", "-a", socket], { env, stdio: ["ignore", "pipe", "ignore"] });
  onTestFinished(() => void agent.kill());
  await once(agent.stdout, "data");
  execFileSync("ssh-add", ["-q", ...flags, ...files], { env });
  return socket;
}

/** Lets a server listen until the test ends, and gives its port. */
export async function listen(server, address = { host: "127.0.0.1", port: 0 }) {
  await once(server.listen(address), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}
