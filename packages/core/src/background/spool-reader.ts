import { untilAborted } from "../abort.ts";
import { withoutSplitEnd, withoutSplitStart } from "../commands/whole-characters.ts";
import type { BackgroundCommand, SpooledOutput } from "../contract/background-backend.ts";
import type { Gap } from "../contract/output.ts";
import type { BackgroundPoll } from "../contract/shell.ts";
import { EnvError } from "../errors.ts";

/** A spool may hold more, but every target is to give the same. */
export const KEPT_BYTES: number = 4 * 1024 * 1024;

/** How many bytes of each stream have gone before. */
export type Position = Record<"stdout" | "stderr", number>;

/** Turns one command's spool into polls. It knows how far the polls have come, and nothing on the target does. */
export class SpoolReader {
  readonly furthest: Position;
  readonly #id: string;
  readonly #command: BackgroundCommand;

  constructor(id: string, command: BackgroundCommand, furthest: Position = { stdout: 0, stderr: 0 }) {
    this.furthest = furthest;
    this.#id = id;
    this.#command = command;
  }

  /** Once it has resolved, the output counts as given. `lastCheck` may throw to prevent that. */
  async read(
    cursor: string | undefined,
    abortSignal: AbortSignal | undefined,
    lastCheck: () => void,
  ): Promise<BackgroundPoll> {
    // Without a cursor this is live, so that polls which overlap give no byte twice.
    const from = cursor === undefined ? this.furthest : this.#parse(cursor);
    const { running, exitCode, ...spool } = await untilAborted(
      this.#command.read({ ...from }, abortSignal),
      abortSignal,
    );
    lastCheck();
    const stdout = textAfter(from.stdout, spool.stdout, running);
    const stderr = textAfter(from.stderr, spool.stderr, running);
    this.furthest.stdout = Math.max(this.furthest.stdout, stdout.end);
    this.furthest.stderr = Math.max(this.furthest.stderr, stderr.end);
    return {
      stdout: stdout.text,
      stderr: stderr.text,
      dropped: { ...(stdout.gap && { stdout: stdout.gap }), ...(stderr.gap && { stderr: stderr.gap }) },
      running,
      ...(exitCode !== undefined && { exitCode }),
      cursor: `${this.#id}:${stdout.end}:${stderr.end}`,
    };
  }

  #parse(cursor: string): Position {
    const [, id, stdout, stderr] = /^(.*):(\d+):(\d+)$/.exec(cursor) ?? [];
    const position = { stdout: Number(stdout), stderr: Number(stderr) };
    if (id === this.#id && position.stdout <= this.furthest.stdout && position.stderr <= this.furthest.stderr) {
      return position;
    }
    throw new EnvError("invalid", `The cursor is not from a poll of ${this.#id}. Leave it out to get what is new.`);
  }
}

/** While the command runs, a character that is not whole waits for the next poll. */
function textAfter(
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
