import { EnvError } from "@execenv/core";
import type { EngineShell, StreamName } from "./engine-shell.ts";
import { lackedProcess, processLimit } from "./process-limit.ts";
import { ReplyBytes } from "./reply-bytes.ts";

const MAX_STDERR_BYTES = 64 * 1024;
/** More than the complaints about some hundred thousand entries. */
const MAX_NOISE_BYTES = 32 * 1024 * 1024;
/** A reply has a few, besides the `taken` for each piece of an upload. */
const MAX_RECORDS = 1000;
const DEFAULT_MAX_STDOUT_BYTES = 1024 * 1024;

/** How a request ended. */
export interface Reply {
  status: number;
  /** Empty if the request had an `onData`. */
  stdout: Buffer;
  /** Its end, if there was much. */
  stderr: string;
}

export interface ReplyOptions {
  /** More than this is not a reply, and ends the shell. */
  maxBytes?: number | undefined;
  onData?: ((bytes: Buffer) => void) | undefined;
  onRecord?: ((stream: StreamName, words: string[]) => void) | undefined;
  /** The shell has taken a piece of an upload. */
  onTaken?: (() => void) | undefined;
  /** Gets what the shell had printed when it was lost. */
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
  return `${code}; reply $?`;
}

/** Gathers what a shell prints until both of its streams have ended a reply. */
export function awaitReply(shell: EngineShell, options: ReplyOptions): Promise<Reply> {
  const { maxBytes = DEFAULT_MAX_STDOUT_BYTES, onData, onRecord, onTaken, onLoss } = options;
  return new Promise((resolve, reject) => {
    let stdout = new ReplyBytes();
    let stderr: Buffer = Buffer.alloc(0);
    let status: number | undefined;
    let stderrEnded = false;
    let inStep = true;
    let noise = 0;
    let records = 0;
    shell.attend({
      data(stream, bytes) {
        if (stream === "stderr" && (noise += bytes.length) > MAX_NOISE_BYTES) {
          shell.close(
            new EnvError("unknown", "The target prints on stderr without end, and does not reply.", {
              reason: "noise",
            }),
          );
        } else if (stream === "stderr") stderr = Buffer.concat([stderr, bytes]).subarray(-MAX_STDERR_BYTES);
        else if (onData) onData(bytes);
        else if (stdout.size + bytes.length <= maxBytes) stdout.add(bytes);
        else
          shell.close(
            new EnvError("unknown", "The target printed more than any reply can hold.", { reason: "overflow" }),
          );
      },
      record(stream, words) {
        const [name, value] = words;
        if (name === "taken" && onTaken) return onTaken();
        if (++records > MAX_RECORDS || (name === "done" && !isStatus(value))) throw garbledReply();
        if (name === "done") status = Number(value);
        else if (name === "said" && stream === "stderr") stderrEnded = true;
        else if (name === "out_of_step") inStep = false;
        else if (name === "size") stdout.expect(Math.min(Number(value), maxBytes));
        else onRecord?.(stream, words);
        if (name === "begin" && stream === "stdout") stdout = new ReplyBytes();
        if (name === "begin" && stream === "stderr") stderr = Buffer.alloc(0);
        if (status === undefined || !stderrEnded) return;
        if (lackedProcess(stderr.toString())) return shell.close(processLimit());
        shell.attend(undefined);
        if (!inStep) retire(shell);
        resolve({ status, stdout: stdout.join(), stderr: stderr.toString() });
      },
      lost(error) {
        onLoss?.(Buffer.concat([stdout.join(), stderr]).toString());
        reject(error.code === "transport_lost" && lackedProcess(stderr.toString()) ? processLimit() : error);
      },
    });
  });
}

/** ksh93 has statuses above 256. */
export function isStatus(word: string | undefined): boolean {
  return /^\d{1,3}$/.test(word ?? "");
}

/** An exchange that throws this loses its shell. */
export function garbledReply(): Error {
  return new Error("a reply was garbled");
}

/** Closes a shell whose work no one waits for. */
export function retire(shell: EngineShell): void {
  shell.close(new EnvError("aborted", "The call was given up.", { mayHaveRun: true }));
}
