import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { unwrap } from "@execenv/core";
import { labE2b, startProxy, unavailable } from "@execenv/lab";
import { Sandbox } from "e2b";
import { describe, expect, test } from "vitest";
import { createE2bEnv } from "../src/index.ts";
import { startGateway } from "./gateway.ts";

const RANGE = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8")).dependencies.e2b;
/** How the SDK that is under test names itself. */
export const AGENT = `e2b-js-sdk/${RANGE.split(" || ").at(process.env.EXECENV_E2B_NEWEST ? -1 : 0)}`;
export const SOON = { timeout: 20_000, interval: 100 };

/** Its tests mostly wait, so they run together. */
export function describeOnLab(title, register) {
  const obstacle = unavailable("e2b");
  if (obstacle) test(title, (context) => context.skip(obstacle));
  else describe.concurrent(title, register);
}

export const at = ({ port }) => ({ apiUrl: `http://127.0.0.1:${port}`, sandboxUrl: `http://127.0.0.1:${port}` });

/** What leads the SDK or an env to a stand-in, and never to the real service. */
export const accessTo = (server = labE2b()) => ({ apiKey: server.apiKey, ...at(server) });

export const sdkOptions = (server = labE2b()) => ({ ...accessTo(server), debug: false });

export async function gatewayFor({ onTestFinished }) {
  const gateway = await startGateway(labE2b().port);
  onTestFinished(() => gateway.stop());
  return gateway;
}

export async function proxyFor({ onTestFinished }, options = {}) {
  const proxy = await startProxy({ port: labE2b().port, ...options });
  onTestFinished(() => proxy.stop());
  return proxy;
}

/** An env that goes with the test, what it has logged, and a way to list the sandboxes that it has created. */
export function sandbox({ onTestFinished }, options = {}) {
  const owner = { "execenv.owner": randomUUID() };
  const warnings = [];
  const env = createE2bEnv({
    ...accessTo(),
    logger: { warn: (message) => warnings.push(message) },
    ...options,
    ...(!options.sandboxId && { labels: { ...owner, ...options.labels } }),
  });
  onTestFinished(() => env.destroy());
  return { env, warnings, created: () => Sandbox.list({ ...sdkOptions(), query: { metadata: owner } }).nextItems() };
}

/** A sandbox that the SDK has made, and that is not ours. */
export async function foreignSandbox({ onTestFinished }, { template = "base", ...options } = {}) {
  const foreign = await Sandbox.create(template, { ...sdkOptions(), ...options });
  onTestFinished(() => foreign.kill());
  return foreign;
}

export const idOf = async (env) => unwrap(await env.connect()).sandboxId;

export async function stdoutOf(env, command, options) {
  const { stdout, stderr, exitCode } = unwrap(await env.exec(command, options));
  expect({ stderr, exitCode }).toEqual({ stderr: "", exitCode: 0 });
  return stdout;
}

/** Starts a command, and resolves when it has printed. */
export async function running(env, command) {
  const output = new EventEmitter();
  const result = env.exec(command, { onStdout: () => output.emit("printed") });
  await Promise.race([once(output, "printed"), result]);
  return { result };
}

/** The names of the user's processes in a sandbox, but for the one that looks. */
export async function processesOf(foreign) {
  const look =
    "for p in /proc/[0-9]*; do [ $p != /proc/$$ ] && [ -O $p/fd ] && read -r n <$p/comm && echo $n; done; true";
  return (await foreign.commands.run(look)).stdout.split("\n").filter(Boolean);
}
