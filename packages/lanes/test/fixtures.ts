import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { type ExecutionEnv, type Result, unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { onTestFinished } from "vitest";
import { type Adapter, createLanes, defineAdapter, type Lanes, type LanesOptions, loadLanes } from "../src/index.ts";

/** A folder with these files, which goes when the test ends. */
export function folderWith(files: Record<string, string | Uint8Array>): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "lanes-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export function load(content: string | Uint8Array, options?: LanesOptions, name = "execenv.yaml") {
  return loadLanes(join(folderWith({ [name]: content }), name), options);
}

/** A file whose one lane, `a`, has its options from line 6 on. */
export function laneFile(type: string, ...options: string[]): string {
  return `version: 1\nlanes:\n  a:\n    type: ${type}\n    options:\n${options.map((line) => `      ${line}\n`).join("")}`;
}

export function closing(result: Result<Lanes, unknown>): Lanes {
  const lanes = unwrap(result);
  onTestFinished(() => lanes.close());
  return lanes;
}

export function errorOf<E>(result: Result<unknown, E>): E {
  if (result.ok) throw new Error("The call was expected to fail.");
  return result.error;
}

export async function stdoutOf(env: ExecutionEnv, command: string): Promise<string> {
  return unwrap(await env.exec(command)).stdout;
}

/** An adapter that notes the options which it gets, and makes plain host envs. */
export function recorder(schema: Omit<Adapter, "create"> = {}) {
  const received: Record<string, unknown>[] = [];
  const create = (options: Record<string, unknown>) => {
    received.push(options);
    return createHostEnv();
  };
  return { received, adapters: { spy: defineAdapter({ ...schema, create }) } };
}

/** A logger that keeps its lines, as "level: message". */
export function notebook() {
  const lines: string[] = [];
  const level = (name) => [name, (message) => lines.push(`${name}: ${message}`)];
  return { lines, logger: Object.fromEntries(["warn", "error"].map(level)) };
}

/** Lanes whose one lane, `a`, gives each env a workspace on this machine, and keeps sessions in a folder. */
export function storedLanes({ snapshots = {}, lane = {}, ...options } = {}) {
  const [store, workspaceBase] = [snapshots.store ?? folderWith({}), folderWith({})];
  const { lines, logger } = notebook();
  const a = { type: "host", options: { workspaceBase }, snapshots: { ...snapshots, store }, ...lane };
  const lanes = closing(createLanes({ version: 1, lanes: { a } }, { logger, ...options }));
  const open = async (sessionId, more = {}) => unwrap(await lanes.open("a", { sessionId, ...more }));
  /** Opens a session, runs a command, releases the session, and returns the command's output. */
  const runInSession = async (sessionId, command, more = {}) => {
    const env = await open(sessionId, more);
    const output = await stdoutOf(env, command);
    unwrap(await lanes.release(env));
    return output;
  };
  return { lanes, store, workspaceBase, lines, open, runInSession };
}

export function filesIn(folder: string): string[] {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map((entry) => join(entry.parentPath, entry.name).slice(folder.length + 1))
    .sort();
}
