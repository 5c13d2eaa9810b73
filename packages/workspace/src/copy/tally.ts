import { FileError, type FileErrorCode } from "@execenv/core";
import { messageOf } from "@execenv/core/adapter";
import type { ArchiveEntry } from "../archive/entry.ts";

/** How far a copy has come. The totals count only what is to be sent. */
export interface CopyProgress {
  /** The entry that has just moved. */
  relativePath: string;
  entries: number;
  totalEntries: number;
  bytes: number;
  totalBytes: number;
}

/** An entry that the destination did not take. A folder stands for all below it. */
export interface Unwritten {
  relativePath: string;
  /** `existing_git` for a git directory that the destination has, and that was left as it is. */
  code: FileErrorCode;
  /** With `policy_denied`, the guard's reason, such as `denied` or `read_only`. */
  reason?: string;
}

/** What has become of a copy's entries. */
export class Tally {
  entries: number = 0;
  bytes: number = 0;
  unchanged: number = 0;
  totals: Pick<CopyProgress, "totalEntries" | "totalBytes"> = { totalEntries: 0, totalBytes: 0 };
  readonly special: string[] = [];
  readonly unwritten: Unwritten[] = [];
  #onProgress: ((progress: CopyProgress) => void) | undefined;

  constructor(onProgress: ((progress: CopyProgress) => void) | undefined) {
    this.#onProgress = onProgress;
  }

  sent(entry: ArchiveEntry): void {
    this.entries++;
    if (entry.kind === "file") this.bytes += entry.size;
    this.#report(entry.path, this.bytes);
  }

  refused(relativePath: string, code: FileErrorCode, reason?: string): void {
    this.unwritten.push({ relativePath, code, ...(reason !== undefined && { reason }) });
  }

  /** Reports a large file's bytes as they pass. They count only once the whole file has been sent. */
  async *watch(path: string, content: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    let passed = 0;
    for await (const chunk of content) {
      yield chunk;
      passed += chunk.length;
      this.#report(path, this.bytes + passed);
    }
  }

  /** No progress is reported after this. */
  close(): void {
    this.#onProgress = undefined;
  }

  #report(relativePath: string, bytes: number): void {
    try {
      this.#onProgress?.({ relativePath, entries: this.entries, bytes, ...this.totals });
    } catch (cause) {
      throw new FileError("callback_error", `The copy stopped, as onProgress threw: ${messageOf(cause)}`, { cause });
    }
  }
}
