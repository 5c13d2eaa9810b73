import { untilAborted } from "../abort.ts";
import { withoutSplitEnd, withoutSplitStart } from "../commands/whole-characters.ts";
import type { BackgroundCommand, SpooledOutput } from "../contract/command-backend.ts";
import type { Gap } from "../contract/output.ts";
import type { BackgroundPoll } from "../contract/shell.ts";
import { EnvError } from "../errors.ts";

/** How much of the end of each stream a poll can return. A backend may keep more, but all must return the same. */
export const KEPT_BYTES: number = 4 * 1024 * 1024;

/** A byte offset in each stream. */
export type Position = Record<"stdout" | "stderr", number>;

/** Reads a background command's stored output for polls. The read position is kept here, and not on the target. */
export class SpoolReader {
  readonly position: Position;
  readonly #id: string;
  readonly #command: BackgroundCommand;

  constructor(id: string, command: BackgroundCommand, position: Position = { stdout: 0, stderr: 0 }) {
    this.position = position;
    this.#id = id;
    this.#command = command;
  }

  /** Reads new output and advances the position. `beforeAdvance` may throw to leave the position as it was. */
  async read(
    cursor: string | undefined,
    abortSignal: AbortSignal | undefined,
    beforeAdvance: () => void,
  ): Promise<BackgroundPoll> {
    // Without a cursor, `from` is the shared position and not a copy, so that overlapping polls return no byte twice.
    const from = cursor === undefined ? this.position : this.#parseCursor(cursor);
    const reading = this.#command.read({ ...from }, abortSignal);
    const { running, exitCode, ...spool } = await untilAborted(reading, abortSignal);
    beforeAdvance();
    const stdout = decodeFromOffset(from.stdout, spool.stdout, running);
    const stderr = decodeFromOffset(from.stderr, spool.stderr, running);
    this.position.stdout = Math.max(this.position.stdout, stdout.end);
    this.position.stderr = Math.max(this.position.stderr, stderr.end);
    return {
      stdout: stdout.text,
      stderr: stderr.text,
      dropped: { ...(stdout.gap && { stdout: stdout.gap }), ...(stderr.gap && { stderr: stderr.gap }) },
      running,
      ...(exitCode !== undefined && { exitCode }),
      cursor: `${this.#id}:${stdout.end}:${stderr.end}`,
    };
  }

  #parseCursor(cursor: string): Position {
    const [, id, stdout, stderr] = /^(.*):(\d+):(\d+)$/.exec(cursor) ?? [];
    const from = { stdout: Number(stdout), stderr: Number(stderr) };
    if (id === this.#id && from.stdout <= this.position.stdout && from.stderr <= this.position.stderr) return from;
    throw new EnvError("invalid", `The cursor is not from a poll of ${this.#id}. Leave it out to get what is new.`);
  }
}

/** Decodes the output after the offset `from`. While the command runs, an incomplete last character is held back. */
function decodeFromOffset(
  from: number,
  { start, data }: SpooledOutput,
  running: boolean,
): { text: string; end: number; gap?: Gap } {
  const spoolEnd = start + data.length;
  if (spoolEnd <= from) return { text: "", end: from };
  const first = Math.max(from, start, spoolEnd - KEPT_BYTES);
  const kept = Buffer.from(data.buffer, data.byteOffset, data.length).subarray(first - start);
  const rest = first > from ? withoutSplitStart(kept) : kept;
  const given = running ? withoutSplitEnd(rest) : rest;
  const dropped = spoolEnd - rest.length - from;
  return {
    text: given.toString(),
    end: from + dropped + given.length,
    ...(dropped > 0 && { gap: { at: 0, bytes: dropped } }),
  };
}
