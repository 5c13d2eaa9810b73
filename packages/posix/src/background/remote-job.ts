import { type EnvError, ExecutionError } from "@execenv/core";
import {
  type BackgroundCommand,
  type BackgroundRequest,
  type BackgroundState,
  encodeName,
  objectOf,
  printable,
  rules,
} from "@execenv/core/adapter";
import { unusableFolder } from "@execenv/core/internal";
import { launchScript, type Marker } from "../commands/launch-request.ts";
import type { CommandContext, ProcessTracker } from "../commands/process-tracker.ts";
import { exitCodeOf, isSafeToSignal } from "../commands/reported-values.ts";
import { query, sendChange, withFileShell } from "../files/file-requests.ts";
import { KEEPER } from "../programs.generated.ts";
import { discardShell, type Reply } from "../protocol/request.ts";
import { call } from "../protocol/shell-call.ts";
import { MIB, Segments } from "./segments.ts";

const STREAMS = ["stdout", "stderr"] as const;
const UNKNOWN: BackgroundState = { running: false, exitCode: undefined };
const savedRule = objectOf({ marker: rules.listOf(rules.integer(1)), pids: rules.listOf(rules.text) });

/**
 * A background command. A detached shell on the target, its keeper, runs it and saves its output and state to files. Any
 * file shell can read those, so the job survives a lost connection.
 */
export class RemoteJob implements BackgroundCommand {
  readonly #context: CommandContext;
  readonly #request: BackgroundRequest;
  readonly #marker: Marker;
  /** "ID LEADER KEEPER", the arguments of the functions in shell/jobs. It is unknown until the job is seen to start. */
  #args: string | undefined;
  #processes: ReturnType<ProcessTracker["addJob"]>;

  constructor(context: CommandContext, request: BackgroundRequest, marker: Marker = context.processes.nextMarker()) {
    this.#context = context;
    this.#request = request;
    this.#marker = marker;
    this.#processes = context.processes.addJob(marker);
  }

  /** Takes over a job that a suspended env started. `saved` is the result of `save`. */
  static restore(context: CommandContext, id: string, saved: unknown): RemoteJob {
    const problem = savedRule(saved);
    if (problem) throw new ExecutionError("invalid", `The record of ${id} ${problem}.`);
    const { marker, pids } = saved as { marker?: Marker; pids?: string[] };
    // Only start() needs more of the request than its id, and a restored job is already started.
    const job = new RemoteJob(context, { id } as BackgroundRequest, marker);
    job.#setIdentities(pids ?? []);
    return job;
  }

