import type { ExecutionEnv } from "@execenv/core";
import { checkOptions, type OptionsOf, rules } from "@execenv/core/adapter";
import { envId } from "../env-id.ts";
import { type BackendResult, catchAsResult } from "./backend-result.ts";
import { type Execution, execute } from "./execute.ts";
import { mapPath } from "./map-path.ts";
import { type FileData, type FilePage, readPage, readWhole } from "./read.ts";
import { type Entry, findFiles, findText, list, type Match } from "./search.ts";
import { type Download, download, type Transfer, upload } from "./transfer.ts";
import { edit, remove, write } from "./write.ts";

const deepAgentsRules = {
  /** The timeout of a command or a search, which deepagents cannot cancel. 120,000 by default. */
  timeoutMs: rules.duration,
  /** How much of a command's output to keep, half from its head and half from its tail. 1 MiB by default. */
  maxOutputBytes: rules.integer(1, 256 * 1024 * 1024),
};

/** Options of {@link createDeepAgentsBackend}. */
export interface DeepAgentsOptions extends OptionsOf<typeof deepAgentsRules> {}

/** Implements deepagents' `SandboxBackendProtocolV2`, which documents each member. */
export interface DeepAgentsBackend {
  readonly id: string;
  execute(command: string): Promise<Execution>;
  ls(path: string): BackendResult<{ files: Entry[] }>;
  glob(pattern: string, path?: string): BackendResult<{ files: Entry[]; truncated: boolean }>;
  grep(
    text: string,
    path?: string | null,
    glob?: string | null,
    maxCount?: number | null,
  ): BackendResult<{ matches: Match[]; truncated: boolean }>;
  read(path: string, offset?: number, limit?: number): BackendResult<FilePage>;
  readRaw(path: string): BackendResult<{ data: FileData }>;
  write(path: string, content: string): BackendResult<{ path: string }>;
  edit(
    path: string,
    oldText: string,
    newText: string,
    replaceAll?: boolean,
  ): BackendResult<{ path: string; occurrences: number }>;
  delete(path: string): BackendResult<{ path: string }>;
  uploadFiles(files: [string, Uint8Array][]): Promise<Transfer[]>;
  downloadFiles(paths: string[]): Promise<Download[]>;
}

/** Adapts an env as the `backend` of a deep agent. It does no I/O. A guard's policy applies to every file tool. */
export function createDeepAgentsBackend(env: ExecutionEnv, options: DeepAgentsOptions = {}): DeepAgentsBackend {
  checkOptions("createDeepAgentsBackend", options, deepAgentsRules);
  const { timeoutMs = 120_000, maxOutputBytes = 1024 * 1024 } = options;
  const withPath = <T extends object>(path: string, call: (file: string) => Promise<T>): BackendResult<T> =>
    catchAsResult(async () => call((await mapPath(env, path)).path));

  return {
    id: envId(env),
    execute: (command) => execute(env, command, { timeoutMs, maxOutputBytes }),
    ls: (path) => catchAsResult(async () => ({ files: await list(env, path) })),
    glob: (pattern, path = "/") => catchAsResult(() => findFiles(env, pattern, { path, timeoutMs })),
    grep: (text, path, include = null, maxCount = null) =>
      catchAsResult(() => findText(env, text, { path: path ?? "/", include, maxCount, timeoutMs })),
    read: (path, offset = 0, limit = 500) => withPath(path, (file) => readPage(env, file, offset, limit)),
    readRaw: (path) => withPath(path, async (file) => ({ data: await readWhole(env, file) })),
    write: (path, content) => withPath(path, (file) => write(env, file, content).then(() => ({ path }))),
    edit: (path, oldText, newText, replaceAll = false) =>
      withPath(path, async (file) => ({ path, occurrences: await edit(env, file, { oldText, newText, replaceAll }) })),
    delete: (path) => withPath(path, (file) => remove(env, file).then(() => ({ path }))),
    uploadFiles: (files) => Promise.all(files.map(([path, content]) => upload(env, path, content))),
    downloadFiles: (paths) => Promise.all(paths.map((path) => download(env, path))),
  };
}
