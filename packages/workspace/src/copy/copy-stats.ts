import { FileError, type FileErrorCode } from "@execenv/core";
import { messageOf } from "@execenv/core/adapter";
import type { ArchiveEntry } from "../archive/entry.ts";

/** The progress of a copy. The totals count only the entries that will be sent. */
export interface CopyProgress {
  /** The entry that was just sent, or is being sent. */
  relativePath: string;
  entries: number;
  totalEntries: number;
  bytes: number;
  totalBytes: number;
}

/** An entry that was not written to the destination. For a folder, its contents were not written either. */
export interface Unwritten {
  relativePath: string;
  /** The cause. It is `existing_git` for a git directory that exists at the destination and was not updated. */
  code: FileErrorCode;
  /** With `policy_denied`, the guard's reason, such as `denied` or `read_only`. */
  reason?: string;
}

/** Counts a copy's sent, unchanged and skipped entries, and calls `onProgress`. */
export class CopyStats {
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

  recordSent(entry: ArchiveEntry): void {
    this.entries++;
    if (entry.kind === "file") this.bytes += entry.size;
    this.#report(entry.path, this.bytes);
  }

  recordUnwritten(relativePath: string, code: FileErrorCode, reason?: string): void {
    this.unwritten.push({ relativePath, code, ...(reason !== undefined && { reason }) });
  }

  /** Reports progress while a large file streams. Its size is added to `bytes` only when all of it has been sent. */
  async *withProgress(path: string, content: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    let passed = 0;
    for await (const chunk of content) {
      yield chunk;
      passed += chunk.length;
      this.#report(path, this.bytes + passed);
    }
  }

  /** Stops further calls of `onProgress`. */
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
