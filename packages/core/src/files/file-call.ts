import { abortedError, onAbort, throwIfAborted, untilAbortedWithGrace } from "../abort.ts";
import type { Backend } from "../contract/backend.ts";
import type { FileBackend } from "../contract/file-backend.ts";
import type { Abortable, FileResult } from "../contract/results.ts";
import type { Connection } from "../life-cycle/connection.ts";
import type { LifeCycle } from "../life-cycle/life-cycle.ts";
import { checkArgument, checkCallOptions, checkSignal } from "../options/check.ts";
import { type Rule } from "../options/rule.ts";
import { rules } from "../options/rules.ts";
import { anchorPath } from "../paths/anchor.ts";
import { err, ok } from "../result.ts";
import { toFileError } from "./failures.ts";

/** How long an aborted write has to undo its work or finish. After that, the call fails with `mayHaveRun`. */
const ABORT_GRACE_MS = 5000;

/** An env's life cycle, and a function that picks the backend's ordinary or symlink-free file calls. */
export interface FileAccess {
  lifeCycle: LifeCycle;
  filesOf: (backend: Backend) => FileBackend;
}

/** Describes one file call, for validation and error messages. */
export interface FileCall {
  /** Errors read "Cannot `action` `path``after()`: …". */
  action: string;
  after?: () => string;
  path: string;
  /** The call's last argument: a signal, or options and their rules. */
  abortSignal?: AbortSignal | undefined;
  options?: readonly [given: Abortable | undefined, rules: Readonly<Record<string, Rule>>];
  /** Checks the other arguments. */
  check?: () => void;
  /** True for a call that modifies files. An abort and `destroy` both wait for such a call to finish or undo its work. */
  changes?: boolean;
}

/** What a file call's implementation receives, once its arguments are validated and the env is connected. */
export interface FileScope {
  files: FileBackend;
  /** The call's path, made absolute. */
  path: string;
  abortSignal: AbortSignal | undefined;
  connection: Connection;
}

/** Runs a file call with the steps that all share: validation, connecting, `~` and `cwd`, aborts, and errors as results. */
export async function runFileCall<T>(
  { lifeCycle, filesOf }: FileAccess,
  call: FileCall,
  work: (scope: FileScope) => Promise<T>,
  free?: (unwanted: T) => Promise<unknown>,
): FileResult<T> {
  let { path } = call;
  try {
    checkArgument("path", path, rules.path);
    call.check?.();
    if (call.options) checkCallOptions(...call.options);
    else checkSignal(call.abortSignal);
    const abortSignal = call.options?.[0]?.abortSignal ?? call.abortSignal;
    const working = lifeCycle.connect(abortSignal).then((connection) => {
      path = anchorPath(path, connection);
      throwIfAborted(abortSignal);
      return work({ files: filesOf(connection.backend), path, abortSignal, connection });
    });
    if (!call.changes) return ok(await finishRead(lifeCycle, working, abortSignal, free));
    lifeCycle.awaitAtDestroy(working);
    return ok(await untilAbortedWithGrace(working, abortSignal, ABORT_GRACE_MS, () => abortedError(abortSignal, true)));
  } catch (thrown) {
    lifeCycle.recordIfFinal(thrown);
    return err(toFileError(thrown, call.action, path, call.after?.()));
  }
}

/** Waits for a read, until an abort or `destroy` at most. If the read succeeds after that, `free` closes its result. */
function finishRead<T>(
  lifeCycle: LifeCycle,
  working: Promise<T>,
  abortSignal: AbortSignal | undefined,
  free?: (unwanted: T) => Promise<unknown>,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const stopWaiting = (error: unknown): void => {
      reject(error);
      if (free) working.then(free).catch(() => {});
      free = undefined;
    };
    const cancels = [
      onAbort(abortSignal, () => stopWaiting(abortedError(abortSignal))),
      lifeCycle.onDestroy(stopWaiting),
    ];
    const settle =
      <V>(outcome: (value: V) => void) =>
      (value: V): void => {
        for (const cancel of cancels) cancel();
        outcome(value);
      };
    working.then(settle(resolve), settle(reject));
  });
}
