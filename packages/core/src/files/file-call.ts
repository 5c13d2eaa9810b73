import { abortedError, onAbort } from "../abort.ts";
import type { Backend, FileBackend } from "../contract/backend.ts";
import type { Abortable, FileResult } from "../contract/results.ts";
import type { Connection } from "../life-cycle/connection.ts";
import type { LifeCycle } from "../life-cycle/life-cycle.ts";
import { checkArgument, checkCallOptions, checkSignal } from "../options/check.ts";
import { type Rule } from "../options/rule.ts";
import { rules } from "../options/rules.ts";
import { anchorPath } from "../paths/anchor.ts";
import { err, ok } from "../result.ts";
import { Timer } from "../timer.ts";
import { toFileError } from "./failures.ts";

/** How long an aborted change may take to undo itself or finish, before the call returns without knowing which. */
const ABORT_GRACE_MS = 5000;

/** An env, and which of its backend's file calls to use. */
export interface FileAccess {
  life: LifeCycle;
  filesOf: (backend: Backend) => FileBackend;
}

/** One call, as the user made it. */
export interface FileCall {
  /** A verb for messages, and what follows the path there. */
  action: string;
  after?: () => string;
  path: string;
  /** The call's last argument: a signal, or options and their rules. */
  abortSignal?: AbortSignal | undefined;
  options?: readonly [given: Abortable | undefined, rules: Readonly<Record<string, Rule>>];
  /** Checks the other arguments. */
  check?: () => void;
  /** A call that changes something is not left behind at once by an abort, and `destroy` waits for it. */
  changes?: boolean;
}

/** What a call works with once it is checked and connected. */
export interface FileScope {
  files: FileBackend;
  /** Absolute. */
  path: string;
  abortSignal: AbortSignal | undefined;
  connection: Connection;
}

/** Gives a call all that file calls share: checks, connect on first use, `~` and `cwd`, abort, and never throwing. */
export async function runFileCall<T>(
  { life, filesOf }: FileAccess,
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
    const connecting = life.connect(abortSignal);
    const working = connecting.then((connection) => {
      path = anchorPath(path, connection);
      if (abortSignal?.aborted) throw abortedError(abortSignal);
      return work({ files: filesOf(connection.backend), path, abortSignal, connection });
    });
    if (call.changes) life.awaitAtDestroy(working);
    return ok(await (call.changes ? finishChange(working, abortSignal) : finishRead(life, working, abortSignal, free)));
  } catch (thrown) {
    life.notice(thrown);
    return err(toFileError(thrown, call.action, path, call.after?.()));
  }
}

/** Waits for a read, but not past an abort or `destroy`. What it then opens goes to `free`. */
function finishRead<T>(
  life: LifeCycle,
  working: Promise<T>,
  abortSignal: AbortSignal | undefined,
  free?: (unwanted: T) => Promise<unknown>,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const leave = (error: unknown): void => {
      reject(error);
      if (free) working.then(free).catch(() => {});
      free = undefined;
    };
    const cancels = [onAbort(abortSignal, () => leave(abortedError(abortSignal))), life.endAtDestroy(leave)];
    const settle =
      <V>(outcome: (value: V) => void) =>
      (value: V): void => {
        for (const cancel of cancels) cancel();
        outcome(value);
      };
    working.then(settle(resolve), settle(reject));
  });
}

function finishChange<T>(working: Promise<T>, abortSignal: AbortSignal | undefined): Promise<T> {
  if (!abortSignal) return working;
  return new Promise((resolve, reject) => {
    let grace: Timer | undefined;
    const cancel = onAbort(abortSignal, () => {
      grace = new Timer(ABORT_GRACE_MS, () => reject(abortedError(abortSignal, true)));
    });
    void working.then(resolve, reject).finally(() => {
      cancel();
      grace?.cancel();
    });
  });
}
