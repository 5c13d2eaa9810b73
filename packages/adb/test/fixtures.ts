import { once } from "node:events";
import { createServer } from "node:net";
import { unwrap } from "@execenv/core";
import { startAdb, unavailable } from "@execenv/lab";
import { afterAll, beforeAll, describe, test } from "vitest";
import { createAdbEnv } from "../src/index.ts";

/** An env that ends with the test. */
export function envFor(context, options) {
  const env = createAdbEnv(options);
  context.onTestFinished(() => env.destroy());
  return env;
}

export function errorOf(result) {
  if (result.ok) throw new Error(`Expected an error, but got ${JSON.stringify(result.value)}`);
  return result.error;
}

export async function stdoutOf(env, command) {
  return unwrap(await env.exec(command)).stdout;
}

/** Starts a command that never ends, and returns when it runs. */
export async function startLong(env) {
  let onStdout;
  const started = new Promise((resolve) => (onStdout = resolve));
  const result = env.exec("echo started; sleep 60", { onStdout });
  await Promise.race([started, result.then(unwrap)]);
  return { result };
}

/** Tests that share one private adb server, which `adb()` gives. */
export function describeWithAdb(title, options, register) {
  const obstacle = unavailable("adb");
  if (obstacle) return test(title, (context) => context.skip(obstacle));
  describe(title, () => {
    let adb;
    beforeAll(async () => {
      adb = await startAdb(options);
    });
    afterAll(() => adb?.stop());
    register(() => adb);
  });
}

/** A server for what the real one says only of USB devices. `answer` gets each request, and may give a reply. */
export async function mockServer(context, answer, path?) {
  const requests: string[] = [];
  const server = createServer((socket) => {
    socket.on("error", () => {});
    socket.once("data", (bytes) => {
      requests.push(bytes.subarray(4).toString());
      const reply = answer(requests.at(-1));
      if (reply !== undefined) socket.end(reply);
    });
  });
  await once(path ? server.listen(path) : server.listen(0, "127.0.0.1"), "listening");
  context.onTestFinished(() => void server.close());
  return { server: `tcp:127.0.0.1:${server.address().port}`, port: server.address().port, requests, listener: server };
}

export function okay(text) {
  return `OKAY${Buffer.byteLength(text).toString(16).padStart(4, "0")}${text}`;
}
