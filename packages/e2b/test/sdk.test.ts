import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { Api } from "../src/cloud/api.ts";
import { Envd } from "../src/envd/envd.ts";
import { AGENT, accessTo, at, describeOnLab, foreignSandbox, gatewayFor, sandbox, sdkOptions } from "./fixtures.ts";

const BYTES = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const SIZE = { cols: 80, rows: 24 };
const IN_TERMINAL = ["sh", "-c", "stty raw -echo; printf .; head -c 256; stty size"];
/** What an HTTP client adds by itself. */
const INCIDENTAL = /^(host|connection|content-length|transfer-encoding|accept.*|sec-fetch-mode)$/;

/** Takes the gateway's requests, without what says nothing: the order of keys and the process's id. */
function wireOf(gateway) {
  return gateway.requests.splice(0).map(({ method, path, call, headers, body }) => ({
    method,
    path,
    headers: Object.fromEntries(Object.entries(headers).filter(([name]) => !INCIDENTAL.test(name))),
    frame: call === "Start" ? body.subarray(0, 5) : undefined,
    body: JSON.parse(body.subarray(call === "Start" ? 5 : 0), (key, value) => (key === "pid" ? typeof value : value)),
  }));
}

/** The same steps by either client: echo every byte through `cat`, end one process in each way, and use a terminal. */
async function exercise(client) {
  const { start, send, closeStdin, signal, list } = client;
  const echo = await start();
  await send(echo.pid, BYTES);
  const listed = (await list()).map(({ pid, tag }) => [pid === echo.pid, tag]);
  await closeStdin(echo.pid);
  const ends = [await echo.rest()];
  for (const name of ["TERM", "KILL"]) {
    const victim = await start();
    await signal(victim.pid, name);
    ends.push(await victim.rest());
  }
  return { listed, ends, terminal: await exerciseTerminal(client) };
}

/** Types every byte into a terminal, after a resize, and reads them back with the size. */
async function exerciseTerminal({ startTerminal, type, resize }) {
  const terminal = await startTerminal();
  await terminal.next();
  await resize(terminal.pid, { cols: 100, rows: 30 });
  await type(terminal.pid, BYTES);
  return terminal.rest();
}

async function started(stream, plain) {
  const events = stream[Symbol.asyncIterator]();
  const { start } = plain((await events.next()).value);
  async function rest() {
    const seen = { stdout: Buffer.alloc(0) };
    for (let next = await events.next(); !next.done; next = await events.next()) {
      const { stdout, end } = plain(next.value);
      if (stdout) seen.stdout = Buffer.concat([seen.stdout, stdout]);
      if (end) seen.end = { exitCode: end.exitCode ?? 0, exited: end.exited ?? false };
    }
    return seen;
  }
  return { pid: start.pid, next: () => events.next(), rest };
}

function bySdk({ commands, pty }) {
  // Protected, and the SDK's only way to a process without bash, with a tag, or to TERM. The adapter does not use it.
  const { rpc } = commands;
  const request = { process: { cmd: "cat", args: ["-u"] }, tag: "ours", stdin: true };
  const inTerminal = { ...request, process: { cmd: "sh", args: IN_TERMINAL.slice(1) }, pty: { size: SIZE } };
  const plain = ({ event: { event } }) => ({ [event.case]: event.value, stdout: event.value.output?.value });
  return {
    start: () => started(rpc.start(request, { headers: { "Keepalive-Ping-Interval": "7" } }), plain),
    send: (pid, bytes) => commands.sendStdin(pid, bytes),
    closeStdin: (pid) => commands.closeStdin(pid),
    signal: (value, name) =>
      rpc.sendSignal({ process: { selector: { case: "pid", value } }, signal: { TERM: 15, KILL: 9 }[name] }),
    list: () => commands.list(),
    startTerminal: () => started(rpc.start(inTerminal, { headers: { "Keepalive-Ping-Interval": "7" } }), plain),
    type: (pid, bytes) => pty.sendInput(pid, bytes),
    resize: (pid, size) => pty.resize(pid, size),
  };
}

function byUs(envd) {
  const { signal } = new AbortController();
  const startRequest = { argv: ["cat", "-u"], tag: "ours", keepAliveSeconds: 7 };
  const plain = ({ data, ...event }) => ({ ...event, stdout: data && Buffer.from(data.stdout ?? data.pty, "base64") });
  return {
    start: () => started(envd.start(startRequest, signal), plain),
    send: (pid, bytes) => envd.sendInput(pid, bytes, signal),
    closeStdin: (pid) => envd.closeStdin(pid, signal),
    signal: (pid, name) => envd.sendSignal(pid, name, signal),
    list: () => envd.list(signal),
    startTerminal: () => started(envd.start({ ...startRequest, argv: IN_TERMINAL, pty: SIZE }, signal), plain),
    type: (pid, bytes) => envd.sendInput(pid, bytes, signal, true),
    resize: (pid, size) => envd.resize(pid, size, signal),
  };
}

describeOnLab("beside the SDK", () => {
  test("the SDK is the oldest of our range, unless the run asks for the newest", async (context) => {
    const gateway = await gatewayFor(context);
    await sandbox(context, { ...at(gateway), sandboxId: "absent" }).env.connect();
    await Sandbox.kill("absent", { ...sdkOptions(), ...at(gateway) });
    expect(gateway.requests.map(({ headers }) => headers["user-agent"])).toEqual([AGENT, AGENT]);
  });

  test("our requests to envd are the SDK's own, and we read the same from its answers", async (context) => {
    const [gateway, { sandboxId }] = [await gatewayFor(context), await foreignSandbox(context)];
    const sdk = await Sandbox.connect(sandboxId, { ...sdkOptions(), sandboxUrl: gateway.url });
    const theirs = { outcome: await exercise(bySdk(sdk)), wire: wireOf(gateway) };
    const api = new Api({ ...accessTo(), domain: "none.invalid", sandboxUrl: gateway.url });
    const reached = await api.connect(sandboxId, 60, {});
    const envd = new Envd(reached, api.envdRoute(reached), 45_000);
    context.onTestFinished(() => envd.close());
    expect({ outcome: await exercise(byUs(envd)), wire: wireOf(gateway) }).toEqual(theirs);
    expect(theirs.outcome.ends[0]).toEqual({ stdout: BYTES, end: { exitCode: 0, exited: true } });
    expect(theirs.outcome.terminal.stdout).toEqual(Buffer.concat([BYTES, Buffer.from("30 100\n")]));
  });
});
