import type { FileEntry, LinkEntry } from "../archive/entry.ts";

/** Carries out one plan at a destination. */
export interface Writer {
  /**
   * Makes way, creates the new folders, and writes the entries. What is replaced stays until its replacement is in hand, and
   * a file that is left half written is removed.
   *
   * Links are made last and deepest first, whatever the source's order. So nothing is made below a link of this copy,
   * even where the destination takes two different names for one.
   */
  write(entries: AsyncIterable<FileEntry | LinkEntry>): Promise<void>;
  /** Gives folders their own modes and times. It is also called after `write` has failed. */
  finish(): Promise<void>;
}
