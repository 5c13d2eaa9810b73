import { EnvError } from "@execenv/core";
import { fileFailure, onAbort, settledWithin } from "@execenv/core/adapter";
import type { Link } from "../link.ts";
import type { EngineShell } from "../protocol/engine-shell.ts";
import { type Reply, type ReplyOptions, request } from "../protocol/request.ts";
import type { Priority } from "../protocol/shell-pool.ts";

/** Far above what two paths need, and short enough for the shell to read at a byte a time. */
const MAX_REQUEST_LENGTH = 256 * 1024;
/** An unwanted reply that ends within this time costs less than a new shell. */
const DRAIN_MS = 200;

/** Runs `work` with a file shell of its own. */
export async function withShell<T>(
  link: Link,
  priority: Priority,
  abortSignal: AbortSignal | undefined,
  work: (shell: EngineShell) => Promise<T>,
): Promise<T> {
  const shell = await link.files.acquire(priority, abortSignal);
  try {
    return await work(shell);
  } finally {
    link.files.release(shell);
  }
}

/** A request that changes something. Once sent it is seen through, so that its outcome is known. */
export function change(shell: EngineShell, code: string, payload?: Uint8Array): Promise<Reply> {
  return request(shell, checkLength(code), { payload });
}

/** A request that only reads. It is cut short when `abortSignal` aborts or `onData` throws, and then throws that. */
export async function query(
  link: Link,
  shell: EngineShell,
  code: string,
  { abortSignal, onData, ...options }: ReplyOptions & { abortSignal?: AbortSignal | undefined },
): Promise<Reply> {
  let givenUp: { reason: unknown } | undefined;
  let announce = (): void => {};
  const unwanted = new Promise<void>((resolve) => (announce = resolve));
  const giveUp = (reason: unknown): void => {
    givenUp ??= { reason };
    announce();
  };
  const deliver = (bytes: Buffer): void => {
    try {
      if (!givenUp) onData?.(bytes);
    } catch (thrown) {
      giveUp(thrown);
    }
  };
  const reply = request(shell, checkLength(code), { ...options, onData: onData && deliver });
  const cancel = onAbort(abortSignal, () => giveUp(abortSignal?.reason));
  try {
    await Promise.race([reply, unwanted]);
    if (!givenUp) return await reply;
  } catch (thrown) {
    // Without mayHaveRun, since a read has no effect.
    const { code, message, retryable, reason, cause } = thrown as EnvError;
    throw new EnvError(code, message, { retryable, reason, cause });
  } finally {
    cancel();
  }
  shell.setPaused(false);
  if (!(await settledWithin(reply, DRAIN_MS))) await link.interrupt(shell);
  throw givenUp.reason;
}

function checkLength(code: string): string {
  if (code.length > MAX_REQUEST_LENGTH) throw fileFailure("name_too_long");
  return code;
}
