import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync } from "node:fs";
import { createInterface } from "node:readline";
import { text as textOf } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";

const PROGRAM = `
  import { readFileSync } from "node:fs";
  import { serveMcp } from "@execenv/agent/mcp";
  const tool = (name, answer) => ({
    name,
    description: name,
    inputSchema: { type: "object", properties: {}, required: [], additionalProperties: false },
    readOnly: true,
    execute: async (input) => ({ text: String(await answer(input)), isError: false }),
  });
  const tools = [
    tool("length", ({ text }) => text.length),
    tool("repeat", ({ count }) => "x".repeat(count)),
    tool("peak", () => /VmHWM:\\s*(\\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1] * 1024),
    tool("never", () => new Promise(() => {})),
  ];
  await serveMcp(tools, { name: "test", version: "1" });`;
const SERVER = {
  command: process.execPath,
  args: ["--input-type=module", "--eval", PROGRAM],
  cwd: import.meta.dirname,
};

const request = (id, method, params) => JSON.stringify({ jsonrpc: "2.0", id, method, params });
const clientInfo = { name: "test", version: "1" };
const INITIALIZE = request(0, "initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });

function startServer(stdout = "pipe") {
  const child = spawn(SERVER.command, SERVER.args, { cwd: SERVER.cwd, stdio: ["pipe", stdout, "pipe"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  child.stdin.on("error", () => {});
  return child;
}

/** A server that has been initialised. `ask` sends a line, and gives the next reply. */
async function connectByHand() {
  const child = startServer();
  const replies = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const ask = async (line) => {
    child.stdin.write(`${line}\n`);
    return JSON.parse((await replies.next()).value ?? '"the server has ended"');
  };
  await ask(INITIALIZE);
  return { child, ask };
}

async function connectClient() {
  const client = new Client(clientInfo);
  await client.connect(new StdioClientTransport(SERVER));
  onTestFinished(() => client.close());
  return async (name, input) => (await client.callTool({ name, arguments: input })).content[0].text;
}

test("the official client's message of 140 MB gets an error that states the limit, and the server serves on", async () => {
  const call = await connectClient();
  await expect(call("length", { text: "x".repeat(140e6) })).rejects.toThrow("the limit is 128 MiB");
  expect(await call("length", { text: '"é\n'.repeat(2e6) })).toBe("6000000");
});

test("a line past the limit is not kept, and an id in its content is not taken for its own", async () => {
  const { child, ask } = await connectByHand();
  const peak = async () => Number((await ask(request(1, "tools/call", { name: "peak" }))).result.content[0].text);
  const before = await peak();
  const piece = Buffer.alloc(1e6, "x");
  child.stdin.write('{"id" : "é\\",1","method":"tools/call","params":{"id":7,"text":"\\\\\\"},\\"id\\":8,');
  for (let count = 0; count < 400; count++) if (!child.stdin.write(piece)) await once(child.stdin, "drain");
  expect(await ask('"},"jsonrpc":"2.0"}')).toMatchObject({ id: 'é",1', error: { code: -32600 } });
  expect((await peak()) - before).toBeLessThan(280e6);
});

test("each line that cannot be served gets an error, with its request's id if that can be read", async () => {
  const { ask } = await connectByHand();
  const start = '{"jsonrpc":"2.0","id":5,"method":"ping","params":{"a":';
  for (const [line, id, code, words] of [
    ["hunter2", undefined, -32700, "not JSON"],
    [`${start}"hunter2`, 5, -32700, "not JSON"],
    ['{"id":5,"method":"ping"}', 5, -32600, "JSON-RPC 2.0"],
    ['{"id":5,"result":{}}', undefined, -32600, "JSON-RPC 2.0"],
    [`[${request(5, "ping")}]`, undefined, -32600, "not one JSON-RPC"],
    [`${start}${"[".repeat(1000)}${"]".repeat(1000)}}}`, 5, -32600, "more than 100 deep"],
    [`${start}[${"{},".repeat(1e6)}{}]}}`, 5, -32600, "more than 1000000 values"],
  ]) {
    const reply = await ask(line);
    expect(reply).toEqual({ jsonrpc: "2.0", id, error: { code, message: expect.stringContaining(words) } });
    expect(reply.error.message).not.toContain("hunter2");
  }
  expect(await ask(`\r\n\ufeff${request(6, "ping")}\r`)).toEqual({ jsonrpc: "2.0", id: 6, result: {} });
});

test("a reply that would disconnect the official client is replaced by an error", async () => {
  const call = await connectClient();
  await expect(call("repeat", { count: 11e6 })).rejects.toThrow("the limit is 10000000");
  expect((await call("repeat", { count: 9.9e6 })).length).toBe(9.9e6);
});

test("when the input ends, every request has had a reply, also one on a last line without its end", async () => {
  const child = startServer();
  child.stdin.end([INITIALIZE, request(1, "tools/call", { name: "never" }), request(2, "ping")].join("\n"));
  const replies = (await textOf(child.stdout)).trim().split("\n");
  expect(replies.map((line) => JSON.parse(line)).sort((left, right) => left.id - right.id)).toMatchObject([
    { id: 0, result: { serverInfo: clientInfo } },
    { id: 1, error: { message: expect.stringContaining("Keep stdin open") } },
    { id: 2, result: {} },
  ]);
});

test.skipIf(!existsSync("/dev/full"))("a server that cannot write its replies fails, and says why", async () => {
  const full = openSync("/dev/full", "w");
  const child = startServer(full);
  closeSync(full);
  child.stdin.write(`${INITIALIZE}\n`);
  const [stderr, [code]] = await Promise.all([textOf(child.stderr), once(child, "exit")]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("cannot write to stdout: ENOSPC")]);
});

test("a server whose client has stopped reading ends without an error", async () => {
  const child = startServer();
  child.stdout.destroy();
  child.stdin.write(`${INITIALIZE}\n`);
  expect((await once(child, "exit"))[0]).toBe(0);
});
