import { equal, ok } from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { type EnvHandle, type ExecutionEnv, unwrap } from "@execenv/core";
import type { Benchmark } from "../benchmark.ts";
import { compare, LONG_CALLS, type Trial, trial } from "../compare.ts";
import { type Client, type Exec, outputOf, runText } from "../lanes/client.ts";
import { checkEcho, ECHO } from "./echo.ts";

type Files = Pick<Client, "read" | "write">;

/** A kind of sandbox, made by us and by its SDK from the same image. */
export interface SandboxKind {
  /** What the rows' names start with. */
  lane: string;
  /** What the rows call the peer's calls. */
  calls: { exec: string; create: string };
  createEnv(): ExecutionEnv;
  /** The SDK's way into the sandbox of a connected env. */
  execIn(handle: EnvHandle): Exec;
  /** Its calls for files, if it has any. */
  files?: { name: string; in(handle: EnvHandle): Files };
  /** Creates a sandbox with the SDK alone, and resolves when it can run a command. */
  createBare(): Promise<{ exec: Exec; remove(): Promise<unknown> }>;
}

const PATH = "/workspace/file";
const LARGE = 64 * 2 ** 20;

/** The rows that every adapter with sandboxes of its own is held to. */
export function sandboxBenchmarks(kind: SandboxKind): { transfers: Benchmark[]; creation: Benchmark } {
  const byCat = (handle: EnvHandle): Files => ({
    read: (path) => outputOf(kind.execIn(handle), ["cat", path]),
    write: (path, content) => outputOf(kind.execIn(handle), ["sh", "-c", `cat >${path}`], content),
  });
  const peers = [{ name: `cat, by ${kind.calls.exec}`, in: byCat }, ...(kind.files ? [kind.files] : [])];
  const transfers = peers.flatMap((peer, index) =>
    Object.entries({ up: uploads, down: downloads }).map(
      ([direction, trials]): Benchmark => ({
        name: `${kind.lane}: 64 MiB ${direction}${index > 0 ? ", against file calls" : ""}`,
        peer: peer.name,
        figure: "speed",
        target: { atLeast: 0.9, unit: "×" },
        async measure(rig) {
          const env = await rig.connected(kind.createEnv());
          return compare(...(await trials(env, peer.in(unwrap(await env.connect())), randomBytes(LARGE))), LONG_CALLS);
        },
      }),
    ),
  );
  return { transfers, creation: creation(kind) };
}

type Trials = [ours: Trial, peer: Trial];

async function downloads(env: ExecutionEnv, peer: Files, content: Buffer): Promise<Trials> {
  unwrap(await env.writeFile(PATH, content));
  const check = (bytes: Uint8Array) => ok(content.equals(bytes), "What was read differs from the file.");
  return [trial(async () => unwrap(await env.readBinaryFile(PATH)), check), trial(() => peer.read(PATH), check)];
}

async function uploads(env: ExecutionEnv, peer: Files, content: Buffer): Promise<Trials> {
  const digest = createHash("md5").update(content).digest("hex");
  const checkAndRemove = async () => {
    equal(unwrap(await env.exec(`md5sum <${PATH} && rm -f ${PATH}`)).stdout, `${digest}  -\n`);
  };
  return [
    trial(async () => unwrap(await env.writeFile(PATH, content)), checkAndRemove),
    trial(() => peer.write(PATH, content), checkAndRemove),
  ];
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
    return { run: runText(sandbox.exec, ECHO), remove: () => sandbox.remove() };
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
