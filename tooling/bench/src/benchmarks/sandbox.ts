import { equal, ok } from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { type EnvHandle, type ExecutionEnv, unwrap } from "@execenv/core";
import type { Benchmark } from "../benchmark.ts";
import { compare, DELAYED_CALLS, LONG_CALLS, type Schedule, type Trial, trial } from "../compare.ts";
import { checkEcho, ECHO, echoTrial } from "./echo.ts";

/** One sandbox, through the SDK's own calls. */
export interface Peer {
  /** One plain exec. With `stdin`, it sends those bytes and then the end of input. */
  exec(argv: string[], stdin?: Buffer): Promise<{ exitCode: unknown; stdout: Buffer; stderr: Buffer }>;
  /** The SDK's calls for a small file, if it has any. By default, `cat` through an exec. */
  read?(path: string): Promise<Buffer>;
  write?(path: string, content: Buffer): Promise<unknown>;
}

/** A kind of sandbox, made by us and by its SDK from the same image. */
export interface SandboxKind {
  /** What the rows' names start with. */
  lane: string;
  /** What the rows call the peer's calls. */
  calls: { exec: string; read: string; write: string; create: string };
  createEnv(): ExecutionEnv;
  /** The SDK's way into the sandbox of a connected env. */
  peerOf(handle: EnvHandle): Peer;
  /** Creates a sandbox with the SDK alone, and resolves when it can run a command. */
  createBare(): Promise<{ peer: Peer; remove(): Promise<unknown> }>;
}

const PATH = "/workspace/file";
const SMALL = 4 * 2 ** 10;
const LARGE = 64 * 2 ** 20;

/** The rows that every adapter with sandboxes of its own is held to. */
export function sandboxBenchmarks(kind: SandboxKind): Benchmark[] {
  const { lane, calls } = kind;
  const row = (name: string, peer: string, atLeast: number, schedule: Schedule, trials: Trials): Benchmark => ({
    name: `${lane}: ${name}`,
    peer,
    figure: "speed",
    target: { atLeast, unit: "×" },
    async measure(rig) {
      const env = await rig.connected(kind.createEnv());
      return compare(...(await trials(env, kind.peerOf(unwrap(await env.connect())))), schedule);
    },
  });
  const byCat = `cat, by ${calls.exec}`;
  return [
    row("exec", calls.exec, 10, DELAYED_CALLS, async (env, peer) => [
      echoTrial(env),
      trial(() => echo(peer), checkEcho),
    ]),
    row("4 KiB read", calls.read, 15, DELAYED_CALLS, reads(SMALL)),
    row("4 KiB write", calls.write, 7, DELAYED_CALLS, writes(SMALL)),
    row("64 MiB up", byCat, 0.9, LONG_CALLS, writes(LARGE)),
    row("64 MiB down", byCat, 0.9, LONG_CALLS, reads(LARGE)),
    creation(kind),
  ];
}

type Trials = (env: ExecutionEnv, peer: Peer) => Promise<[ours: Trial, peer: Trial]>;

function reads(size: number): Trials {
  return async (env, peer) => {
    const content = randomBytes(size);
    unwrap(await env.writeFile(PATH, content));
    const check = (bytes: Uint8Array) => ok(content.equals(bytes), "What was read differs from the file.");
    const read = () => (size === SMALL && peer.read ? peer.read(PATH) : outputOf(peer, ["cat", PATH]));
    return [trial(async () => unwrap(await env.readBinaryFile(PATH)), check), trial(read, check)];
  };
}

function writes(size: number): Trials {
  return async (env, peer) => {
    const content = randomBytes(size);
    const digest = createHash("md5").update(content).digest("hex");
    const checkAndRemove = async () => {
      equal(unwrap(await env.exec(`md5sum <${PATH} && rm -f ${PATH}`)).stdout, `${digest}  -\n`);
    };
    const write = () =>
      size === SMALL && peer.write ? peer.write(PATH, content) : outputOf(peer, ["sh", "-c", `cat >${PATH}`], content);
    return [
      trial(async () => unwrap(await env.writeFile(PATH, content)), checkAndRemove),
      trial(write, checkAndRemove),
    ];
  };
}

function creation(kind: SandboxKind): Benchmark {
  const untilFirstCommand = (start: () => Promise<{ run: Promise<Echoed>; remove(): Promise<unknown> }>): Trial =>
    trial(
      async () => {
        const sandbox = await start();
        await Promise.allSettled([sandbox.run]);
        return sandbox;
      },
      async (sandbox) => {
        await sandbox.remove();
        checkEcho(await sandbox.run);
      },
    );
  const ours = untilFirstCommand(async () => {
    const env = kind.createEnv();
    return { run: env.exec(ECHO).then(unwrap), remove: () => env.destroy() };
  });
  const bare = untilFirstCommand(async () => {
    const sandbox = await kind.createBare();
    return { run: echo(sandbox.peer), remove: () => sandbox.remove() };
  });
  return {
    name: `${kind.lane}: create to first command`,
    peer: kind.calls.create,
    figure: "time",
    target: { atMost: 1.3, unit: "×" },
    measure: () => compare(ours, bare, LONG_CALLS),
  };
}

type Echoed = Parameters<typeof checkEcho>[0];

async function echo(peer: Peer): Promise<Echoed> {
  const { exitCode, stdout, stderr } = await peer.exec(["sh", "-c", ECHO]);
  return { exitCode, stdout: stdout.toString(), stderr: stderr.toString() };
}

async function outputOf(peer: Peer, argv: string[], stdin?: Buffer): Promise<Buffer> {
  const { exitCode, stdout, stderr } = await peer.exec(argv, stdin);
  equal(exitCode, 0, stderr.toString());
  return stdout;
}
