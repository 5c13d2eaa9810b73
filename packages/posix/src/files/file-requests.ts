import { EnvError } from "@execenv/core";
import { fileFailure, onAbort, settledWithin } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import type { EngineShell } from "../protocol/engine-shell.ts";
import { type Reply, type ReplyOptions, request } from "../protocol/request.ts";
import type { call } from "../protocol/shell-call.ts";
import type { Priority } from "../protocol/shell-pool.ts";
import type { ShellConnection } from "../shell-connection.ts";

/** Far more than two paths need, but short enough for a shell that reads its requests one byte at a time. */
const MAX_REQUEST_LENGTH = 256 * 1024;
/** How long to wait for the end of a cancelled reply. Waiting that long is cheaper than replacing the shell. */
const DRAIN_MS = 200;

/** What file operations need to run on a connected target. */
export interface FileContext {
  connection: ShellConnection;
  dialect: Dialect;
  /** Whether the operations are those of `withoutSymlinks()`, which must not follow any link. */
  nofollow: boolean;
  /** Like `call`, but with `nofollow` it calls the function's variant in shell/files/nofollow. */
  pathCall: typeof call;
}

export type QueryOptions = ReplyOptions & { abortSignal?: AbortSignal | undefined };

/** Takes a file shell from the pool for the duration of `work`. */
export async function withFileShell<T>(
  connection: ShellConnection,
  priority: Priority,
  abortSignal: AbortSignal | undefined,
  work: (shell: EngineShell) => Promise<T>,
): Promise<T> {
  const shell = await connection.fileShells.acquire(priority, abortSignal);
  try {
    return await work(shell);
  } finally {
    connection.fileShells.release(shell);
  }
}

/** Sends a request that changes something. It cannot be aborted, so that the caller always learns its outcome. */
export function sendChange(shell: EngineShell, code: string, payload?: Uint8Array): Promise<Reply> {
  return request(shell, checkLength(code), { payload });
}

/** Like `sendQuery`, on any file shell. */
export function query(connection: ShellConnection, code: string, options: QueryOptions): Promise<Reply> {
  return withFileShell(connection, "limited", options.abortSignal, (shell) =>
    sendQuery(connection, shell, code, options),
  );
}

/** Sends a read-only request. If `abortSignal` aborts or `onData` throws, it cancels the request and throws the reason. */
export async function sendQuery(
  connection: ShellConnection,
  shell: EngineShell,
  code: string,
  { abortSignal, onData, ...options }: QueryOptions,
): Promise<Reply> {
  let cancellation: { reason: unknown } | undefined;
  let resolveCancelled = (): void => {};
  const cancelled = new Promise<void>((resolve) => (resolveCancelled = resolve));
  const cancel = (reason: unknown): void => {
    cancellation ??= { reason };
    resolveCancelled();
  };
  const deliver = (bytes: Buffer): void => {
    try {
      if (!cancellation) onData?.(bytes);
    } catch (thrown) {
      cancel(thrown);
    }
  };
  const reply = request(shell, checkLength(code), { ...options, onData: onData && deliver });
  const removeListener = onAbort(abortSignal, () => cancel(abortSignal?.reason));
  try {
    await Promise.race([reply, cancelled]);
    if (!cancellation) return await reply;
  } catch (thrown) {
    // Copy the error without its mayHaveRun, since a read changes nothing.
    const { code, message, retryable, reason, cause } = thrown as EnvError;
    throw new EnvError(code, message, { retryable, reason, cause });
  } finally {
    removeListener();
  }
  shell.setPaused(false);
  if (!(await settledWithin(reply, DRAIN_MS))) await connection.killFileShell(shell);
  throw cancellation.reason;
}

function checkLength(code: string): string {
  if (code.length > MAX_REQUEST_LENGTH) throw fileFailure("name_too_long");
  return code;
}
