import type { ExecutionEnv } from "@execenv/core";
import { checkOptions, type Rules, rules } from "@execenv/core/adapter";
import { envId } from "../env-id.ts";
import { type Answer, answer } from "./answer.ts";
import { edit, remove, write } from "./change.ts";
import { type Execution, execute } from "./execute.ts";
import { locate } from "./places.ts";
import { type FileData, type FilePage, readPage, readWhole } from "./read.ts";
import { type Entry, findFiles, findText, list, type Match } from "./search.ts";
import { type Download, download, type Transfer, upload } from "./transfer.ts";

/** Options of {@link createDeepAgentsBackend}. */
export interface DeepAgentsOptions {
  /** How long a command or a search may take. deepagents has no way to end either. 120,000 by default. */
  timeoutMs?: number | undefined;
  /** How much of a command's output to keep, half from its head and half from its tail. 1 MiB by default. */
  maxOutputBytes?: number | undefined;
}

/** Fits `SandboxBackendProtocolV2` of deepagents, which says what each member means. */
export interface DeepAgentsBackend {
  readonly id: string;
  execute(command: string): Promise<Execution>;
  ls(path: string): Answer<{ files: Entry[] }>;
  glob(pattern: string, path?: string): Answer<{ files: Entry[]; truncated: boolean }>;
  grep(
    text: string,
    path?: string | null,
    glob?: string | null,
    maxCount?: number | null,
  ): Answer<{ matches: Match[]; truncated: boolean }>;
  read(path: string, offset?: number, limit?: number): Answer<FilePage>;
  readRaw(path: string): Answer<{ data: FileData }>;
  write(path: string, content: string): Answer<{ path: string }>;
  edit(
    path: string,
    oldText: string,
    newText: string,
    replaceAll?: boolean,
  ): Answer<{ path: string; occurrences: number }>;
  delete(path: string): Answer<{ path: string }>;
  uploadFiles(files: [string, Uint8Array][]): Promise<Transfer[]>;
  downloadFiles(paths: string[]): Promise<Download[]>;
}

const optionRules: Rules<DeepAgentsOptions> = {
  timeoutMs: rules.duration,
  maxOutputBytes: rules.integer(1, 256 * 1024 * 1024),
};

/** Makes an env the `backend` of a deep agent. It does no I/O, and a guarded env's policy holds for every file tool. */
export function createDeepAgentsBackend(env: ExecutionEnv, options: DeepAgentsOptions = {}): DeepAgentsBackend {
  checkOptions("createDeepAgentsBackend", options, optionRules);
  const { timeoutMs = 120_000, maxOutputBytes = 1024 * 1024 } = options;
  const at = <T extends object>(path: string, call: (file: string) => Promise<T>): Answer<T> =>
    answer(async () => call((await locate(env, path)).path));

  return {
    id: envId(env),
    execute: (command) => execute(env, command, { timeoutMs, maxOutputBytes }),
    ls: (path) => answer(async () => ({ files: await list(env, path) })),
    glob: (pattern, path = "/") => answer(() => findFiles(env, pattern, { path, timeoutMs })),
    grep: (text, path, include = null, maxCount = null) =>
      answer(() => findText(env, text, { path: path ?? "/", include, maxCount, timeoutMs })),
    read: (path, offset = 0, limit = 500) => at(path, (file) => readPage(env, file, offset, limit)),
    readRaw: (path) => at(path, async (file) => ({ data: await readWhole(env, file) })),
    write: (path, content) => at(path, (file) => write(env, file, content).then(() => ({ path }))),
    edit: (path, oldText, newText, replaceAll = false) =>
      at(path, async (file) => ({ path, occurrences: await edit(env, file, { oldText, newText, replaceAll }) })),
    delete: (path) => at(path, (file) => remove(env, file).then(() => ({ path }))),
    uploadFiles: (files) => Promise.all(files.map(([path, content]) => upload(env, path, content))),
    downloadFiles: (paths) => Promise.all(paths.map((path) => download(env, path))),
  };
}
