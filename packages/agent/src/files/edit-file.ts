import { type ExecutionEnv, FileError, unwrap } from "@execenv/core";
import { Slots, show } from "@execenv/core/adapter";
import { Text } from "./replace-text.ts";

const MAX_NAMED_LINES = 5;

export interface Edit {
  oldText: string;
  newText: string;
  replaceAll?: boolean | undefined;
}

const queues = new WeakMap<ExecutionEnv, Slots>();

/** Changes of one env's files take turns, in the order of their calls. Any two paths may be one file. */
export function inTurn<T>(env: ExecutionEnv, change: () => Promise<T>, abortSignal?: AbortSignal): Promise<T> {
  const queue = queues.get(env) ?? new Slots(1);
  queues.set(env, queue);
  return queue.run(change, abortSignal);
}

/** Replaces text. `\n` matches `\r\n` too, unless `oldText` has a `\r` of its own. It throws a `FileError`. */
export function editFile(
  env: ExecutionEnv,
  path: string,
  { oldText, newText, replaceAll }: Edit,
  abortSignal?: AbortSignal,
): Promise<{ replacements: number }> {
  const refusal = (code: string, problem: string): FileError =>
    new FileError(code, `${show(path)} is unchanged: ${problem}.`, { path });
  async function edit(): Promise<{ replacements: number }> {
    if (oldText === "") throw refusal("invalid", "the text to replace is empty");
    const text = new Text(unwrap(await env.readBinaryFile(path, abortSignal)), oldText.includes("\r"));
    const places = text.find(oldText);
    if (places.length === 0) {
      throw refusal(
        "edit.no_match",
        "the text is not in it. Read it again, and give the text exactly, without line numbers",
      );
    }
    if (places.length > 1 && !replaceAll) {
      const lines = places.slice(0, MAX_NAMED_LINES).map((place) => text.lineAt(place));
      const where = `${places.length} times, first on lines ${lines.join(", ")}`;
      throw refusal("edit.ambiguous", `the text is in it ${where}. Give more of what is around it, or replace all`);
    }
    const { bytes, count } = text.replace(places, oldText, newText);
    unwrap(await env.writeFile(path, bytes, abortSignal));
    return { replacements: count };
  }
  return inTurn(env, edit, abortSignal);
}
