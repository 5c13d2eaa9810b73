import { ExecutionError } from "@execenv/core";
import {
  type BackgroundCommand,
  type BackgroundRequest,
  type BackgroundState,
  encodeName,
  objectOf,
  printable,
  rules,
} from "@execenv/core/adapter";
import { launchScript, type Marker } from "../commands/launch-request.ts";
import type { Processes } from "../commands/processes.ts";
import { exitCodeOf, isSafeToSignal, unusableFolder } from "../commands/reports.ts";
import type { Dialect } from "../dialect.ts";
import { change, query, withShell } from "../files/file-requests.ts";
import type { Link } from "../link.ts";
import { KEEPER } from "../programs.generated.ts";
import { call } from "../protocol/quote.ts";
import { type Reply, retire } from "../protocol/request.ts";
import { MIB, Segments } from "./segments.ts";

const STREAMS = ["stdout", "stderr"] as const;
const UNKNOWN: BackgroundState = { running: false, exitCode: undefined };
const savedRule = objectOf({ marker: rules.listOf(rules.integer(1)), pids: rules.listOf(rules.text) });

interface JobContext {
  link: Link;
  dialect: Dialect;
  processes: Processes;
  request: BackgroundRequest;
}

/** A background command under a keeper on the target. Each call is a request to any file shell, so a loss costs nothing. */
export class RemoteJob implements BackgroundCommand {
  readonly #context: JobContext;
  readonly #marker: Marker;
  /** Its id and the identities of the command and the keeper, as the shell's functions take them. */
  #words: string | undefined;
  #processes: ReturnType<Processes["startedInBackground"]>;

  constructor(context: JobContext, marker: Marker = context.processes.nextMarker()) {
    this.#context = context;
    this.#marker = marker;
    this.#processes = context.processes.startedInBackground(this.#marker);
  }

  /** Takes over a job that another env has started. */
  static restore(parts: Omit<JobContext, "request">, id: string, saved: unknown): RemoteJob {
    const problem = savedRule(saved);
    if (problem) throw new ExecutionError("invalid", `The record of ${id} ${problem}.`);
    const { marker, pids } = saved as { marker?: Marker; pids?: string[] };
    // It is never started, so no more of its request is used than the id.
    const job = new RemoteJob({ ...parts, request: { id } as BackgroundRequest }, marker);
    job.#adopt(pids ?? []);
    return job;
  }

  save(): unknown {
    return { marker: this.#marker, pids: this.#words?.split(" ").slice(1) };
  }

  async start(abortSignal: AbortSignal): Promise<void> {
    const { link, dialect, processes, request } = this.#context;
    // The keeper has a marker of its own, so that destroy finds it and a kill of the command does not.
    const [soft, hard] = processes.nextMarker() ?? [];
    const prepare = call("prepare_job", request.id, Math.ceil(request.keptBytes / MIB), soft, hard);
    const program = encodeName(`{\n${KEEPER}\n${prepare}\n${launchScript(request, dialect, this.#marker)}\n}\n`);
    const [answer, ...details] = await withShell(link, "queued", abortSignal, async (shell) => {
      // So that killNow finds a free shell beside a poll.
      link.files.addSpare();
      const { stdout } = await change(shell, call("start_job", program.length, dialect.launcher), program);
      // Without an answer, a part of the payload may be unread.
      if (stdout.length === 0) retire(shell);
      return stdout.toString().trim().split(" ");
    });
    if (answer !== "started" || !this.#adopt(details)) throw refusal(answer, details, request.cwd);
  }

  state(abortSignal: AbortSignal | undefined): Promise<BackgroundState> {
    return this.#look([], new Segments(), abortSignal);
  }

  async read(
    from: { stdout: number; stderr: number },
    abortSignal: AbortSignal | undefined,
  ): ReturnType<BackgroundCommand["read"]> {
    const segments = new Segments();
    const reads = STREAMS.map((name) => call("read_spool", name, Math.floor(from[name] / MIB), from[name] % MIB));
    const state = await this.#look(reads, segments, abortSignal);
    return { ...state, stdout: segments.endOf("stdout", from.stdout), stderr: segments.endOf("stderr", from.stderr) };
  }

  async signal(name: string): Promise<boolean> {
    if (this.#words === undefined) await this.#find(undefined);
    return this.#processes.signal(name);
  }

  /** The line has no reply, so its shell is free at once for the next kill of the same exit handler. */
  killNow(): "no_pgid" {
    const { files } = this.#context.link;
    const shell = files.takeIdle();
    if (shell) {
      shell.send(`${call("kill_job", this.#marker?.join(" "))} ${this.#words ?? `${this.#context.request.id} '' ''`}`);
      files.release(shell);
    }
    // If the process lives on, this makes up for a shell that was busy or dead.
    const kill = (): Promise<unknown> => this.signal("KILL");
    // The first request after a cut can be the one that finds it out.
    Promise.resolve()
      .then(kill)
      .catch(kill)
      .catch(() => {});
    return "no_pgid";
  }

  async discard(): Promise<void> {
    if (this.#words !== undefined) checked(await this.#context.link.control(`drop_job ${this.#words}`));
    this.#processes.forget();
  }

  async #look(reads: string[], segments: Segments, abortSignal: AbortSignal | undefined): Promise<BackgroundState> {
    if (this.#words === undefined && !(await this.#find(abortSignal))) return UNKNOWN;
    let state = UNKNOWN;
    await this.#query([`job_state ${this.#words}`, ...reads].join(" && "), {
      abortSignal,
      onData: (bytes) => segments.add(bytes),
      onRecord(_stream, [name, ...values]) {
        if (name === "segment") segments.begin(values);
        else state = { running: name === "running", exitCode: values[0] ? exitCodeOf(Number(values[0])) : undefined };
      },
    });
    return state;
  }

  async #find(abortSignal: AbortSignal | undefined): Promise<boolean> {
    const { stdout } = await this.#query(call("find_job", this.#context.request.id), { abortSignal });
    return this.#adopt(stdout.toString().trim().split(".").slice(1));
  }

  #adopt([leader, keeper]: string[]): boolean {
    if (!isSafeToSignal(leader) || !isSafeToSignal(keeper)) return false;
    const { processes, request } = this.#context;
    this.#words = `${request.id} ${leader} ${keeper}`;
    this.#processes = processes.startedInBackground(this.#marker, { leader, words: this.#words });
    return true;
  }

  async #query(code: string, options: Parameters<typeof query>[3]): Promise<Reply> {
    const { link } = this.#context;
    return checked(await withShell(link, "queued", options.abortSignal, (shell) => query(link, shell, code, options)));
  }
}

function checked(reply: Reply): Reply {
  if (reply.status === 0) return reply;
  const why = printable(reply.stderr.trim().slice(-500)) || `a tool failed with ${reply.status}`;
  throw new ExecutionError("unknown", `The background command's spool could not be used: ${why}.`);
}

function refusal(answer: string | undefined, [tool]: string[], cwd: string): ExecutionError {
  if (answer === "no_cwd") return unusableFolder(cwd);
  if (answer === "missing") {
    const message = `Background commands need ${tool} on the target. Install the usual tools of GNU, BusyBox or BSD.`;
    return new ExecutionError("not_supported", message, { reason: "missing_tool" });
  }
  if (answer === "no_folder") {
    const message =
      "Cannot start the command: the target could not make a temporary folder for its output. Is it full?";
    return new ExecutionError("spawn_error", message, { retryable: true });
  }
  const message = "The command was not seen to start. Check the target's limits on processes and memory.";
  return new ExecutionError("spawn_error", message, { retryable: true, mayHaveRun: true });
}
