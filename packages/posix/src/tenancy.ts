import { randomBytes } from "node:crypto";
import { type EnvHandle, RemoteExecutionError } from "@execenv/core";
import {
  type FileBackend,
  fileErrorCode,
  messageOf,
  type OpenContext,
  settledWithin,
  show,
} from "@execenv/core/adapter";
import type { Lease } from "./lease/lease.ts";
import type { Link } from "./link.ts";
import type { Provisioned } from "./transport.ts";

const TEMP_NAME = /^execenv-[\da-f]{16}$/;
const NOTE = "suspended.json";
const MAX_NOTE_BYTES = 64 * 1024 * 1024;
const REMOVAL_LIMIT_MS = 4000;

/** The name of the env's private folder. A resumed env takes over the suspended one's, with its files and spools. */
export function tempNameOf(resume: EnvHandle | undefined): string {
  if (!resume) return `execenv-${randomBytes(8).toString("hex")}`;
  if (typeof resume.tempName === "string" && TEMP_NAME.test(resume.tempName)) return resume.tempName;
  const message = "The handle is not that of a sandbox which can be resumed. Pass what suspend gave, unchanged.";
  throw new RemoteExecutionError("invalid", message);
}

/** An env's hold on its target, and the two ways to give that up: for good, or to an env that resumes it. */
export class Tenancy {
  lease: Lease | undefined;
  readonly #target: Provisioned;
  readonly #link: Link;
  readonly #isBorrowed: () => boolean;
  #suspended: boolean = false;

  constructor(target: Provisioned, link: Link, isResumed: boolean, { isConnected }: OpenContext) {
    this.#target = target;
    this.#link = link;
    this.#isBorrowed = () => isResumed && !isConnected();
  }

  /** Ends the lease and removes the temporary folder, in one request. */
  async vacate(): Promise<void> {
    const stopped = this.lease?.stop() ?? Promise.resolve();
    if (this.#target.disposable || this.#suspended || this.#isBorrowed()) return;
    const removal = stopped.then(() => this.#removeTemp());
    if (!(await settledWithin(removal, REMOVAL_LIMIT_MS))) throw new Error("the target did not answer in time");
    await removal;
  }

  async #removeTemp(): Promise<void> {
    if (await this.#target.isTakenOver?.()) return;
    const { status, stderr } = await this.#link.control(`${this.lease?.dismissal ?? ":"}; remove_temp`);
    if (status !== 0) throw new Error(stderr.trim());
  }

  /** A resume that has failed puts the sandbox back to sleep, so that its handle can be tried again. */
  async release(): Promise<void> {
    if (this.#suspended) return;
    await (this.#isBorrowed() ? this.#target.putBack?.() : this.#target.release());
  }

  async suspend(files: FileBackend, temp: string, note: string): Promise<void> {
    try {
      await this.#leaveNote(files, `${temp}/${NOTE}`, note);
      await this.lease?.handOver();
      this.#link.dropIdle();
      await this.#target.suspend?.();
      this.#suspended = true;
    } catch (error) {
      void this.lease?.begin(false);
      throw error;
    }
  }

  async #leaveNote(files: FileBackend, path: string, note: string): Promise<void> {
    try {
      // The write would make a missing folder too, but not a private one.
      await this.#link.control("ensure_temp");
      await files.write(path, Buffer.from(note), { append: false, exclusive: false, mode: 0o600 }, undefined);
    } catch (cause) {
      if (cause instanceof RemoteExecutionError) throw cause;
      const message = `Cannot suspend, since ${show(path)} cannot be written (${messageOf(cause)}). Mend that, and try again.`;
      throw new RemoteExecutionError("unknown", message, { cause, reason: fileErrorCode(cause), retryable: true });
    }
  }
}

/** What the suspended env has left, if it got that far. */
export async function readNote(
  files: FileBackend,
  temp: string,
  abortSignal: AbortSignal,
): Promise<string | undefined> {
  try {
    return Buffer.from(await files.read(`${temp}/${NOTE}`, MAX_NOTE_BYTES, abortSignal)).toString();
  } catch (error) {
    if (fileErrorCode(error) === "not_found") return undefined;
    throw error;
  }
}
