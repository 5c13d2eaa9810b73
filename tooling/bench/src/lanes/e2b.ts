import { deepEqual, equal } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { type ExecutionEnv, unwrap } from "@execenv/core";
import { createE2bEnv } from "@execenv/e2b";
import { startE2b } from "@execenv/lab";
import { Sandbox } from "e2b";
import type { Benchmark } from "../benchmark.ts";
import { ask } from "../child.ts";
import { compare, DELAYED_CALLS, type Trial, trial } from "../compare.ts";
import type { DelayedPorts } from "../processes/delay.ts";
import { DELAY_MS, type Rig } from "../rig.ts";
import { checkEcho, ECHO, echoTrial } from "./echo.ts";

const PATH = "/home/user/file";
const CONTENT = randomBytes(4096);
const NOTE =
  "E2B is the lab's stand-in. The SDK's file calls start no process, and its write is not atomic. " +
  "Its connections are warm here; after 4 s of rest it opens a new one.";

interface Call {
  sdkName: string;
  ours(env: ExecutionEnv): Trial;
  bySdk(sandbox: Sandbox, env: ExecutionEnv): Trial;
}

const isContent = (bytes: Uint8Array) => deepEqual(Buffer.from(bytes), CONTENT);
const hasSize = ({ size }: { size: number }) => equal(size, CONTENT.length);

function writeTrial(env: ExecutionEnv, write: (content: Uint8Array<ArrayBuffer>) => Promise<unknown>): Trial {
  return trial(
    async () => {
      const content = new Uint8Array(randomBytes(CONTENT.length));
      await write(content);
      return content;
    },
    async (content) => deepEqual(new Uint8Array(unwrap(await env.readBinaryFile(PATH))), content),
  );
}

const CALLS: Record<string, Call> = {
  exec: {
    sdkName: "commands.run",
    ours: (env) => echoTrial(env),
    bySdk: ({ commands }) => trial(() => commands.run(ECHO), checkEcho),
  },
  "4 KiB read": {
    sdkName: "files.read",
    ours: (env) => trial(() => env.readBinaryFile(PATH).then(unwrap), isContent),
    bySdk: ({ files }) => trial(() => files.read(PATH, { format: "bytes" }), isContent),
  },
  "4 KiB write": {
    sdkName: "files.write",
    ours: (env) => writeTrial(env, (content) => env.writeFile(PATH, content).then(unwrap)),
    bySdk: ({ files }, env) => writeTrial(env, (content) => files.write(PATH, content.buffer)),
  },
  fileInfo: {
    sdkName: "files.getInfo",
    ours: (env) => trial(() => env.fileInfo(PATH).then(unwrap), hasSize),
    bySdk: ({ files }) => trial(() => files.getInfo(PATH), hasSize),
  },
};

/** Compares our call with another, in one sandbox that is `DELAY_MS` away. */
function against(call: Call, peer: (rig: Rig, sandbox: Sandbox, env: ExecutionEnv) => Trial | Promise<Trial>) {
  return async (rig: Rig): Promise<{ ours: number; peer: number }> => {
    const server = await startE2b();
    const { child, reply } = ask<DelayedPorts>("delay", { port: server.port, delayMs: DELAY_MS });
    try {
      const url = `http://127.0.0.1:${(await reply).server}`;
      const access = { apiKey: server.apiKey, apiUrl: url, sandboxUrl: url };
      const env = createE2bEnv(access);
      try {
        unwrap(await env.writeFile(PATH, CONTENT));
        const sandbox = await Sandbox.connect(unwrap(await env.connect()).sandboxId as string, {
          ...access,
          debug: false,
        });
        return await compare(call.ours(env), await peer(rig, sandbox, env), DELAYED_CALLS);
      } finally {
        await env.destroy();
      }
    } finally {
      child.kill();
      await server.stop();
    }
  };
}

export const e2b: Benchmark[] = Object.entries(CALLS).flatMap(([name, call]): Benchmark[] => [
  {
    name: `e2b +${DELAY_MS} ms: ${name}`,
    peer: "empty round trip",
    figure: "extra",
    target: { atMost: 15, unit: "ms" },
    measure: against(call, (rig) => rig.emptyRoundTrip()),
  },
  {
    name: `e2b +${DELAY_MS} ms: ${name}, beside the SDK`,
    peer: call.sdkName,
    figure: "time",
    target: { atMost: 1.3, unit: "×" },
    note: NOTE,
    measure: against(call, (_rig, sandbox, env) => call.bySdk(sandbox, env)),
  },
]);