  save(): unknown {
    return { marker: this.#marker, pids: this.#args?.split(" ").slice(1) };
  }

  async start(abortSignal: AbortSignal): Promise<void> {
    const { connection, dialect, processes } = this.#context;
    const request = this.#request;
    // The keeper gets its own marker, so that destroy finds it but a kill of the command does not.
    const mark = call("set_marker", ...(processes.nextMarker() ?? ["", ""]));
    const prepare = call("prepare_job", request.id, Math.ceil(request.keptBytes / MIB));
    const launch = launchScript("run_job", request, dialect, this.#marker);
    const program = encodeName(`{\n${KEEPER}\n${mark}\n${prepare}\n${launch}\n}\n`);
    const [answer, ...details] = await withFileShell(connection, "limited", abortSignal, async (shell) => {
      // Open a second file shell, so that killNow finds an idle one even while a poll is running.
      connection.fileShells.addSpare();
      const { stdout } = await sendChange(shell, call("start_detached", program.length, dialect.groupShell), program);
      // If the keeper printed nothing, part of the payload may be unread, so the shell cannot be reused.
      if (stdout.length === 0) discardShell(shell);
      return stdout.toString().trim().split(" ");
    });
    if (answer !== "started" || !this.#setIdentities(details)) throw startError(answer, details, request.cwd);
  }

  state(abortSignal: AbortSignal | undefined): Promise<BackgroundState> {
    return this.#poll([], new Segments(), abortSignal);
  }

  async read(
    from: { stdout: number; stderr: number },
    abortSignal: AbortSignal | undefined,
  ): ReturnType<BackgroundCommand["read"]> {
    const segments = new Segments();
    const reads = STREAMS.map((name) => call("read_spool", name, Math.floor(from[name] / MIB), from[name] % MIB));
    const state = await this.#poll(reads, segments, abortSignal);
    return { ...state, stdout: segments.join("stdout", from.stdout), stderr: segments.join("stderr", from.stderr) };
  }

  async signal(name: string): Promise<boolean> {
    if (this.#args === undefined) await this.#fetchIdentities(undefined);
    return this.#processes.signal(name);
  }

  /** Sends a request that has no reply, so the shell is idle again at once for the next kill of the same exit handler. */
  killNow(): "no_pgid" {
    const { fileShells } = this.#context.connection;
    const shell = fileShells.takeIdle();
    if (shell) {
      shell.send(`${call("kill_job", this.#marker?.join(" "))} ${this.#args ?? `${this.#request.id} '' ''`}`);
      fileShells.release(shell);
    }
    // If the event loop keeps running, kill the normal way too, in case no shell was idle or that shell was dead.
    const kill = (): Promise<unknown> => this.signal("KILL");
    // Try twice, because the first request after a lost connection can fail on a dead shell.
    Promise.resolve()
      .then(kill)
      .catch(kill)
      .catch(() => {});
    return "no_pgid";
  }

  async discard(): Promise<void> {
    if (this.#args !== undefined) checked(await this.#context.connection.urgentRequest(`remove_job ${this.#args}`));
    this.#processes.forget();
  }

  async #poll(reads: string[], segments: Segments, abortSignal: AbortSignal | undefined): Promise<BackgroundState> {
    if (this.#args === undefined && !(await this.#fetchIdentities(abortSignal))) return UNKNOWN;
    let state = UNKNOWN;
    await query(this.#context.connection, [`job_state ${this.#args}`, ...reads].join(" && "), {
      abortSignal,
      onData: (bytes) => segments.add(bytes),
      onRecord(_stream, [name, ...values]) {
        if (name === "segment") segments.begin(values);
        else state = { running: name === "running", exitCode: values[0] ? exitCodeOf(Number(values[0])) : undefined };
      },
    }).then(checked);
    return state;
  }

  async #fetchIdentities(abortSignal: AbortSignal | undefined): Promise<boolean> {
    const reply = await query(this.#context.connection, call("find_job", this.#request.id), { abortSignal });
    return this.#setIdentities(checked(reply).stdout.toString().trim().split(".").slice(1));
  }

  #setIdentities([leader, keeper]: string[]): boolean {
    if (!isSafeToSignal(leader) || !isSafeToSignal(keeper)) return false;
    this.#args = `${this.#request.id} ${leader} ${keeper}`;
    this.#processes = this.#context.processes.addJob(this.#marker, { leader, args: this.#args });
    return true;
  }
}

function checked(reply: Reply): Reply {
  if (reply.status === 0) return reply;
  const why = printable(reply.stderr.trim().slice(-500)) || `a tool failed with ${reply.status}`;
  throw new ExecutionError("unknown", `Could not access the background command's saved output: ${why}.`);
}

function startError(answer: string | undefined, [tool]: string[], cwd: string): EnvError {
  if (answer === "no_cwd") return unusableFolder(cwd);
  if (answer === "missing") {
    const message = `Background commands need ${tool} on the target. Install the usual tools of GNU, BusyBox or BSD.`;
    return new ExecutionError("not_supported", message, { reason: "missing_tool" });
  }
  if (answer === "no_folder") {
    const message = "Cannot start the command: the target could not create a folder for its output. Is its disk full?";
    return new ExecutionError("spawn_error", message, { retryable: true });
  }
  const message = "The target did not confirm that the command started. Check its limits on processes and memory.";
  return new ExecutionError("spawn_error", message, { retryable: true, mayHaveRun: true });
}
