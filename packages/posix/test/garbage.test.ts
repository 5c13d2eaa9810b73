import { spawn } from "node:child_process";
import { Readable } from "node:stream";
import { EnvError, unwrap } from "@execenv/core";
import { createPosixEnv } from "@execenv/posix";
import { expect, test } from "vitest";

const BLOCK = 64 * 1024;
const GARBAGE = {
  "random bytes": () => Buffer.from(Array.from({ length: BLOCK }, (_, at) => (at * 2_654_435_761) >>> 24)),
  NULs: () => Buffer.alloc(BLOCK),
  "line ends": () => Buffer.alloc(BLOCK, "\n"),
};

/** An env on this machine's shell, whose channels can be switched to send endless garbage instead of replies. */
function onLyingTarget(context, garbage, stream) {
  const state = { isLying: false, sent: 0 };
  async function open([program, ...args]) {
    const child = spawn(program, args);
    const close = () => [child.stdin, child.stdout, child.stderr].forEach((pipe) => pipe.destroy());
    const [stdout, stderr] = ["stdout", "stderr"].map(() => new Readable({ read() {} }));
    const streams = { stdout, stderr };
    // Once connected, only a shell that gets a request lies. Another shell may still have output on its way, and its
    // garbage would count against the call.
    let gotRequest = false;
    const write = child.stdin.write.bind(child.stdin);
    child.stdin.write = (chunk, ...rest) => {
      gotRequest ||= state.isLying && /^[\da-f]{24} /.test(chunk.toString("latin1"));
      return write(chunk, ...rest);
    };
    for (const name of ["stdout", "stderr"]) {
      child[name]
        .on("data", (chunk) => {
          marker ??= /\xff[\da-f]{24}/.exec(chunk.toString("latin1"))?.[0];
          if (isLiar) return;
          if (state.isLying && (gotRequest || !env.target)) lie(garbage(marker));
          else streams[name].push(chunk);
        })
        .on("end", () => isLiar || streams[name].push(null));
    }
    let isLiar = false;
    let marker;
    function lie(block) {
      isLiar = true;
      streams[stream]._read = () =>
        void setImmediate(() => ((state.sent += block.length), streams[stream].push(block)));
      streams[stream]._read();
    }
    const exited = new Promise((resolve) => child.on("exit", (code) => resolve(code ?? undefined)));
    return { stdin: child.stdin, stdout, stderr, exited, close: () => (close(), stdout.destroy(), stderr.destroy()) };
  }
  const provision = async () => ({
    transport: { open },
    handle: { version: 1, kind: "liar" },
    release: async () => {},
  });
  const env = createPosixEnv({ kind: "liar", provision });
  context.onTestFinished(() => ((state.isLying = false), env.destroy()));
  return { env, state };
}

/** `exec` is not listed: endless output is valid for a command, and its timeout and `maxOutputBytes` limit it. */
const CALLS = {
  connect: (env) => env.connect(),
  fileInfo: (env) => env.fileInfo("/"),
  listDir: (env) => env.listDir("/"),
  readLink: (env) => env.readLink("/proc/self"),
  readTextFile: (env) => env.readTextFile("/proc/version"),
};

const CASES = Object.keys(CALLS).flatMap((call) =>
  Object.keys(GARBAGE).flatMap((kind) => ["stdout", "stderr"].map((stream) => [call, kind, stream])),
);

test.for(CASES)("%s fails if the target answers with %s on %s without end", async ([call, kind, stream], context) => {
  const { env, state } = onLyingTarget(context, GARBAGE[kind], stream);
  if (call !== "connect") unwrap(await env.exec("true"));
  state.isLying = true;
  const { error } = await CALLS[call](env);
  expect(error).toBeInstanceOf(EnvError);
  // A cancelled listing's output is still read and discarded for a moment, to keep the shell if the reply ends soon.
  if (call !== "listDir") expect(state.sent).toBeLessThan(64 * 2 ** 20);
});

// The pid 99999999 is above Linux's maximum, so no real process can be signalled.
test.for([
  ["fileInfo", "unknown"],
  ["fileInfo", "received"],
  ["writeFile", "received"],
  ["exec", "unknown"],
  ["exec", "stdin_written"],
  ["exec", "flush"],
  ["exec", "started 99999999"],
  ["exec", "exit 0"],
  ["exec", "end"],
])("%s fails if the target sends the record %j without end", async ([call, words], context) => {
  const records = (marker) => Buffer.from(`${marker} ${words}\n`.repeat(100), "latin1");
  const { env, state } = onLyingTarget(context, records, "stdout");
  unwrap(await env.exec("true"));
  state.isLying = true;
  const argument = { "writeFile received": Buffer.alloc(2 ** 21), "exec flush": { stdin: "x" } }[`${call} ${words}`];
  const { error } = await env[call]("/", argument);
  expect(error).toBeInstanceOf(EnvError);
  expect(state.sent).toBeLessThan(2 ** 20);
});
