import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { createDeviceEnv, createHub, enrollDevice, remoteHub, runExecutor } from "@execenv/device";
import { onTestFinished, vi } from "vitest";

export const SOON = { timeout: 20_000, interval: 20 };
export const TOKENS = { admin: "token-of-the-admin", service: "token-of-a-service", ofTeamA: "token-of-team-a-only" };
const CLIENTS = [
  { name: "admin", token: TOKENS.admin, admin: true },
  { name: "service", token: TOKENS.service },
  { name: "team-a's", token: TOKENS.ofTeamA, owner: "team-a" },
];

export function scratch() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "execenv-device-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Listens on a free loopback port, and returns the port. */
export async function listen(server) {
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

function recordingLogger() {
  const lines = [];
  const log = (line) => void lines.push(line);
  return { lines, logger: { info: log, warn: log, error: log } };
}

/** Starts a hub on a loopback port. Everything that it creates is cleaned up, in reverse order, when the test ends. */
export async function startHub(options = {}, serverOptions = {}) {
  const folder = scratch();
  const store = join(folder, "hub");
  const { lines: log, logger } = recordingLogger();
  const hub = createHub({ store, clients: CLIENTS, logger, ...options });
  const server = createServer(serverOptions, (_request, response) => response.end("the server's own"));
  const port = await listen(server);
  hub.attach(server);
  onTestFinished(() => hub.close());
  const urlVia = (via) => `http://127.0.0.1:${via}/execenv`;
  const url = urlVia(port);
  let made = 0;

  async function enroll({ owner = "team-a", ...more } = {}) {
    const [workspaceRoot, stateDir] = ["root", "state"].map((name) => join(folder, `${name}-${made}`));
    made++;
    mkdirSync(workspaceRoot);
    const { code } = unwrap(await hub.invite({ owner }));
    const device = unwrap(await enrollDevice({ hub: url, code, workspaceRoot, stateDir, ...more }));
    return { ...device, stateDir };
  }

  const statusOf = async (id) => unwrap(await hub.listDevices()).devices.find((each) => each.id === id)?.status;
  const awaitStatus = (id, status) => vi.waitUntil(async () => (await statusOf(id)) === status, SOON);

  async function online({ executor: executorOptions, ...enrolment } = {}) {
    const device = await enroll(enrolment);
    const executor = startExecutor(device, executorOptions);
    await executor.connected();
    return { ...device, executor };
  }

  /** An env that reaches the hub by its URL, unless `envOptions` says otherwise. */
  function env(envOptions) {
    const access = typeof envOptions.hub === "object" ? {} : { hub: url, token: TOKENS.service };
    const made = createDeviceEnv({ ...access, ...envOptions });
    onTestFinished(() => made.destroy());
    return made;
  }

  const as = (token) => remoteHub({ hub: url, token });
  return { hub, server, port, url, urlVia, folder, store, log, enroll, online, env, as, statusOf, awaitStatus };
}

export function startExecutor({ stateDir }, options = {}) {
  const stopping = new AbortController();
  const commands = [];
  const { lines: log, logger } = recordingLogger();
  const onCommand = (notice) => void commands.push(notice);
  const stopped = runExecutor({ stateDir, onCommand, logger, abortSignal: stopping.signal, ...options });
  const stop = () => (stopping.abort(), stopped);
  onTestFinished(stop);
  const connected = (times = 1) =>
    vi.waitUntil(() => log.filter((line) => line.startsWith("Connected")).length >= times, SOON);
  return { stopped, stop, commands, log, connected };
}

/** Starts a long-running command, and returns its pid and the promise of its result. */
export async function linger(env, first = ":") {
  const onStdout = vi.fn();
  const running = env.exec(`${first}; echo $$; exec sleep 60`, { onStdout });
  return { pid: Number(await vi.waitUntil(() => onStdout.mock.lastCall, SOON)), running };
}

/** Checks for a file descriptor, so that a zombie, which has none, counts as dead. */
export function isAlive(pid) {
  return existsSync(`/proc/${pid}/fd/0`);
}
