import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { constants, openSync, readlinkSync } from "node:fs";
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import { getSystemErrorName } from "node:util";
import { SETSID } from "../boxes/system-calls.ts";
import type { Template } from "./templates.ts";

const NAMESPACES = ["--mount", "--pid", "--net", "--uts", "--ipc"];

/** A terminal's size as protobuf's JSON has it: a field that is 0 is left out. */
export interface TerminalSize {
  cols?: number;
  rows?: number;
}

export interface Launch {
  argv: string[];
  variables: Record<string, string>;
  cwd: string;
  user: { uid: number; gid: number; groups: number[] };
  stdin: boolean;
  terminal: TerminalSize | undefined;
}

/** A process's pid in the sandbox, and our ends of its pipes. `stdin` and `stdout` lead to its terminal, if any. */
export interface Launched {
  pid: number;
  stdin: Socket | undefined;
  stdout: Socket;
  stderr: Socket;
}

/** Replaces a sandbox's virtual machine with Linux namespaces in which `e2b-envd.pl` runs. */
export class Guest {
  /** The path at which the server sees the sandbox's `/`. */
  readonly root: string;
  readonly ready: Promise<void>;
  readonly ended: Promise<void>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #waiting = new Map<number, (answer: number[]) => void>();
  #lastId = 0;
  #parentPid = 0;

  constructor({ readOnlyRoot, tmpfs }: Template) {
    const settings = [readlinkSync("/proc/self/ns/pid"), readOnlyRoot ? "ro" : "rw", ...Object.entries(tmpfs).flat()];
    const init = ["control/busybox", "sh", "sandbox.sh", ...settings];
    this.#child = spawn("unshare", [...NAMESPACES, "--fork", "--kill-child", ...init]);
    this.root = `/proc/${this.#child.pid}/root`;
    let stderr = "";
    this.#child.stderr.on("data", (chunk: Buffer) => (stderr += String(chunk)));
    this.#child.stdin.on("error", () => {});
    this.ended = new Promise((resolve) => this.#child.on("close", () => resolve()).on("error", () => resolve()));
    createInterface(this.#child.stdout).on("line", (line) => {
      const [id = 0, ...answer] = line.split(" ").map(Number);
      this.#waiting.get(id)?.(answer);
      this.#waiting.delete(id);
    });
    this.ready = new Promise((resolve, reject) => {
      this.#waiting.set(0, ([pid = 0]) => {
        this.#parentPid = pid;
        resolve();
      });
      void this.ended.then(() => reject(new Error(`The lab could not start a sandbox: ${stderr}`)));
    });
  }

  /** Rejects with an error whose `code` names the errno. */
  async launch({ argv, variables, cwd, user, stdin, terminal }: Launch): Promise<Launched> {
    const groups = [user.gid, user.gid, ...user.groups].join(" ");
    const pairs = Object.entries(variables);
    const size = terminal ? [terminal.rows ?? 0, terminal.cols ?? 0, SETSID].join(" ") : "";
    const fields = [user.uid, groups, cwd, Number(stdin), size, pairs.length, ...pairs.flat(), ...argv];
    if (fields.some((field) => String(field).includes("\0"))) throw systemError("EINVAL");
    const [errno, pid = 0, input, output, errors] = await this.#ask("start", fields);
    if (errno) throw systemError(getSystemErrorName(-errno));
    const launched = {
      pid,
      stdin: stdin || terminal ? this.#openPipe(input, "write") : undefined,
      stdout: this.#openPipe(output, "read"),
      stderr: this.#openPipe(errors, "read"),
    };
    void this.#ask("release", [pid]);
    return launched;
  }

  /** A pid of -1 means every process but envd. It is refused unless the sandbox has a PID namespace of its own. */
  async signal(pid: number, name: "TERM" | "KILL" | "STOP" | "CONT"): Promise<void> {
    const [errno] = (await Promise.race([this.#ask("signal", [name, pid]), this.ended])) ?? [];
    if (errno) throw new Error(`The lab's E2B refuses to signal pid ${pid}, which could reach beyond the sandbox.`);
  }

  async resize(pid: number, { rows = 0, cols = 0 }: TerminalSize): Promise<void> {
    await Promise.race([this.#ask("resize", [pid, rows, cols]), this.ended]);
  }

  /** Waits for a process to end, and gives its wait status. */
  async reap(pid: number): Promise<number> {
    const [status = 0] = await this.#ask("reap", [pid]);
    return status;
  }

  destroy(): Promise<void> {
    this.#child.kill("SIGKILL");
    return this.ended;
  }

  /** Opens a pipe that was made in the sandbox. Node can make only socket pairs, which a command could tell apart. */
  #openPipe(descriptor: number | undefined, use: "read" | "write"): Socket {
    const flags = (use === "read" ? constants.O_RDONLY : constants.O_WRONLY) | constants.O_NONBLOCK;
    const fd = openSync(`${this.root}/proc/${this.#parentPid}/fd/${descriptor}`, flags);
    return new Socket({ fd, readable: use === "read", writable: use === "write" }).on("error", () => {});
  }

  #ask(verb: string, fields: (string | number)[]): Promise<number[]> {
    const id = ++this.#lastId;
    const request = Buffer.from(`\0\0\0\0${[id, verb, ...fields].join("\0")}\0`);
    request.writeUInt32BE(request.length - 4);
    this.#child.stdin.write(request);
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }
}

export function systemError(code: string): NodeJS.ErrnoException {
  return Object.assign(new Error(code), { code });
}
