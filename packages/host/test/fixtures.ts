import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { promisify } from "node:util";
import { unwrap } from "@execenv/core";
import { runNodeAsUser, unavailable } from "@execenv/lab";
import { expect, onTestFinished } from "vitest";
import { createHostEnv } from "../src/index.ts";

export function scratchFolder(base = "/tmp") {
  const folder = realpathSync(mkdtempSync(`${base}/execenv-host-test-`));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Creates an env that is destroyed when the test ends. */
export function openEnv(options = {}) {
  const env = createHostEnv(options);
  onTestFinished(() => env.destroy());
  return env;
}

export const openWorkspace = (options = {}) => openEnv({ workspaceBase: scratchFolder(), ...options });

export async function stdoutOf(env, command, options?) {
  const output = unwrap(await env.exec(command, options));
  expect(output).toMatchObject({ exitCode: 0, stderr: "" });
  return output.stdout;
}

export const codeOf = (result) => (result.ok ? "ok" : result.error.code);

export function isAlive(pid) {
  try {
    return !/\) [ZX] /.test(readFileSync(`/proc/${Number(pid)}/stat`, "latin1"));
  } catch {
    return false;
  }
}

export function requires(context, need) {
  const reason = unavailable(need);
  if (reason) context.skip(reason);
}

/** Builds a script whose `body` can use `createHostEnv`, `unwrap`, `fs` and `codeOf`, and returns a JSON value. */
const nodeArguments = (body) => [
  "--input-type=module",
  "-e",
  `import * as fs from "node:fs";
   import { unwrap } from "@execenv/core";
   import { createHostEnv } from "@execenv/host";
   const codeOf = (result) => (result.ok ? "ok" : result.error.code);
   console.log(JSON.stringify(await (async () => { ${body} })()));`,
];

/** Runs `body` in a new Node process, which the command line `wrapper` starts. */
export async function inNewProcess(body, wrapper = ["env"]) {
  const [program, ...args] = [...wrapper, process.execPath, ...nodeArguments(body)];
  const { stdout, stderr } = await promisify(execFile)(program, args, { cwd: import.meta.dirname, timeout: 50_000 });
  expect(stderr).toBe("");
  return JSON.parse(stdout);
}

/** Runs `body` in private mount and PID namespaces, after the shell text `setup`. */
export function inNamespace(context, setup, body) {
  requires(context, "root");
  const unshare = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"];
  return inNewProcess(body, [...unshare, "sh", "-ec", `${setup}\n"$@"`, "sh"]);
}

export async function asUser(context, body) {
  requires(context, "non-root");
  const { exitCode, stdout, stderr } = await runNodeAsUser(nodeArguments(body));
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: "" });
  return JSON.parse(stdout);
}
