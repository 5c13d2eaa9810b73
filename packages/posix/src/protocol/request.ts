import { EnvError } from "@execenv/core";
import type { EngineShell, StreamName } from "./engine-shell.ts";
import { forkFailed, processLimitError } from "./process-limit.ts";
import { ReplyBytes } from "./reply-bytes.ts";

const MAX_KEPT_STDERR_BYTES = 64 * 1024;
/** More stderr than this means a broken target. It leaves room for errors about several hundred thousand files. */
const MAX_TOTAL_STDERR_BYTES = 32 * 1024 * 1024;
/** A reply has only a few records, plus a `received` for each payload of an upload. More than this is a broken target. */
const MAX_RECORDS = 1000;
const DEFAULT_MAX_STDOUT_BYTES = 1024 * 1024;

/** A request's exit status and output. */
export interface Reply {
  status: number;
  /** Empty if the request had an `onData`. */
  stdout: Buffer;
  /** Only the last 64 KiB are kept. */
  stderr: string;
}

export interface ReplyOptions {
  /** If stdout exceeds this, the request fails and the shell is closed. */
  maxBytes?: number | undefined;
  onData?: ((bytes: Buffer) => void) | undefined;
  onRecord?: ((stream: StreamName, words: string[]) => void) | undefined;
  /** Called each time the shell confirms a payload of an upload. */
  onReceived?: (() => void) | undefined;
  /** Called with the output so far if the shell is lost. */
  onLoss?: ((output: string) => void) | undefined;
}

/** Sends a request and waits for its reply. */
export function request(
  shell: EngineShell,
  code: string,
  options: ReplyOptions & { payload?: Uint8Array | undefined } = {},
): Promise<Reply> {
  const reply = awaitReply(shell, options);
  shell.send(withReply(code), options.payload);
  return reply;
}

export function withReply(code: string): string {
  return `${code}; end_reply $?`;
}

/** Collects a shell's output until the records that end a reply have arrived on both stdout and stderr. */
export function awaitReply(shell: EngineShell, options: ReplyOptions): Promise<Reply> {
  const { maxBytes = DEFAULT_MAX_STDOUT_BYTES, onData, onRecord, onReceived, onLoss } = options;
  return new Promise((resolve, reject) => {
    let stdout = new ReplyBytes();
    let stderr: Buffer = Buffer.alloc(0);
    let status: number | undefined;
    let stderrEnded = false;
    let inSync = true;
    let stderrBytes = 0;
    let records = 0;
    shell.setListener({
      data(stream, bytes) {
        if (stream === "stderr" && (stderrBytes += bytes.length) > MAX_TOTAL_STDERR_BYTES) shell.close(endlessStderr());
        else if (stream === "stderr") stderr = Buffer.concat([stderr, bytes]).subarray(-MAX_KEPT_STDERR_BYTES);
        else if (onData) onData(bytes);
        else if (stdout.size + bytes.length <= maxBytes) stdout.add(bytes);
        else shell.close(replyTooLong());
      },
      record(stream, words) {
        const [name, value] = words;
        if (name === "received" && onReceived) return onReceived();
        if (++records > MAX_RECORDS || (name === "done" && !isExitStatus(value))) throw garbledReply();
        if (name === "done") status = Number(value);
        else if (name === "stderr_done" && stream === "stderr") stderrEnded = true;
        else if (name === "out_of_sync") inSync = false;
        else if (name === "size") stdout.expect(Math.min(Number(value), maxBytes));
        else onRecord?.(stream, words);
        if (name === "begin" && stream === "stdout") stdout = new ReplyBytes();
        if (name === "begin" && stream === "stderr") stderr = Buffer.alloc(0);
        if (status === undefined || !stderrEnded) return;
        if (forkFailed(stderr.toString())) return shell.close(processLimitError());
        shell.setListener(undefined);
        if (!inSync) discardShell(shell);
        resolve({ status, stdout: stdout.join(), stderr: stderr.toString() });
      },
      lost(error) {
        onLoss?.(Buffer.concat([stdout.join(), stderr]).toString());
        reject(error.code === "transport_lost" && forkFailed(stderr.toString()) ? processLimitError() : error);
      },
    });
  });
}

/** Accepts any three digits, because ksh93 has statuses above 256. */
export function isExitStatus(word: string | undefined): boolean {
  return /^\d{1,3}$/.test(word ?? "");
}

/** If a shell's listener throws this, the shell is closed and its request fails with `transport_lost`. */
export function garbledReply(): Error {
  return new Error("a reply was garbled");
}

/** Closes a shell that is not needed or cannot be reused. A request in flight fails with `aborted`. */
export function discardShell(shell: EngineShell): void {
  shell.close(new EnvError("aborted", "The call was cancelled.", { mayHaveRun: true }));
}

function endlessStderr(): EnvError {
  return new EnvError("unknown", "The target keeps printing on stderr, and does not reply.", { reason: "noise" });
}

function replyTooLong(): EnvError {
  return new EnvError("unknown", "The target's reply is longer than allowed.", { reason: "overflow" });
}
