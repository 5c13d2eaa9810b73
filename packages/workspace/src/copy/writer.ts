import type { FileEntry, LinkEntry } from "../archive/entry.ts";

/** Applies a copy's plan at the destination. */
export interface Writer {
  /**
   * Creates the new folders and writes the entries. An existing entry stays until its replacement is complete, and a
   * partly written file is removed.
   *
   * Links are created last, deepest first, whatever the source's order. So nothing is written through a link of this
   * copy, even on a file system that treats two different names as the same.
   */
  write(entries: AsyncIterable<FileEntry | LinkEntry>): Promise<void>;
  /** Sets the folders' final modes and times. It is also called after `write` has failed. */
  finish(): Promise<void>;
}
